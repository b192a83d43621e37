// Checks that tests with real build tools share.
#pragma once

#include "tests/support/catch.h"
#include "tests/support/file_calls.h"

namespace policyc::test {

/// The command succeeded, and policyc had nothing to say. Returns its standard output.
inline std::string quiet_output(const Outcome& outcome) {
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, !has("policyc:"));
  return outcome.out;
}

inline std::string exact_state(const World& world, std::string_view folder) {
  return describe_tree(world.path(folder), TreeDetail::kExact);
}

}  // namespace policyc::test
