#include "hooks/harness/claude_install.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/document.h"
#include "hooks/install/json_text.h"
#include "hooks/install/node_paths.h"

namespace policyc {
namespace {

struct ClaudeHook {
  const char* event;
  std::string_view matcher;
  bool blocks_on_failure = false;
};

/// integrations/claude/hooks/hooks.json has the same.
constexpr ClaudeHook kClaudeHooks[] = {
    {"SessionStart", ""},    {"PreToolUse", "", true},       {"PermissionRequest", "Bash|Monitor"},
    {"PostToolUse", "Bash"}, {"PostToolUseFailure", "Bash"}, {"UserPromptExpansion", ""},
    {"SessionEnd", ""},
};

constexpr std::string_view kManagedClaudeFolder = "/etc/claude-code";
constexpr std::string_view kReinstallClaude = "run policyc install claude";

bool is_our_handler(const Node& handler) {
  const std::span<const Node> words = items_at(handler, {"args"});
  const Node* command = handler.find("command");
  return command != nullptr && command->text.find("policyc") != std::string::npos && words.size() == 2 &&
         words[0].text == "hook" && words[1].text == "claude";
}

bool is_our_group(const Node& group) {
  const std::span<const Node> handlers = items_at(group, {"hooks"});
  return !handlers.empty() && std::ranges::all_of(handlers, is_our_handler);
}

const Node* our_handler_in(std::span<const Node> groups) {
  for (const Node& group : groups) {
    for (const Node& handler : items_at(group, {"hooks"})) {
      if (is_our_handler(handler)) return &handler;
    }
  }
  return nullptr;
}

/// Claude Code reorders keys and changes the layout whenever it saves its settings.
bool is_same_json(const Node& one, const Node& other) {
  if (one.kind != other.kind || one.text != other.text || one.children.size() != other.children.size()) return false;
  if (one.kind == Node::Kind::kList) return std::ranges::equal(one.children, other.children, is_same_json);
  return std::ranges::all_of(one.children, [&](const Node& member) {
    const Node* counterpart = other.find(member.key);
    return counterpart != nullptr && is_same_json(member, *counterpart);
  });
}

std::string claude_hook_group(const ClaudeHook& hook, const std::string& executable) {
  return cat('{', hook.matcher.empty() ? "" : cat(R"("matcher": )", in_quotes(hook.matcher), ", "),
             R"("hooks": [{"type": "command", "command": )", in_quotes(executable),
             R"(, "args": ["hook", "claude"], "timeout": 30)",
             hook.blocks_on_failure ? R"(, "onFailure": "block")" : "", "}]}");
}

std::string claude_user_settings(const InstallContext& context) {
  return join_path(claude_config_folder(context.home, context.environment), "settings.json");
}

struct ClaudeSettingsFile {
  std::string path;
  Node root;
  bool managed;
};

/// Those that exist, lowest precedence first.
std::vector<ClaudeSettingsFile> claude_settings_files(const InstallContext& context, const FileView& files) {
  std::vector<std::string> paths = {claude_user_settings(context), join_path(context.folder, ".claude/settings.json"),
                                    join_path(context.folder, ".claude/settings.local.json")};
  std::string top = context.folder;
  while (top != "/" && !files.type_of(join_path(top, ".git"))) top.resize(parent_of(top).size());
  if (top != "/") paths.push_back(join_path(top, ".claude/settings.local.json"));
  paths.push_back(join_path(kManagedClaudeFolder, "managed-settings.json"));
  const std::string drop_ins = join_path(kManagedClaudeFolder, "managed-settings.d");
  if (Result<std::vector<FolderEntry>> entries = files.list(drop_ins)) {
    std::ranges::sort(*entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : *entries) {
      if (entry.name.ends_with(".json")) paths.push_back(join_path(drop_ins, entry.name));
    }
  }

  std::vector<ClaudeSettingsFile> found;
  for (const std::string& path : paths) {
    const Result<std::string> text = files.read(path, kMaxDocumentBytes);
    if (!text && text.error() != ENOENT && text.error() != ENOTDIR) fail_to(cat("read ", path), text.error());
    if (text && !trim(*text).empty())
      found.push_back({path, parse_json(*text, path), is_within(path, kManagedClaudeFolder)});
  }
  return found;
}

class ClaudeDoctor {
 public:
  ClaudeDoctor(const InstallContext& context, const FileView& files)
      : context_(context), files_(files), settings_(claude_settings_files(context, files)) {}

  HookStatus examine() {
    examine_hooks();
    if (!status_.installed) examine_plugin();
    if (!status_.installed) return status_;
    // Only the administrator can switch off the administrator's hooks.
    if (const Setting off = effective({"disableAllHooks"}); off.is_true() && (off.file->managed || !managed_)) {
      report(off, "disableAllHooks switches the hook off", "remove that setting");
    }
    if (const Setting only = effective({"allowManagedHooksOnly"}); only.is_true() && only.file->managed && !managed_) {
      report(only, "allowManagedHooksOnly switches the hook off",
             "have the administrator add it to the managed settings");
    }
    if (const Setting own = effective({"sandbox", "enabled"}); own.is_true()) {
      report(own, "Claude Code's own sandbox is on too, and policyc cannot start inside it",
             "set sandbox.enabled to false; policyc enforces the other sandbox settings");
    }
    return status_;
  }

