#include "compiler/sources/path_spelling.h"

#include <uninorm.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {

std::optional<std::string> written_path_problem(std::string_view text) {
  if (auto problem = path_rule_problem(text)) return problem;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (const std::string_view what = unseen_character(text.substr(at), at == 0); !what.empty()) {
      return cat("the path has ", what, "; retype it, or put a backslash before the character if the name has it");
    }
  }
  return std::nullopt;
}

std::vector<std::string> unicode_spellings(const std::string& text) {
  std::vector<std::string> spellings = {text};
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return spellings;
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  std::vector<uint8_t> buffer(bytes.size() * 3);  // Unicode promises that neither form grows more than this.
  for (const uninorm_t form : {UNINORM_NFC, UNINORM_NFD}) {
    size_t length = buffer.size();
    const uint8_t* result = u8_normalize(form, bytes.data(), bytes.size(), buffer.data(), &length);
    if (result == nullptr) continue;
    std::string spelling(result, result + length);
    if (std::ranges::count(spellings, spelling) == 0) spellings.push_back(std::move(spelling));
  }
  return spellings;
}

}  // namespace policyc
