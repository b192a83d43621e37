// Digests, for the names of stored files and to tell that their content has changed.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

/// The SHA-256 of `data`, as 64 hexadecimal digits.
std::string sha256_hex(std::string_view data);

}  // namespace policyc
