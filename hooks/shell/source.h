// A position in shell text. Bash drops a backslash and newline before it looks at anything else, and so does this.
#pragma once

#include <algorithm>
#include <string_view>

namespace policyc {

class ShellSource {
 public:
  explicit ShellSource(std::string_view text) : text_(text) {}

  /// The next byte, or 0 at the end.
  char peek() {
    while (position_ + 1 < text_.size() && text_[position_] == '\\' && text_[position_ + 1] == '\n') position_ += 2;
    return position_ < text_.size() ? text_[position_] : '\0';
  }
  char take() {
    peek();
    return take_raw();
  }
  bool accept(std::string_view expected) {
    if (peek() != expected.front()) return false;
    ShellSource ahead = *this;
    for (const char byte : expected) {
      if (ahead.take() != byte) return false;
    }
    *this = ahead;
    return true;
  }
  bool sees(std::string_view expected) const { return ShellSource(*this).accept(expected); }
  void skip_blanks() {
    while (peek() == ' ' || peek() == '\t') ++position_;
  }

  // These keep line continuations, as single quotes and comments do.
  char take_raw() { return position_ < text_.size() ? text_[position_++] : '\0'; }
  std::string_view take_raw_until(char end) {
    const size_t start = position_;
    position_ = std::min(text_.find(end, start), text_.size());
    return since(start);
  }

  size_t position() const { return position_; }
  void rewind(size_t position) { position_ = position; }
  std::string_view since(size_t start) const { return text_.substr(start, position_ - start); }

 private:
  std::string_view text_;
  size_t position_ = 0;
};

inline bool is_one_of(char byte, std::string_view set) { return set.find(byte) != std::string_view::npos; }
inline bool is_shell_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_name_start(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}
inline bool is_name_byte(char byte) { return is_name_start(byte) || is_shell_digit(byte); }

/// The length of the variable's name that `text` starts with.
inline size_t name_length(std::string_view text) {
  if (text.empty() || !is_name_start(text.front())) return 0;
  return static_cast<size_t>(std::ranges::find_if_not(text, is_name_byte) - text.begin());
}

}  // namespace policyc
