#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.h"

#include <iostream>
#include <vector>

namespace policyc::test {
namespace {

std::vector<std::string>& skip_reasons() {
  static std::vector<std::string> reasons;
  return reasons;
}

}  // namespace

void report_skip(std::string_view reason) { skip_reasons().emplace_back(reason); }

}  // namespace policyc::test

int main(int argc, char** argv) {
  const int failures = Catch::Session().run(argc, argv);
  if (failures != 0) return failures;  // CTest would let the mark of a skip hide a failure.
  for (const std::string& reason : policyc::test::skip_reasons()) std::cout << "SKIPPED HERE: " << reason << '\n';
  return 0;
}
