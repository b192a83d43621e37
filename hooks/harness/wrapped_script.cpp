#include "hooks/harness/wrapped_script.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"
#include "hooks/shell/literal_words.h"
#include "state/ticket.h"

namespace policyc {
namespace {

/// In the order of `WrappedScript::Way`.
constexpr std::array<std::string_view, 3> kWrapperVerbs = {"exec", "ask", "escalate"};

std::string_view verb_of(const WrappedScript& wrapped) { return kWrapperVerbs.at(static_cast<size_t>(wrapped.way)); }

std::string_view take_blank_separated(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

/// The script in `[--session ID] (-c SCRIPT | -- SCRIPT | -- COMMAND WORD...)`.
std::optional<std::string> script_in_arguments(std::span<const std::string> words) {
  if (words.size() >= 2 && words[0] == "--session") words = words.subspan(2);
  if (words.size() == 2 && (words[0] == "-c" || words[0] == "--")) return words[1];
  if (words.size() == 1 && !words[0].starts_with('-')) return words[0];
  if (words.size() < 2 || words[0] != "--") return std::nullopt;
  std::vector<std::string> quoted;
  for (const std::string& word : words.subspan(1)) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

std::string prompt_subject(const WrappedScript& wrapped) { return cat(verb_of(wrapped), ' ', wrapped.script); }

std::string prompt_note_name(const WrappedScript& wrapped) {
  return cat("prompt.", sha256_hex(prompt_subject(wrapped)));
}

bool spend_prompt_note(const Session& session, const WrappedScript& wrapped) {
  const std::optional<std::string> ticket = session.take(prompt_note_name(wrapped));
  return ticket && redeem_ticket(session, *ticket, prompt_subject(wrapped));
}

}  // namespace

std::string WrappedScript::command(std::string_view executable, const Session& session) const {
  return cat(shell_word(executable), ' ', verb_of(*this), " --session ", session.id(),
             way == Way::kEscalate ? " -- " : " -c ", shell_word(script));
}

std::optional<WrappedScript> read_wrapper(std::string_view command, std::string_view executable) {
  command = trim(command);
  const std::string_view program = take_blank_separated(command);
  if (program != "policyc" && program != executable) return std::nullopt;
  const auto* verb = std::ranges::find(kWrapperVerbs, take_blank_separated(command));
  if (verb == kWrapperVerbs.end()) return std::nullopt;
  const std::optional<std::vector<std::string>> words = literal_shell_words(command);
  std::optional<std::string> script = words ? script_in_arguments(*words) : std::nullopt;
  if (!script) {
    throw Error(
        cat("denied: give the whole script in single quotes, and nothing else: policyc ", *verb, " -- 'SCRIPT'"));
  }
  return WrappedScript{static_cast<WrappedScript::Way>(verb - kWrapperVerbs.begin()), std::move(*script)};
}

void note_prompt(const Session& session, const WrappedScript& wrapped) {
  session.put(prompt_note_name(wrapped), issue_ticket(session, prompt_subject(wrapped)));
}

void forget_prompt(const Session& session, const WrappedScript& wrapped) { spend_prompt_note(session, wrapped); }

void require_prompt(const Session& session, const WrappedScript& wrapped, std::string_view advice) {
  if (spend_prompt_note(session, wrapped)) return;
  throw Error(cat("nothing was run, because there is no fresh approval for it. ", advice));
}

}  // namespace policyc
