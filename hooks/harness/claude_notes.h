// What the model is told about the sandbox. A note carries more weight than a tool's output, so none repeats output.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

std::string claude_opening_note(const PolicyView& policy);
std::string claude_retry_advice(const Places& places);

struct FinishedCommand {
  std::string output;
  bool failed = false;
  std::chrono::milliseconds duration{};
  std::string folder;
};

/// Whether `claude_denial_note` could have anything to say. It needs no policy.
bool may_show_denial(const FinishedCommand& command);
/// Names what the sandbox kept from the command, and how to retry. Empty if there is nothing.
std::string claude_denial_note(const PolicyView& policy, const FinishedCommand& command);

}  // namespace policyc
