#include "compiler/sources/path_spelling.h"

#include <uninorm.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

/// What is hard to see at `at`; empty if nothing is.
std::string_view unseen_character(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with(' ') && (at == 0 || rest.size() == 1)) return "a space at its start or end";
  if (static_cast<unsigned char>(rest.front()) < ' ') return "a control character";
  if (rest.starts_with("\u00A0")) return "a no-break space";
  if (rest.starts_with("\u200B") || rest.starts_with("\uFEFF")) return "a zero-width space";
  return {};
}

}  // namespace

std::optional<std::string> written_path_problem(std::string_view text) {
  if (auto problem = path_rule_problem(text)) return problem;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (const std::string_view what = unseen_character(text, at); !what.empty()) {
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
