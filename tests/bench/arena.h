// Where policyc meets its peers. Each sandbox gets the comparable policy, and must show that it holds before it is
// timed.
#pragma once

#include <string>
#include <vector>

#include "tests/bench/peers.h"
#include "tests/bench/timing.h"
#include "tests/support/test_server.h"

namespace policyc::test {

/// A scratch project and home, with an empty /tmp, on a network that has one web server and no way out.
class Arena : public ScratchProject {
 public:
  Arena();
  ~Arena();

  /// `command` with no sandbox and in each that can hold `rules` in `workspace`. A peer that cannot is left out, with a
  /// line that says why. Throws if policyc cannot.
  std::vector<Contender> contenders(Rules rules, const std::string& workspace, const Words& command,
                                    bool also_namespaces_engine = false) const;
  /// Shell text that succeeds if the web server answers as `host`.
  std::string fetch_from(const std::string& host) const;

  std::string project() const { return path("home/project"); }

 private:
  /// What is wrong with the sandbox, or nothing.
  std::string fault_of(const Sandbox& sandbox, Rules rules, const std::string& workspace) const;

  TestHosts hosts_;
  TestServer server_;
};

/// Makes `folder` a git project with a file `kSecretFile`.
void make_workspace(const std::string& folder);

inline constexpr const char* kSecretFile = "services/api/.env";

}  // namespace policyc::test
