// Catch2 2 or 3, whichever the distribution has.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string_view>

namespace policyc::test {

void report_skip(std::string_view reason);

/// Matches a string that holds `text`.
inline auto has(const std::string& text) {
#if __has_include(<catch2/catch_all.hpp>)
  return Catch::Matchers::ContainsSubstring(text);
#else
  return Catch::Matchers::Contains(text);
#endif
}

}  // namespace policyc::test

/// Leaves the test, and has CTest count it as skipped.
#define SKIP_UNLESS(condition, reason) \
  if (!(condition)) return policyc::test::report_skip(reason)
