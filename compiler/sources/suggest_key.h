// Guesses which key was meant by one that is unknown.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

/// Advice for the unknown key `name` found under `prefix`, which is empty or "section.".
std::string suggest_key(std::string_view prefix, std::string_view name);

}  // namespace policyc
