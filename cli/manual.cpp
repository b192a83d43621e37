#include "cli/manual.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "hooks/harness/harness.h"
#include "runtime/engines/choice.h"

namespace policyc {
namespace {

/// The words of a description such as "The format: a, b (raw) or c. Default: a". None if it is not such a list.
std::vector<std::string> choices_in_description(std::string text) {
  for (size_t open; (open = text.find(" (")) != std::string::npos;) text.erase(open, text.find(')', open) - open + 1);
  text.resize(std::min(text.size(), text.find(". ")));
  if (const size_t colon = text.find(": "); colon != std::string::npos) text.erase(0, colon + 2);
  const size_t last = text.rfind(" or ");
  if (last == std::string::npos) return {};
  text.replace(last, 4, ",");
  std::vector<std::string> choices;
  for (const std::string_view piece : split(text, ',')) choices.emplace_back(trim(piece));
  const auto is_word = [](const std::string& choice) { return shell_word(choice) == choice; };
  return std::ranges::all_of(choices, is_word) ? choices : std::vector<std::string>();
}

std::vector<std::string> choices_of(const std::string& name, const std::string& type, const std::string& description) {
  std::vector<std::string> choices;
  if (const size_t open = type.find('{'); open != std::string::npos) {
    const std::string members = type.substr(open + 1, type.find('}') - open - 1);
    for (const std::string_view member : split(members, ',')) choices.emplace_back(member);
  } else if (name == "engine") {
    choices.emplace_back("auto");
    for (const Engine& engine : engines()) choices.emplace_back(engine.name);
  } else if (name == "agent") {
    for (const Harness* harness : harnesses()) choices.emplace_back(harness->name);
  } else if (type.empty() || type == "NAME") {
    return choices_in_description(description);
  }
  return choices;
}

/// One line of text, in which nothing acts as markup.
std::string roff_text(std::string_view text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    switch (c) {
      case '\\':
        result += "\\e";
        break;
      case '-':
        result += "\\-";
        break;
      case '\'':
        result += "\\(aq";
        break;
      case '`':
        result += "\\(ga";
        break;
      case '~':
        result += "\\(ti";
        break;
      case '\n':
        result += ' ';
        break;
      default:
        result += c;
    }
  }
  return result;
}

std::string roff_value(const ArgumentHelp& argument) { return cat("\\fI", roff_text(argument.value), "\\fR"); }

std::string roff_heading(const ArgumentHelp& argument) {
  std::vector<std::string> flags = argument.flags;
  for (std::string& flag : flags) flag = cat("\\fB", roff_text(flag), "\\fR");
  if (argument.value.empty()) return join(flags, ", ");
  return cat(join(flags, ", "), flags.empty() ? "" : " ", roff_value(argument));
}

std::string roff_argument(const ArgumentHelp& argument) {
  std::string text = cat(".TP\n", roff_heading(argument), '\n');
  if (!argument.description.empty()) text += cat(roff_text(argument.description), ".\n");
  if (!argument.choices.empty() && choices_in_description(argument.description) != argument.choices) {
    text += cat("One of: ", roff_text(join(argument.choices, ", ")), ".\n");
  }
  return argument.repeats && !argument.flags.empty() ? text + "It can be repeated.\n" : text;
}

std::string roff_command(const CommandHelp& command) {
  std::string text = cat(".SS ", command.name, "\n\\fBpolicyc ", command.name, "\\fR");
  if (!command.options.empty()) text += " [\\fIOPTIONS\\fR]";
  for (const ArgumentHelp& option : command.options) {
    if (option.is_required) text += ' ' + roff_heading(option);
  }
  for (const ArgumentHelp& argument : command.positionals) {
    const std::string value = roff_value(argument) + (argument.repeats ? "..." : "");
    text += argument.is_required ? ' ' + value : cat(" [", value, ']');
  }
  if (command.takes_command) text += R"( (\fB\-\-\fR \fICOMMAND\fR... | \fB\-c\fR \fISCRIPT\fR))";
  text += cat("\n.PP\n", roff_text(command.summary), ".\n");
  for (const ArgumentHelp& argument : command.positionals) text += roff_argument(argument);
  for (const ArgumentHelp& option : command.options) text += roff_argument(option);
  text += ".PP\nExamples:\n.RS\n.nf\n";
  for (const std::string_view line : split(command.examples, '\n')) text += roff_text(trim(line)) + '\n';
  return text + ".fi\n.RE\n";
}

constexpr std::string_view kManualOpening = R"(.nh
.ad l
.SH NAME
policyc \- a sandbox for AI coding agents
.SH SYNOPSIS
\fBpolicyc\fR \fICOMMAND\fR [\fIOPTIONS\fR]
.br
\fBpolicyc\fR [\fICOMMAND\fR] \fB\-\-help\fR
.br
\fBpolicyc \-\-version\fR
.SH DESCRIPTION
A command that policyc runs, and everything that it starts, can write only to the workspace,
cannot read your credentials, cannot change any agent's settings, and reaches only the hosts that you list.
Whatever is blocked is named, with the line that would allow it.
.PP
No configuration is needed.
The denies of a project's policy apply at once, and its grants after \fBpolicyc trust\fR.
.SH COMMANDS
)";

constexpr std::string_view kManualClosing = R"(.SH ENVIRONMENT
.TP
.B NO_COLOR
Unless it is empty, turns colour off, as \fBTERM=dumb\fR does.
.TP
.BR XDG_CONFIG_HOME ", " XDG_STATE_HOME ", " XDG_CACHE_HOME
Where your policy, policyc's state and the private caches are kept.
.SH FILES
.TP
.I /etc/policyc/policy.toml
The administrator's policy.
.TP
.I \(ti/.config/policyc/policy.toml
Your policy.
.TP
.IR policyc.toml ", " policyc.json
The workspace's policy.
.SH EXIT STATUS
\fBrun\fR exits with the status of its command, except for these:
.TP
.B 124
The policy's timeout ended the command.
.TP
.B 125
A usage error, or policyc itself failed.
This holds for the other commands too.
.TP
.BR 126 ", " 127
The command cannot be started, or was not found.
.PP
A command that checks something exits 1 if the check fails.
.SH SEE ALSO
.BR seccomp (2),
.BR landlock (7),
.BR namespaces (7)
.PP
The full manual is in \fIshare/doc/policyc\fR, under the prefix where policyc is installed.
)";

}  // namespace

void CommandHelp::add(ArgumentHelp argument, const std::string& key, const std::string* type) {
  if (key == "help") return;
  if (type != nullptr) {
    argument.choices = choices_of(key, *type, argument.description);
    argument.value = type->substr(0, std::min(type->find(":{"), type->find('{')));
    if (argument.value.empty()) {
      for (const unsigned char c : key) argument.value += static_cast<char>(std::toupper(c));
    }
  }
  if (key == "c") takes_command = true;
  (argument.flags.empty() ? positionals : options).push_back(std::move(argument));
}

std::string manual_page(std::span<const CommandHelp> commands) {
  std::string text =
      cat(".TH POLICYC 1 2026-12-25 \"policyc " POLICYC_VERSION "\" \"User Commands\"\n", kManualOpening);
  for (const CommandHelp& command : commands) text += roff_command(command);
  return cat(text, kManualClosing);
}

}  // namespace policyc
