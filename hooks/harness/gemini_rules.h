// The user's own Gemini CLI rules. Gemini sees only the wrapper, so the hook puts the command inside it to them.
// They can only tighten: an allow among them just outranks their lower rules.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "hooks/harness/gemini_files.h"
#include "hooks/judge.h"

namespace policyc {

inline constexpr std::string_view kGeminiShellTool = "run_shell_command";

struct GeminiRule {
  std::string tool;     ///< Or "*".
  std::string pattern;  ///< For RE2, on the arguments as Gemini spells them. Empty for every call.
  int rank = 0;         ///< A thousand times the tier, plus the priority.
  Verdict verdict;
  std::string message;
};

class GeminiRules {
 public:
  explicit GeminiRules(const GeminiFiles& files);

  Judgement judge_call(std::string_view tool, const nlohmann::json& input) const;
  /// The strictest of the judgements of `script` and of each command found in it.
  Judgement judge_command(const nlohmann::json& input, const std::string& script,
                          const std::vector<std::vector<std::string>>& commands) const;

 private:
  void add_policy_rule(const GeminiDocument& file, const Node& rule);
  void add_tool_lists(const GeminiDocument& file);
  /// `calls` holds arguments as Gemini spells them.
  Judgement judge_calls(std::string_view tool, std::vector<std::string> calls) const;

  std::vector<GeminiRule> rules_;  ///< Highest first.
};

}  // namespace policyc
