// The escapes of `$'...'`.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

/// What bash makes of the text between the quotes. A zero byte ends it.
std::string decode_ansi_c(std::string_view text);

}  // namespace policyc
