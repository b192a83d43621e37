// The vocabulary of every policy question: a rule with its file and line, and the verdict that cites it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// Where settings come from, lowest first.
enum class Layer : uint8_t { kDefaults, kUser, kProject, kAgent, kCommandLine, kAdministrator };

struct Origin {
  std::string file;  ///< A path, or a name such as "built-in defaults" or "--allow-write".
  int line = 0;      ///< 0 when there is none.
  Layer layer = Layer::kDefaults;

  /// "file:line", safe to print.
  std::string str() const;
};

/// A command pattern in Codex's form: it matches every command that starts with these words.
struct CommandPrefix {
  std::vector<std::vector<std::string>> words;  ///< The alternatives at each position, compared exactly.
  /// If set, a program given by path matches the first word by its name only when the path is one of these.
  std::optional<std::vector<std::string>> program_paths;
};

/// One key of an entry that is a table, such as the `methods` of a `[[network.http]]`.
struct RuleField {
  std::string name;
  std::vector<std::string> values;
  bool is_list = false;
};

/// One entry of a policy, as it was written.
struct Rule {
  std::string key;   ///< Such as "filesystem.deny_write".
  std::string text;  ///< Such as "**/*.pem".
  Origin origin;
  std::string reason;                           ///< The author's, if any.
  std::shared_ptr<const CommandPrefix> prefix;  ///< If set, `text` only describes it.
  bool is_searched_for = true;  ///< False for a hidden path whose matches would take too long to find at start.

  std::vector<RuleField> fields;  ///< For a table. `text` is then the value of its first field.
  /// For a rule that shuts out all that it does not match: rules of one group add up, and every group must agree.
  int group = 0;

  /// Empty if the entry does not have it.
  std::vector<std::string> field(std::string_view name) const;
  /// `key = ["text"]`, or `key = [{ ... }]`, safe to print.
  std::string str() const;
};

/// The policy line that adds `text` to the list `key`.
std::string policy_line(std::string_view key, std::string_view text);

enum class Decision : uint8_t { kAllow, kAsk, kDeny };

std::string_view to_string(Decision decision);

/// The answer to a question, with its grounds. All the text is safe to print.
struct Verdict {
  Decision decision = Decision::kDeny;
  std::string rule;    ///< `Rule::str()`, or a phrase for what is built in: "outside the writable folders".
  std::string source;  ///< `Origin::str()`.
  std::string remedy;  ///< For a denial, the narrowest change that would allow it; empty when no policy can.

  bool allowed() const { return decision == Decision::kAllow; }
};

inline constexpr std::string_view kBuiltIn = "built-in defaults";

}  // namespace policyc
