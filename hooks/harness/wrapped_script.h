// The commands that Codex and Gemini CLI run in place of the model's, and what they check before they start.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/session.h"

namespace policyc {

struct WrappedScript {
  enum class Way : uint8_t { kExec, kAsk, kEscalate };

  Way way = Way::kExec;
  std::string script;

  /// One command made of literal words, since the agents' rules match nothing else.
  std::string command(std::string_view executable, const Session& session) const;
};

/// Reads a command that is just `policyc exec|ask|escalate ...`, passing over its session. Throws if it starts like one
/// but has expansions, operators or other flags.
std::optional<WrappedScript> read_wrapper(std::string_view command, std::string_view executable);

/// Where the agent has not loaded our rules, it would run `ask` and `escalate` unasked. So they need a note, good for
/// one use, that the hook leaves as the agent is about to prompt.
void note_prompt(const Session& session, const WrappedScript& wrapped);
void forget_prompt(const Session& session, const WrappedScript& wrapped);
/// Throws, with `advice`, without that note.
void require_prompt(const Session& session, const WrappedScript& wrapped, std::string_view advice);

}  // namespace policyc
