// A subcommand's answer, on standard output.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/text.h"

namespace policyc {

inline void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_to("write to standard output");
}

enum class Colour { kBold = 1, kRed = 31, kGreen = 32, kYellow = 33 };

/// `text` for `print`: in colour only on a terminal, and never with NO_COLOR or TERM=dumb.
inline std::string coloured(Colour colour, std::string_view text) {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool is_wanted = (refusal == nullptr || *refusal == '\0') && terminal != nullptr && *terminal != '\0' &&
                         std::string_view(terminal) != "dumb" && isatty(STDOUT_FILENO) == 1;
  return is_wanted ? cat("\033[", static_cast<int>(colour), 'm', text, "\033[0m") : std::string(text);
}

}  // namespace policyc
