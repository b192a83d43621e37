#include "hooks/harness/gemini_setup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/paths.h"
#include "base/text.h"
#include "hooks/harness/gemini_files.h"
#include "hooks/harness/gemini_rules.h"
#include "hooks/install/json_text.h"
#include "hooks/install/node_paths.h"
#include "hooks/install/packaged_files.h"

namespace policyc {
namespace {

constexpr PackagedFile kGeminiFiles[] = {
#include "gemini_files.inc"
};
constexpr std::string_view kGeminiHooksFile = "extensions/policyc/hooks/hooks.json";
/// Ends our policy file when the setting is ours to take back.
constexpr std::string_view kIgnoreEnvMark = "\n# The installer also set advanced.ignoreLocalEnv in settings.json.\n";

std::string gemini_path(const InstallContext& context, std::string_view name) {
  return join_path(gemini_user_folder(context.home, context.environment), name);
}

bool installer_set_ignore_env(const InstallContext& context) {
  return text_or_empty(gemini_path(context, kGeminiPolicyFile)).ends_with(kIgnoreEnvMark);
}

class GeminiDoctor {
 public:
  explicit GeminiDoctor(const InstallContext& context)
      : context_(context), files_(context.home, context.folder, context.environment) {}

  std::vector<HookFinding> examine() {
    examine_own_files();
    examine_hook();
    examine_rules();
    if (const GeminiSetting ignore = files_.effective({"advanced", "ignoreLocalEnv"});
        ignore.value == nullptr || !ignore.value->is_true()) {
      report(ignore, "Gemini CLI loads the workspace's .env, where a command could set BASH_ENV to leave the sandbox",
             "set advanced.ignoreLocalEnv to true, and keep Gemini's variables in .gemini/.env");
    }
    for (const GeminiSetting& own :
         {files_.effective({"tools", "sandbox"}), files_.effective({"security", "toolSandboxing"})}) {
      if (own.value == nullptr || own.value->text == "false") continue;
      report(own, "Gemini CLI's own sandbox is on too, and policyc cannot start inside it", "remove that setting");
    }
    return std::move(findings_);
  }

 private:
  void report(const GeminiSetting& setting, std::string_view problem, std::string_view fix) {
    findings_.push_back({cat(setting.source, setting.source.empty() ? "" : ": ", problem), std::string(fix)});
  }

  void examine_own_files() {
    for (const PackagedFile& file : kGeminiFiles) {
      const std::string path = gemini_path(context_, file.name);
      if (text_or_empty(path).starts_with(packaged_file(kGeminiFiles, file.name, context_.executable))) continue;
      report({}, cat(printable(path), " is missing, changed, or made for another policyc"),
             "run policyc install gemini");
    }
  }

  void examine_hook() {
    if (const GeminiSetting on = files_.effective({"hooksConfig", "enabled"});
        on.value != nullptr && !on.value->is_true()) {
      report(on, "hooksConfig.enabled switches the hook off", "remove that setting");
    }
    for (const GeminiDocument& file : files_.settings()) {
      for (const Node& name : items_at(file.root, {"hooksConfig", "disabled"})) {
        if (name.text != "policyc") continue;
        report({&name, cat(printable(file.path), ':', name.position.line)},
               "hooksConfig.disabled switches the hook off", "remove that entry");
      }
    }
    if (const GeminiSetting only = files_.effective({"security", "allowedExtensions"});
        only.value != nullptr && !only.value->children.empty()) {
      report(only, "security.allowedExtensions keeps out the extension that holds the hook", "remove that setting");
    }
    const JsonText enablement(gemini_path(context_, "extensions/extension-enablement.json"));
    const Node overrides = enablement.get({"policyc", "overrides"}).value_or(Node());
    if (std::ranges::any_of(overrides.children, [](const Node& scope) { return scope.text.starts_with('!'); })) {
      report({}, "the extension that holds the hook is disabled in some folders",
             "run gemini extensions enable policyc");
    }
  }

  void examine_rules() {
    const std::string wrapper = context_.executable + " exec --session";
    const std::string entry = cat(kGeminiShellTool, '(', wrapper, ')');
    for (const GeminiSetting& list : {files_.effective({"tools", "core"}), files_.effective({"tools", "allowed"})}) {
      if (list.value == nullptr || std::ranges::count(list.value->children, entry, &Node::text) != 0) continue;
      if (std::ranges::none_of(list.value->children,
                               [](const Node& tool) { return tool.text.starts_with(cat(kGeminiShellTool, '(')); }))
        continue;
      report(list, "this list of commands makes Gemini CLI deny all others, the wrapper too",
             "move the list to [commands] in policyc's policy");
    }
    if (const GeminiSetting paths = files_.effective({"policyPaths"});
        paths.value != nullptr && !paths.value->children.empty() &&
        std::ranges::none_of(paths.value->children, [](const Node& path) {
          return path.text.find(".gemini/policies") != std::string::npos;
        })) {
      report(paths, "policyPaths replaces the folder that holds the wrapper's rules",
             cat("add ", printable(gemini_path(context_, "policies")), " to it"));
    }
    const Verdict verdict = GeminiRules(files_).judge_call(kGeminiShellTool, {{"command", wrapper}}).verdict;
    if (verdict.decision == Decision::kDeny) {
      report({nullptr, verdict.source}, "this rule denies the wrapper, and so every command",
             "narrow it, or move your rules to [commands] in policyc's policy");
    }
  }

  const InstallContext& context_;
  GeminiFiles files_;
  std::vector<HookFinding> findings_;
};

}  // namespace

std::vector<FileChange> install_gemini(const InstallContext& context) {
  if (shell_word(context.executable) != context.executable) {
    throw Error(cat("Gemini CLI's rules cannot name ", in_quotes(context.executable),
                    "; move policyc to a path that needs no quotes"));
  }
  const std::string settings_path = gemini_path(context, "settings.json");
  JsonText settings(settings_path);
  const bool sets_ignore_env = !settings.get({"advanced", "ignoreLocalEnv"});
  std::vector<FileChange> changes;
  for (const PackagedFile& file : kGeminiFiles) {
    const bool marked = file.name == kGeminiPolicyFile && (sets_ignore_env || installer_set_ignore_env(context));
    changes.push_back({gemini_path(context, file.name),
                       cat(packaged_file(kGeminiFiles, file.name, context.executable), marked ? kIgnoreEnvMark : "")});
  }
  if (sets_ignore_env) {
    settings.set({"advanced", "ignoreLocalEnv"}, "true");
    changes.push_back({settings_path, settings.text()});
  }
  return changes;
}

std::vector<FileChange> uninstall_gemini(const InstallContext& context) {
  std::vector<FileChange> changes;
  if (installer_set_ignore_env(context)) {
    const std::string settings_path = gemini_path(context, "settings.json");
    JsonText settings(settings_path);
    if (settings.get({"advanced", "ignoreLocalEnv"}).value_or(Node()).is_true()) {
      settings.remove({"advanced", "ignoreLocalEnv"});
      changes.push_back({settings_path, settings.text()});
    }
  }
  for (const PackagedFile& file : kGeminiFiles) changes.push_back({gemini_path(context, file.name), std::nullopt});
  return changes;
}

HookStatus diagnose_gemini(const InstallContext& context) {
  if (text_or_empty(gemini_path(context, kGeminiHooksFile)).empty() &&
      text_or_empty(gemini_path(context, kGeminiPolicyFile)).empty())
    return {};
  return {true, GeminiDoctor(context).examine()};
}

}  // namespace policyc
