// Turns shell text into the commands that it could run and the files that it redirects. Nothing is run or read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/command.h"

namespace policyc {

inline constexpr size_t kMaxScriptBytes = size_t{1} << 20;

struct FoundCommand {
  Command command;
  /// The index of the command that this one was found in: `rm x` in `xargs rm x`, or `git push` in `git -C dir push`.
  std::optional<size_t> found_in;
  /// Whether allowing this command allows the one that it was found in, as with `timeout` but not `sudo`.
  bool stands_for_outer = false;
  /// Where it runs, as the `cd` commands before it say: "" for where the script starts, and otherwise a path that may
  /// be relative to that or start with `~`. Nothing if that cannot be told.
  std::optional<std::string> folder;
};

struct Redirection {
  Word path;
  bool writes = false;
  std::optional<std::string> folder;  ///< As for a command.
};

struct ShellAnalysis {
  std::vector<FoundCommand> commands;  ///< An outer command comes before those found in it.
  std::vector<Redirection> redirections;
  std::vector<std::string> assigned;  ///< The variables set with no command, as by `PATH=.; ls`.
  /// Set if the text could run something that `commands` lacks. Says why, and is safe to print.
  std::optional<std::string> opaque;
};

/// Throws past the limits of size, nesting and work, and on a zero byte.
ShellAnalysis analyse_shell(std::string_view script);

}  // namespace policyc
