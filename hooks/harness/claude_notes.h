// What the model is told about the sandbox. A note carries more weight than a tool's output, so none repeats output.
#pragma once

#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

std::string claude_opening_note(const PolicyView& policy);
std::string claude_retry_advice(const Places& places);

/// Whether `claude_denial_note` could have anything to say. It needs no policy.
bool may_show_denial(std::string_view output, bool failed);
/// Names what the sandbox kept from a command that gave this output, and how to retry. Empty if there is nothing.
std::string claude_denial_note(const PolicyView& policy, std::string_view output, bool failed,
                               const std::string& folder);

}  // namespace policyc
