// Reads big-endian fields from untrusted bytes. Reading past the end yields zeros and is remembered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace policyc {

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    overran_ = overran_ || count > rest_.size();
    const std::string_view taken = overran_ ? std::string_view() : rest_.substr(0, count);
    rest_.remove_prefix(overran_ ? rest_.size() : count);
    return taken;
  }

  size_t number(size_t width) {
    size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  /// Bytes that follow their own length, which is `width` bytes wide.
  std::string_view counted(size_t width) { return take(number(width)); }

  size_t left() const { return rest_.size(); }
  bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

}  // namespace policyc
