#include "tests/fuzz/fuzz.h"

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace policyc::fuzz {

void require(bool holds, const char* property) {
  if (holds) return;
  tell(cat("this does not hold: ", property));
  std::abort();
}

void require_printable(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const std::string safe = printable(line);
    if (safe != line) require(false, cat("this text is safe to print: ", safe).c_str());
  }
}

size_t take_choice(std::string_view& input, size_t count) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input.front() - '0');
  input.remove_prefix(1);
  return byte % count;
}

std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

}  // namespace policyc::fuzz
