#include "hooks/shell/ansi_c.h"

#include <charconv>
#include <cstdint>

namespace policyc {
namespace {

constexpr std::string_view kEscapeLetters = "abeEfnrtv\\'\"?";
constexpr std::string_view kEscapeValues = "\a\b\x1b\x1b\f\n\r\t\v\\'\"?";

bool take_number(std::string_view& text, size_t most_digits, int base, uint32_t& value) {
  const std::string_view digits = text.substr(0, most_digits);
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
  text.remove_prefix(static_cast<size_t>(end - digits.data()));
  return end != digits.data();
}

void append_code_point(std::string& result, uint32_t code) {
  if (code >= 0x80000000) return;
  if (code < 0x80) {
    result += static_cast<char>(code);
    return;
  }
  int more = 1;
  while (code >> (5 * more + 6) != 0) ++more;
  result += static_cast<char>((0xff80U >> more) | (code >> (6 * more)));
  while (more-- > 0) result += static_cast<char>(0x80 | ((code >> (6 * more)) & 0x3f));
}

/// `text` is not empty, and starts after the backslash.
void take_escape(std::string_view& text, std::string& result) {
  uint32_t value = 0;
  if (take_number(text, 3, 8, value)) {
    result += static_cast<char>(value);
    return;
  }
  const char letter = text.front();
  text.remove_prefix(1);
  if (const size_t index = kEscapeLetters.find(letter); index != std::string_view::npos) {
    result += kEscapeValues[index];
  } else if (letter == 'x' && text.starts_with('{')) {
    text.remove_prefix(1);
    for (uint32_t digit = 0; take_number(text, 1, 16, digit);) value = value * 16 + digit;
    if (text.starts_with('}')) text.remove_prefix(1);
    result += static_cast<char>(value);
  } else if (letter == 'x' && take_number(text, 2, 16, value)) {
    result += static_cast<char>(value);
  } else if ((letter == 'u' || letter == 'U') && take_number(text, letter == 'u' ? 4 : 8, 16, value)) {
    append_code_point(result, value);
  } else if (letter == 'c' && !text.empty()) {
    result += text.front() == '?' ? '\x7f' : static_cast<char>(text.front() & 0x1f);
    text.remove_prefix(text.starts_with("\\\\") ? 2 : 1);
  } else {
    result += {'\\', letter};
  }
}

}  // namespace

std::string decode_ansi_c(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char byte = text.front();
    text.remove_prefix(1);
    if (byte == '\\' && !text.empty()) {
      take_escape(text, result);
    } else {
      result += byte;
    }
  }
  return result.substr(0, result.find('\0'));
}

}  // namespace policyc
