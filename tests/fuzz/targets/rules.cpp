// A choice of what to do with a file of rules, a choice of its place, and its content.
#include <nlohmann/json.hpp>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/lint/lint.h"
#include "compiler/lint/lone_policy.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/foreign/codex_rules.h"
#include "compiler/sources/layers.h"
#include "compiler/targets/export/export.h"
#include "hooks/harness/gemini_rules.h"
#include "hooks/install/json_text.h"
#include "hooks/install/toml_edit.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

constexpr std::string_view kRuleFileNames[] = {
    "policyc.toml",         "policyc.json",       ".claude/settings.json",     ".codex/config.toml",
    ".codex/rules/a.rules", ".srt-settings.json", "../.gemini/policies/a.toml"};

struct RuleFile {
  std::string path;
  std::string content;
  const FileView& files;
};

void require_printable_problems(const std::vector<Problem>& problems) {
  for (const Problem& problem : problems) require_printable(problem.str());
}

bool is_same_json(const Node& node, const nlohmann::json& json) {
  if (json.is_string()) return node.kind == Node::Kind::kString && node.text == json.get_ref<const std::string&>();
  if (!json.is_structured()) return json.is_number_float() ? node.kind == Node::Kind::kFloat : node.text == json.dump();
  if (node.kind != (json.is_object() ? Node::Kind::kTable : Node::Kind::kList)) return false;
  for (size_t index = 0; const Node& child : node.children) {
    if (!is_same_json(child, json.is_object() ? json.at(child.key) : json.at(index++))) return false;
  }
  return node.children.size() == json.size();
}

void check_against_nlohmann(const std::string& content) {
  if (content.find('\0') != std::string::npos || !nlohmann::json::accept(content)) return;
  try {
    const Node root = parse_json(content, "a.json");
    require(is_same_json(root, nlohmann::json::parse(content)), "JSON reads as nlohmann's parser reads it");
  } catch (const DocumentError& error) {
    require(!error.problem().message.starts_with("invalid JSON"), "valid JSON is not called invalid");
  }
}

void check_reading(const RuleFile& file) {
  if (file.path.ends_with(".json")) check_against_nlohmann(file.content);
  const Places& places = sample_places();
  const PolicyChain chain = read_policy_chain(file.files, file.path, {Layer::kUser, places.home, nullptr, &places});
  require_printable_problems(chain.problems);
  for (const Entry& entry : chain.entries) require_printable(entry.str());
}

void check_lint(const RuleFile& file) {
  for (const Finding& finding : lint_file(file.files, file.path, {sample_places()}).findings) {
    require(printable(finding.message) == finding.message, "a finding is one line that is safe to print");
    require_printable(finding.excerpt);
    require(finding.line >= 0 && finding.column >= 0, "a finding has a place");
  }
}

/// As a file that came with the repository, which nobody has trusted.
void check_untrusted(const RuleFile& file) {
  const Places& places = sample_places();
  const MergedLayers layers =
      merge_layers(file.files, places,
                   {.is_trusted = [](const std::string&) { return false; },
                    .is_hidden = [](const Settings&, const std::string&) { return false; },
                    .agent = {file.path.find(".codex") == std::string::npos ? "claude" : "codex"},
                    .trusted_lines = [](const std::string&) { return std::vector<std::string>(); }});
  require_printable_problems(layers.problems);
  if (!layers.problems.empty()) return;
  const Settings& settings = layers.settings;
  require(NetworkPolicy(settings.network).allow_rules().empty() && settings.commands.outside.empty(),
          "an untrusted file opens no way out");
  try {
    const FilePolicy policy = build_file_policy(settings, places, file.files);
    require(!policy.read("/home/dev/.ssh/id_ed25519").allowed() && !policy.write("/home/dev/a.txt").allowed() &&
                !policy.write("/home/dev/project/.git/hooks/pre-commit").allowed(),
            "an untrusted file opens no path");
  } catch (const Error& error) {
    require_printable(error.what());
  }
}

void check_export(const RuleFile& file) {
  const LonePolicy policy = read_lone_policy(file.files, file.path, sample_places());
  if (!policy.chain.problems.empty()) return;
  const auto target = static_cast<ExportTarget>(file.content.size() % 4);
  const Export exported = export_policy(target, policy.settings, sample_places(), policy.chain.entries);
  for (const std::string& line : describe_losses(exported.losses)) require_printable(line);
  if (target == ExportTarget::kCodexRules) {
    require(read_codex_rules(exported.text, "a.rules", Layer::kUser).problems.empty(), "exported rules can be read");
  } else if (target == ExportTarget::kCodex) {
    parse_toml(exported.text, "config.toml");
  } else {
    require(nlohmann::json::accept(exported.text), "exported settings are JSON");
  }
}

void edit_json(const std::string& content) {
  const std::string path = scratch_path("settings.json");
  put_file(path, content);
  JsonText text(path);
  const auto read_back = [&](const JsonText::Path& key) {
    try {
      return text.get(key);
    } catch (const DocumentError&) {
      require(false, "an edit leaves valid JSON");
      throw;
    }
  };
  text.set({"sandbox", "enabled"}, "true");
  require(read_back({"sandbox", "enabled"}).value().is_true(), "a value that is set is there");
  text.append({"permissions", "allow"}, "\"x\"");
  require(read_back({"permissions", "allow"}).value().children.back().text == "x", "an added item comes last");
  text.remove_items({"permissions", "allow"}, [](const Node& item) { return item.text.size() % 2 == 1; });
  text.remove({"sandbox", "enabled"});
  require(!read_back({"sandbox", "enabled"}), "a value that is removed is gone");
}

void edit_toml(const std::string& content) {
  std::string text = append_toml_item(content, "a.toml", {"network", "allow"}, "\"x\"");
  text = set_toml_value(text, "a.toml", {"features", "hooks"}, "true");
  require(parse_toml(text, "a.toml").find("features")->find("hooks")->is_true(), "a value that is set is there");
  remove_toml_value(text, "a.toml", {"features", "hooks"});
}

/// What `install` and `allow --save` do to a user's file, and what Gemini CLI's hook does with its rules.
void check_use_by_agents(const RuleFile& file) {
  try {
    if (file.path.find(".gemini") != std::string::npos) {
      const GeminiRules rules(GeminiFiles(sample_places().home, sample_places().workspace, {}));
      return require_printable(rules.judge_command(nlohmann::json::object(), "git push", {{"git", "push"}}).message);
    }
    file.path.ends_with(".json") ? edit_json(file.content) : edit_toml(file.content);
  } catch (const Error& error) {
    require_printable(error.what());
  }
}

constexpr void (*kRuleFileChecks[])(const RuleFile&) = {check_reading, check_lint, check_untrusted, check_export,
                                                        check_use_by_agents};

}  // namespace

void fuzz_rules(std::string_view input) {
  // Reading is far quicker than the rest, so it gets the spare choices.
  const size_t choice = take_choice(input, 2 * std::size(kRuleFileChecks));
  const std::string_view name = kRuleFileNames[take_choice(input, std::size(kRuleFileNames))];
  const std::string path = clean_path(join_path(sample_places().workspace, name));
  test::FakeFiles files = sample_files();
  files.file(path, std::string(input));
  const ReplacedDisk replaced(files);
  kRuleFileChecks[choice < std::size(kRuleFileChecks) ? choice : 0]({path, std::string(input), files});
}

}  // namespace policyc::fuzz
