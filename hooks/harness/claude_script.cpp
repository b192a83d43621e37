#include "hooks/harness/claude_script.h"

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::string_view kEvalStart = " && eval ";
constexpr std::string_view kNoInput = " < /dev/null";
constexpr std::string_view kCwdStart = " && pwd -P >| ";

/// The value of `text`, if it is exactly one word whose quoting leaves nothing to expand.
std::optional<std::string> literal_word(std::string_view text) {
  constexpr std::string_view kSpecial = " \t\n\"\\$`;&|<>()*?[]{}~#!";
  constexpr std::string_view kQuotedQuote = R"("'")";
  std::string value;
  while (!text.empty()) {
    if (text.starts_with(kQuotedQuote)) {
      value += '\'';
      text.remove_prefix(kQuotedQuote.size());
    } else if (text[0] == '\'') {
      const size_t end = text.find('\'', 1);
      if (end == std::string_view::npos) return {};
      value += text.substr(1, end - 1);
      text.remove_prefix(end + 1);
    } else {
      if (kSpecial.find(text[0]) != std::string_view::npos) return {};
      value += text[0];
      text.remove_prefix(1);
    }
  }
  return value;
}

bool is_cwd_file(std::string_view path) {
  if (!path.starts_with('/') || clean_path(path) != path) return false;
  std::string_view name = name_of(path);
  if (!name.starts_with("claude-") || !name.ends_with("-cwd")) return false;
  name.remove_prefix(std::string_view("claude").size());
  name.remove_suffix(std::string_view("cwd").size());
  return name.find_first_not_of("-0123456789abcdef") == std::string_view::npos;
}

}  // namespace

std::string wrapper_line(std::string_view executable, std::string_view session) {
  // With bash's `execfail`, the shell outlives an exec that fails.
  return cat(R"([ "$0" = )", kInnerShellName, " ] || exec ", shell_word(executable), " exec --session ",
             shell_word(session), R"( -- "$0" -c "${BASH_EXECUTION_STRING:-$ZSH_EXECUTION_STRING}" )", kInnerShellName,
             " || exit 125\n");
}

std::optional<ClaudeScript> read_claude_script(std::string_view script) {
  // The model's text lies before the last of these, and after the first eval that reaches it.
  const size_t tail = script.rfind(kCwdStart);
  if (tail == std::string_view::npos) return {};
  const std::optional<std::string> cwd_file = literal_word(script.substr(tail + kCwdStart.size()));
  if (!cwd_file) return {};
  std::string_view head = script.substr(0, tail);
  if (head.ends_with(kNoInput)) head.remove_suffix(kNoInput.size());
  for (size_t at = head.find(kEvalStart); at != std::string_view::npos; at = head.find(kEvalStart, at + 1)) {
    if (std::optional<std::string> command = literal_word(head.substr(at + kEvalStart.size()))) {
      return ClaudeScript{std::move(*command), is_cwd_file(*cwd_file) ? *cwd_file : ""};
    }
  }
  return {};
}

std::string with_cwd_file(std::string_view script, std::string_view path) {
  return cat(script.substr(0, script.rfind(kCwdStart)), kCwdStart, shell_word(path));
}

std::string with_ticket(std::string_view command, std::string_view ticket) {
  // The empty line keeps a command that ends in a backslash from running on into the comment.
  return cat(command, "\n\n", kTicketMarker, ticket);
}

std::optional<TicketedCommand> split_ticket(std::string_view text) {
  const std::string separator = with_ticket("", "");
  const size_t at = text.rfind(separator);
  if (at == std::string_view::npos) return {};
  const std::string_view ticket = text.substr(at + separator.size());
  if (ticket.find('\n') != std::string_view::npos) return {};
  return TicketedCommand{text.substr(0, at), ticket};
}

}  // namespace policyc
