// Base64, by OpenSSL's block functions, which need no initialisation.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

std::string to_base64(std::string_view bytes);
/// Nothing unless `text` is base64. Line breaks and missing padding are accepted.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace policyc
