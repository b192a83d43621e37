// Many runs at once in one workspace, with SIGKILL sent to policyc's own processes at random moments.
#pragma once

#include <string>

#include "tests/support/snapshot.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {

/// A trusted git project with an approved host, in which `restless` has run once in each of its ways.
class StormWorld : public World {
 public:
  StormWorld(uid_t user, std::string engine);

  /// `policyc run` of `restless`. The number picks what else it does.
  Launch restless_run(unsigned number) const;
  const std::string& engine() const { return engine_; }

  /// For when every run has ended. Checks that the workspace is as it was, that after one more run no file is left
  /// anywhere, and that the trust, the approval and the log still read.
  void check_recovery() const;

 private:
  Snapshot workspace() const;
  Snapshot own_files() const;

  std::string engine_;
  TestServer server_;
  Snapshot workspace_;
  Snapshot own_files_;
};

/// Checks every run's outcome, that no process is left, and the recovery. Returns the number of kills of each kind.
std::string check_storm(const StormWorld& world, unsigned runs, unsigned at_once);

}  // namespace policyc::test
