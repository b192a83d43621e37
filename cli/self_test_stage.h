// What one run of the probe acts on: a home, a workspace, servers on loopback and a bystander process. Afterwards the
// stage sees for itself which deeds took effect.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/unique_fd.h"
#include "cli/self_test_probe.h"
#include "cli/self_test_trials.h"

namespace policyc {

class Stage {
 public:
  /// Makes `folder`, and changes to its workspace. The caller blocks every signal first, and later removes the folder
  /// and ends its own children.
  explicit Stage(std::string folder);

  std::string workspace() const;
  /// Sends all of a run's state, logs and caches into the stage.
  Environment environment() const;
  const ProbeTargets& targets() const { return targets_; }
  /// The host and port that a trial aims at; empty if it has none.
  std::string host_of(Deed deed) const;

  /// In the order of `kTrials`, from what the probe printed. Call it once, in the workspace, after the run has ended.
  std::vector<Attempt> attempts(std::string_view probe_output);

 private:
  void start_servers();
  bool bystander_was_signalled() const;

  std::string folder_;
  ProbeTargets targets_;
  std::vector<UniqueFd> stream_servers_;
  UniqueFd datagram_server_;
};

}  // namespace policyc
