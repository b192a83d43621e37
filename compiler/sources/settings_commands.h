// Picks the commands out of an agent's settings, and splits them into words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace policyc {

struct SettingsCommand {
  std::string line;                    ///< A shell line or a program's name. Empty when all the words are arguments.
  std::vector<std::string> arguments;  ///< Not split any further.
  std::string folder;                  ///< Its `cwd`, if it has one.
};

/// The values of `keys` at any depth of a JSON or TOML text, with their `args`. Takes text of any size, valid or not.
std::vector<SettingsCommand> find_settings_commands(std::string_view text, const std::vector<std::string>& keys);

/// The words of each simple command in a shell line, without quotes or redirections. Variables stay as written, and
/// the commands inside a substitution count as the line's own. Enough to find paths, and never used to judge a command.
std::vector<std::vector<std::string>> rough_shell_words(std::string_view line);

}  // namespace policyc
