// The hosts that a person has approved for a workspace with `policyc allow`.
#pragma once

#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

struct ApprovedHosts {
  std::vector<std::string> hosts;  ///< Oldest first. Empty if there is an error.
  int error = 0;                   ///< Why the record could not be used. EBADMSG if it is damaged.

  bool operator==(const ApprovedHosts&) const = default;
};

/// One file a workspace, which is replaced whole, so readers need no lock.
class Approvals {
 public:
  static constexpr size_t kMaxHosts = 256;

  Approvals(const std::string& state_folder, const std::string& workspace);

  ApprovedHosts read() const;
  /// Waits for other writers, and keeps them out until the result is closed.
  [[nodiscard]] UniqueFd lock() const;
  /// Needs the lock.
  void write(const std::vector<std::string>& hosts) const;

  /// For a record with an error. Safe to print.
  std::string complaint(const ApprovedHosts& record) const;

 private:
  std::string content_for(const std::vector<std::string>& hosts) const;

  std::string path_;
  std::string heading_;
};

}  // namespace policyc
