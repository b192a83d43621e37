// Small string helpers, and the escaping that keeps a command's text from acting on a terminal or a shell.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace policyc {

/// Joins strings, characters and integers into one string.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string result;
  const auto append = [&result](const auto& part) {
    using Part = std::remove_cvref_t<decltype(part)>;
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      result += std::to_string(part);
    } else {
      result += part;
    }
  };
  (append(parts), ...);
  return result;
}

/// The non-empty pieces of `text` between separators. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);

/// `text` with control characters, direction overrides and invalid UTF-8 shown as `\xNN`. The result is one line of
/// valid UTF-8, so it is safe for terminals, logs and JSON encoders.
std::string printable(std::string_view text);

/// `text` as a double-quoted string that is valid in TOML and JSON alike, and safe for terminals.
std::string in_quotes(std::string_view text);

/// `text` as one literal word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace policyc
