#include "hooks/harness/unicode_spaces.h"

#include <algorithm>
#include <span>

namespace policyc {
namespace {

using SpaceList = std::span<const std::string_view>;

/// The first is a space only to Rust, and the last only to JavaScript.
constexpr std::string_view kUnicodeSpaces[] = {"\u0085", " ",      "\t",     "\n",     "\r",     "\v",     "\f",
                                               "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004",
                                               "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a", "\u2028",
                                               "\u2029", "\u202f", "\u205f", "\u3000", "\ufeff"};
constexpr SpaceList kRustSpaces = SpaceList(kUnicodeSpaces).first(std::size(kUnicodeSpaces) - 1);
constexpr SpaceList kJavaScriptSpaces = SpaceList(kUnicodeSpaces).subspan(1);

std::string_view without_leading(SpaceList spaces, std::string_view text) {
  for (;;) {
    const auto space = std::ranges::find_if(spaces, [&](auto one) { return text.starts_with(one); });
    if (space == spaces.end()) return text;
    text.remove_prefix(space->size());
  }
}

std::string_view without_trailing(SpaceList spaces, std::string_view text) {
  for (;;) {
    const auto space = std::ranges::find_if(spaces, [&](auto one) { return text.ends_with(one); });
    if (space == spaces.end()) return text;
    text.remove_suffix(space->size());
  }
}

}  // namespace

std::string_view without_leading_spaces(std::string_view text) { return without_leading(kRustSpaces, text); }

std::string_view without_trailing_spaces(std::string_view text) { return without_trailing(kRustSpaces, text); }

std::string_view trimmed_as_javascript(std::string_view text) {
  return without_leading(kJavaScriptSpaces, without_trailing(kJavaScriptSpaces, text));
}

}  // namespace policyc
