// Takes a kernel feature away from the programs that tests start, as some hosts do.
#pragma once

namespace policyc::test {

/// Whether POLICYC_TEST_WITHOUT is "userns", or "container", which also takes away pidfd_getfd as Docker does.
bool lacks_user_namespaces();

/// For a process that is about to exec. False on failure.
bool take_features_away();

}  // namespace policyc::test

/// For a test of what only the `full` engine does. docs/engines.md lists the differences.
#define NEEDS_FULL_ENGINE(difference) \
  SKIP_UNLESS(!policyc::test::lacks_user_namespaces(), "without user namespaces, " difference)
