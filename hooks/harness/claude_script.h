// The script that Claude Code gives its shell for each command, and the line of ours that moves it into the sandbox:
//
//     source SNAPSHOT ... && ENV_FILES && ... && eval 'COMMAND' < /dev/null && pwd -P >| CWD_FILE
//
// Only COMMAND is the model's. Everything here is read so that no choice of COMMAND changes the answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

/// The `$0` of the shell that policyc starts. A shell's `$0` is set before any of the model's text runs.
inline constexpr std::string_view kInnerShellName = "policyc-shell";

/// Starts the last line of a command that carries a ticket. Some prompts show the command without the hook's reason.
inline constexpr std::string_view kTicketMarker = "# runs OUTSIDE the policyc sandbox with ticket ";

/// A line of bash or zsh that runs the whole script again under `policyc exec`, unless that has been done.
std::string wrapper_line(std::string_view executable, std::string_view session);

struct ClaudeScript {
  std::string command;
  /// Where Claude Code looks for the shell's last folder. Empty unless it is absolute and has one of its names.
  std::string cwd_file;
};

/// Nothing for a script of another shape.
std::optional<ClaudeScript> read_claude_script(std::string_view script);

/// A script that `read_claude_script` accepts, changed to write its last folder to `path`.
std::string with_cwd_file(std::string_view script, std::string_view path);

struct TicketedCommand {
  std::string_view command;
  std::string_view ticket;
};

std::string with_ticket(std::string_view command, std::string_view ticket);
/// Undoes `with_ticket`.
std::optional<TicketedCommand> split_ticket(std::string_view text);

}  // namespace policyc
