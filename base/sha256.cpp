#include "base/sha256.h"

#include <sha2.h>

#include <array>

namespace policyc {

std::string sha256_hex(std::string_view data) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digits{};
  return SHA256Data(reinterpret_cast<const uint8_t*>(data.data()), data.size(), digits.data());
}

}  // namespace policyc
