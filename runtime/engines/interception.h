// What a run with request rules or credentials adds: an authority that the command trusts, and placeholders for the
// secrets. It is made before the supervisor is forked, and each side then does its own half.
#pragma once

#include <optional>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/policy/policy.h"
#include "runtime/engines/trust_files.h"
#include "runtime/proxy/authority.h"
#include "runtime/proxy/secrets.h"

namespace policyc {

class Interception {
 public:
  /// Reads the credentials from policyc's environment, and names those that are missing. Throws at one that no header
  /// can hold.
  explicit Interception(const Policy& policy);

  /// For the launcher, after the fork, so that the key is never in the supervisor's memory.
  void start_outside();
  Authority& authority() { return authority_.value(); }
  const Secrets& secrets() const { return secrets_; }

  /// For the supervisor, before it starts the command. Adds the trust files and placeholders to the command's
  /// environment, wipes the values from it and from this process, and waits until the files are there.
  void start_inside(Environment& environment);

  /// Both halves, for a command that shares no memory or files with the host. Returns the names and contents of the
  /// trust files, which `environment` then expects in `folder`.
  Environment start_for_guest(Environment& environment, const std::string& folder);

 private:
  void disguise(Environment& environment) const;

  const Policy& policy_;
  std::vector<Secret> found_;
  TrustFiles trust_;
  std::pair<UniqueFd, UniqueFd> ready_;  ///< A pipe, for one byte.
  std::optional<Authority> authority_;
  Secrets secrets_;
};

}  // namespace policyc
