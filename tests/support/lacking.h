// Takes a kernel feature away from the programs that tests start, as some hosts do.
#pragma once

#include "tests/support/container.h"

namespace policyc::test {

/// Whether POLICYC_TEST_WITHOUT is "userns", or "container", which also takes away pidfd_getfd, process_vm_readv and
/// every unshare, as Docker 20.10 does.
bool lacks_user_namespaces();
/// Whether it is "listener": an outer filter then holds the one seccomp listener, as WSL2 does.
bool lacks_listener();

/// Makes this process hold that listener, so that nothing it starts can have one. False on failure.
bool take_listener();

/// For a process that is about to exec. False on failure.
bool take_features_away();

}  // namespace policyc::test

/// For a test of what the `supervisor` engine does not do. docs/engines.md lists the differences.
#define NEEDS_FULL_ENGINE(difference) \
  SKIP_UNLESS(!policyc::test::lacks_user_namespaces(), "without user namespaces, " difference)
#define NEEDS_MOUNTS() NEEDS_FULL_ENGINE("there are no mounts")
/// Likewise for the `namespaces` engine.
#define NEEDS_LISTENER(difference) SKIP_UNLESS(!policyc::test::lacks_listener(), "without the listener, " difference)
/// For a test that names the engine itself.
#define NEEDS_NAMED_ENGINE(engine) \
  SKIP_UNLESS(!policyc::test::in_test_container() || (engine) == "supervisor", "the container has no user namespaces")
