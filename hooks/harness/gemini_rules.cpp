#include "hooks/harness/gemini_rules.h"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/text.h"
#include "hooks/install/node_paths.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr int kRanksInGeminiTier = 1000;
/// Where Gemini ranks `tools.exclude`.
constexpr int kGeminiExcludeRank = 4400;

std::string gemini_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// JSON with sorted keys, and a NUL on either side of each member.
std::string as_gemini_spells(const nlohmann::json& input) {
  std::vector<std::string> members;
  for (const auto& [key, value] : input.items())
    members.push_back(cat('\0', gemini_json(key), ':', gemini_json(value), '\0'));
  return cat('{', join(members, ","), '}');
}

std::string gemini_command_pattern(std::string_view expression) {
  return cat(R"(\x00"command":"(?:)", expression, ')');
}

std::string gemini_prefix_pattern(const std::string& prefix) {
  const std::string quoted = gemini_json(prefix);
  return gemini_command_pattern(RE2::QuoteMeta(quoted.substr(1, quoted.size() - 2)) + R"((?:[\s"]|\\["nt]))");
}

/// For a key that takes a string or a list of them.
std::vector<std::string> gemini_strings(const Node& table, std::string_view key) {
  const Node* value = table.find(key);
  if (value == nullptr) return {};
  if (value->kind != Node::Kind::kList) return {value->text};
  std::vector<std::string> texts;
  for (const Node& item : value->children) texts.push_back(item.text);
  return texts;
}

std::string gemini_string(const Node& table, std::string_view key) { return join(gemini_strings(table, key), ""); }

}  // namespace

GeminiRules::GeminiRules(const GeminiFiles& files) {
  for (const GeminiDocument& file : files.read_policies()) {
    for (const Node& rule : items_at(file.root, {"rule"})) add_policy_rule(file, rule);
  }
  for (const GeminiDocument& file : files.settings()) add_tool_lists(file);
  std::ranges::stable_sort(rules_, std::greater(), [](const GeminiRule& rule) {
    return std::tuple(rule.rank, rule.verdict.decision == Decision::kDeny, !rule.verdict.allowed());
  });
}

void GeminiRules::add_policy_rule(const GeminiDocument& file, const Node& rule) {
  const std::string said = gemini_string(rule, "decision");
  const Decision decision = said == "allow" ? Decision::kAllow : said == "ask_user" ? Decision::kAsk : Decision::kDeny;
  // The wrapper is not allowed in plan mode. No event names another mode or a subagent, so a rule that is limited to
  // some counts always if it tightens, and never if it allows.
  if (rule.find("mcpName") != nullptr || rule.find("toolAnnotations") != nullptr ||
      gemini_string(rule, "modes") == "plan")
    return;
  const bool is_limited =
      rule.find("modes") != nullptr || rule.find("interactive") != nullptr || rule.find("subagent") != nullptr;
  if (decision == Decision::kAllow && (is_limited || file.tier < GeminiTier::kUser)) return;

  const std::string digits = gemini_string(rule, "priority");
  int priority = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), priority);
  const int rank = static_cast<int>(file.tier) * kRanksInGeminiTier + std::clamp(priority, 0, kRanksInGeminiTier - 1);

  std::vector<std::string> patterns;
  for (const std::string& prefix : gemini_strings(rule, "commandPrefix"))
    patterns.push_back(gemini_prefix_pattern(prefix));
  for (const std::string& regex : gemini_strings(rule, "commandRegex"))
    patterns.push_back(gemini_command_pattern(regex));
  if (patterns.empty()) patterns.push_back(gemini_string(rule, "argsPattern"));
  // Gemini itself applies a rule for every call to the wrapper, and it knows the mode.
  if (is_limited && patterns[0].empty()) return;
  const Verdict verdict{decision, "a Gemini CLI rule", cat(printable(file.path), ':', rule.position.line)};
  for (const std::string& tool : gemini_strings(rule, "toolName")) {
    for (const std::string& pattern : patterns)
      rules_.push_back({tool, pattern, rank, verdict, gemini_string(rule, "denyMessage")});
  }
}

void GeminiRules::add_tool_lists(const GeminiDocument& file) {
  for (const std::span<const Node> list :
       {items_at(file.root, {"tools", "exclude"}), items_at(file.root, {"excludeTools"})}) {
    for (const Node& entry : list) {
      const size_t open = entry.text.find('(');
      const std::string tool = entry.text.substr(0, open);
      if (open == std::string::npos || !entry.text.ends_with(')') || (tool != kGeminiShellTool && tool != "ShellTool"))
        continue;
      rules_.push_back(
          {std::string(kGeminiShellTool),
           gemini_prefix_pattern(entry.text.substr(open + 1, entry.text.size() - open - 2)),
           kGeminiExcludeRank,
           {Decision::kDeny, "Gemini CLI's excluded tools", cat(printable(file.path), ':', entry.position.line)}});
    }
  }
}

Judgement GeminiRules::judge_calls(std::string_view tool, std::vector<std::string> calls) const {
  const GeminiRule* strictest = nullptr;
  for (const GeminiRule& rule : rules_) {
    if (rule.tool != tool && rule.tool != "*") continue;
    const RE2 pattern(rule.pattern, RE2::Quiet);
    if (!pattern.ok() && !rule.verdict.allowed())
      throw Error(cat(rule.verdict.source, ": the rule's pattern is not valid: ", printable(pattern.error())));
    const size_t matched =
        std::erase_if(calls, [&](const std::string& call) { return RE2::PartialMatch(call, pattern); });
    if (matched == 0 || rule.verdict.allowed()) continue;
    if (strictest == nullptr || rule.verdict.decision == Decision::kDeny) strictest = &rule;
    if (rule.verdict.decision == Decision::kDeny) break;
  }
  if (strictest == nullptr) return {{Decision::kAllow, "no Gemini CLI rule stops it", std::string(kBuiltIn)}};
  return {strictest->verdict,
          cat(strictest->verdict.decision == Decision::kDeny ? "This is denied by " : "This needs approval: ",
              cite(strictest->verdict), '.', strictest->message.empty() ? "" : " ", printable(strictest->message))};
}

Judgement GeminiRules::judge_call(std::string_view tool, const nlohmann::json& input) const {
  return judge_calls(tool, {as_gemini_spells(input)});
}

Judgement GeminiRules::judge_command(const nlohmann::json& input, const std::string& script,
                                     const std::vector<std::vector<std::string>>& commands) const {
  nlohmann::json whole = input;
  whole["command"] = trim(script);
  std::vector<std::string> calls = {as_gemini_spells(whole)};
  for (const std::vector<std::string>& argv : commands)
    calls.push_back(as_gemini_spells({{"command", join(argv, " ")}}));
  return judge_calls(kGeminiShellTool, std::move(calls));
}

}  // namespace policyc
