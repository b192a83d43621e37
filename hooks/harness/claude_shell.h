// How Claude Code's shell gets into the sandbox, and how a command that a person approved gets out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hooks/harness/harness.h"

namespace policyc {

/// The line that starts a shell again inside this session's sandbox.
std::string session_wrapper(const Session& session);

/// Adds that line to a file that Claude Code runs before each command.
void add_wrapper_to(const std::string& env_file, const Session& session);
/// Records that Claude Code will read `env_file` before its next command.
void rely_on_wrapper_in(const std::string& env_file, const Session& session);
bool wrapper_will_run(const Session& session);

/// `command`, with a ticket that lets it run outside the sandbox once.
std::string escalated_command(const Session& session, std::string_view command);
/// A ticket is made before the person answers, and no event says that they declined. So this is called before anything
/// that could start a shell without a PreToolUse event of its own, such as a skill's inline command.
void cancel_tickets(const Session& session);

/// Keeps `command` from running until `note_prompt` says that it has been put to a person.
void require_prompt(const Session& session, std::string_view command);
void note_prompt(const Session& session, std::string_view command);

Execution prepare_claude_exec(const Session& session, std::vector<std::string> argv, const Environment& environment);

}  // namespace policyc
