// The command line as data, read from its real parsers, and the man page that is written from it.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace policyc {

/// A flag, or a positional argument.
struct ArgumentHelp {
  std::vector<std::string> flags;  ///< With their dashes. None for a positional argument.
  std::string value;               ///< Such as FILE. Empty for a flag that takes none.
  std::vector<std::string> choices;
  std::string description;
  bool is_required = false;
  bool repeats = false;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<ArgumentHelp> options;
  std::vector<ArgumentHelp> positionals;
  bool takes_command = false;  ///< After `--`.

  /// `type` is the parser's name for the value, such as "FILE" or ":{text,json}", and none if it takes no value.
  void add(ArgumentHelp argument, const std::string& key, const std::string* type);
};

/// policyc(1), in man(7) markup.
std::string manual_page(std::span<const CommandHelp> commands);

}  // namespace policyc
