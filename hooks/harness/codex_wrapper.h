// The commands that Codex runs in place of the model's, and what they check before they start.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/session.h"

namespace policyc {

inline constexpr std::string_view kCodexName = "codex";

/// The two parameters without which Codex keeps even an approved command in its own sandbox.
inline constexpr std::string_view kCodexPromptParameters =
    R"(sandbox_permissions="require_escalated" and a justification)";

struct WrappedScript {
  enum class Way : uint8_t { kExec, kAsk, kEscalate };

  Way way = Way::kExec;
  std::string script;

  /// One command made of literal words, since Codex's rules match nothing else.
  std::string command(std::string_view executable, const Session& session) const;
};

/// Reads a command that is just `policyc exec|ask|escalate ...`, passing over its session. Throws if it starts like one
/// but has expansions, operators or other flags.
std::optional<WrappedScript> read_wrapper(std::string_view command, std::string_view executable);

/// With the hook off, Codex's rule still allows `exec`, with any session that the model names. But Codex gives every
/// command its own session's id, and a command that changes a variable no longer matches the rule. Throws on a
/// mismatch.
void require_own_session(const Session& session, const Environment& environment);

/// Where Codex has not loaded our rules, it would run `ask` and `escalate` unasked. So they need a note, good for one
/// use, that the hook leaves as Codex is about to prompt.
void note_prompt(const Session& session, const WrappedScript& wrapped);
void forget_prompt(const Session& session, const WrappedScript& wrapped);
/// Throws without that note.
void require_prompt(const Session& session, const WrappedScript& wrapped);

}  // namespace policyc
