// Gives a test user an entry in /etc/passwd, which ssh and D-Bus insist on, within the test's own mount namespace.
#pragma once

#include <sys/mount.h>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/container.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {

class TestAccount {
 public:
  /// `hosts` has made the mount namespace.
  TestAccount(const World& world, const TestHosts& /*hosts*/) {
    const uid_t user = ordinary_user();
    const std::string entry = cat("tester:*:", user, ':', user, "::", world.path("home"), ":/bin/sh\n");
    if (in_test_container()) {
      write_container_etc("passwd", entry);
      return;
    }
    const std::string table = world.write("passwd", entry);
    must(mount(table.c_str(), "/etc/passwd", nullptr, MS_BIND, nullptr), "mount the test's passwd");
  }
  ~TestAccount() { umount2("/etc/passwd", MNT_DETACH); }
  TestAccount(const TestAccount&) = delete;
  TestAccount& operator=(const TestAccount&) = delete;
};

}  // namespace policyc::test
