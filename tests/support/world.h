// Where an end-to-end test happens: a scratch home, workspace and temporary folder that belong to one user, on a
// network that has only its own loopback.
#pragma once

#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace policyc::test {

/// The users to test as: an ordinary one, and root too when the tests run as root.
std::vector<uid_t> test_users();
uid_t ordinary_user();

/// Moves this process into a new network namespace with loopback up. Only the first call does anything.
void enter_private_network();

/// Holds the folders `home`, `ws` (the workspace), `tmp` and `outside`, and `bin/policyc`, which is on the PATH.
class World : public Scratch {
 public:
  explicit World(uid_t user = ordinary_user());

  /// As `Scratch::write`, but the file and its new folders belong to the user.
  std::string write(std::string_view relative, std::string_view content) const;

  /// How to start `argv` in the workspace, as the user, with `environment`.
  Launch launch(std::vector<std::string> argv) const;
  Outcome policyc(std::vector<std::string> arguments, const std::string& input = {}) const;
  /// Runs a bash script with no sandbox.
  Outcome outside(const std::string& script) const;
  /// The same, with an empty /tmp of its own, for a script that would otherwise touch the machine's.
  Outcome with_own_tmp(const std::string& script) const;
  /// Runs a bash script under `policyc run`.
  Outcome inside(const std::string& script, std::vector<std::string> flags = {}) const;
  /// Runs a bash script with no sandbox, and throws unless each of its commands succeeds.
  void prepare(const std::string& script) const;

  Environment environment;

 private:
  uid_t user_;
};

}  // namespace policyc::test