 private:
  struct Setting {
    const ClaudeSettingsFile* file = nullptr;
    const Node* value = nullptr;

    bool is_true() const { return value != nullptr && value->is_true(); }
  };

  Setting effective(std::initializer_list<std::string_view> path) const {
    Setting setting;
    for (const ClaudeSettingsFile& file : settings_) {
      if (const Node* value = member_at(&file.root, path)) setting = {&file, value};
    }
    return setting;
  }

  void report(const Setting& setting, std::string_view problem, std::string_view fix) {
    status_.findings.push_back(
        {cat(printable(setting.file->path), ':', setting.value->position.line, ": ", problem), std::string(fix)});
  }

  bool is_program(const std::string& path) const {
    const Result<FileType> type = files_.type_of(resolve_path(files_, path).path);
    return type && *type == FileType::kFile;
  }

  bool can_be_found(const std::string& command) const {
    if (command.find('/') != std::string::npos) return is_program(join_path(context_.folder, command));
    const std::string search = variable(context_.environment, "PATH");
    return std::ranges::any_of(split(search, ':'), [&](std::string_view folder) {
      return folder.starts_with('/') && is_program(join_path(folder, command));
    });
  }

  void examine_hooks() {
    std::vector<std::string> missing;
    Setting lost;
    for (const ClaudeHook& hook : kClaudeHooks) {
      missing.emplace_back(hook.event);
      for (const ClaudeSettingsFile& file : settings_) {
        const Node* handler = our_handler_in(items_at(file.root, {"hooks", hook.event}));
        if (handler == nullptr) continue;
        std::erase(missing, hook.event);
        status_.installed = true;
        managed_ = managed_ || file.managed;
        if (!can_be_found(handler->find("command")->text)) lost = {&file, handler->find("command")};
      }
    }
    if (lost.value != nullptr)
      report(lost, cat("the hook's executable ", in_quotes(lost.value->text), " is missing"), kReinstallClaude);
    if (status_.installed && !missing.empty()) {
      status_.findings.push_back({cat("there is no hook for ", join(missing, ", ")), std::string(kReinstallClaude)});
    }
  }

  void examine_plugin() {
    Setting plugin;
    for (const ClaudeSettingsFile& file : settings_) {
      for (const Node& entry : items_at(file.root, {"enabledPlugins"})) {
        if (entry.key.starts_with("policyc@")) plugin = effective({"enabledPlugins", entry.key});
        if (plugin.is_true()) break;
      }
    }
    if (plugin.value == nullptr) return;
    status_.installed = true;
    managed_ = plugin.file->managed;
    if (!plugin.is_true()) {
      report(plugin, "enabledPlugins switches the plugin off", "remove that entry, or run policyc install claude");
    } else if (!can_be_found("policyc")) {
      report(plugin, "the plugin's executable, policyc, is not on the PATH", "add it, or run policyc install claude");
    }
  }

  const InstallContext& context_;
  const FileView& files_;
  std::vector<ClaudeSettingsFile> settings_;
  HookStatus status_;
  bool managed_ = false;
};

}  // namespace

std::string claude_config_folder(const std::string& home, const Environment& environment) {
  const std::string moved = variable(environment, "CLAUDE_CONFIG_DIR");
  return moved.starts_with('/') ? clean_path(moved) : join_path(home, ".claude");
}

std::vector<FileChange> install_claude(const InstallContext& context) {
  const std::string file = claude_user_settings(context);
  JsonText settings(file);
  for (const ClaudeHook& hook : kClaudeHooks) {
    const JsonText::Path list = {"hooks", hook.event};
    const std::string text = claude_hook_group(hook, context.executable);
    const Node wanted = parse_json(text, "the hook");
    const auto is_wanted = [&](const Node& group) { return is_same_json(group, wanted); };
    if (std::ranges::none_of(settings.get(list).value_or(Node()).children, is_wanted)) settings.append(list, text);
    settings.remove_items(list, [&](const Node& group) { return is_our_group(group) && !is_wanted(group); });
  }
  return {{file, settings.text()}};
}

std::vector<FileChange> uninstall_claude(const InstallContext& context) {
  const std::string file = claude_user_settings(context);
  JsonText settings(file);
  const std::string before = settings.text();
  for (const Node& event : settings.get({"hooks"}).value_or(Node()).children) {
    if (our_handler_in(event.children) == nullptr) continue;
    for (const Node& group : event.children) {
      if (is_our_group(group) || our_handler_in({&group, 1}) == nullptr) continue;
      throw Error(cat(printable(file), ':', group.position.line,
                      ": policyc's hook shares an entry with another; remove it by hand"));
    }
    settings.remove_items({"hooks", event.key}, is_our_group);
  }
  if (settings.text() == before) return {};
  return {{file, settings.text()}};
}

HookStatus diagnose_claude(const InstallContext& context, const FileView& files) {
  return ClaudeDoctor(context, files).examine();
}

}  // namespace policyc
