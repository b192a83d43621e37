// Remembers what the user trusted in each of a workspace's agent settings files.
#pragma once

#include <string>
#include <vector>

namespace policyc {

/// Each settings file has a record of its own, so a change to one never lapses the trust in another.
class TrustedSettings {
 public:
  TrustedSettings(const std::string& state_folder, const std::string& workspace);

  /// What `grant` was given. Empty if there is no record, or it is damaged or of another version.
  std::vector<std::string> lines(const std::string& file) const;
  void grant(const std::string& file, const std::vector<std::string>& lines) const;
  /// Forgets every file. False if there was nothing to forget.
  bool revoke() const;

 private:
  std::string record_of(const std::string& file) const;

  std::string folder_;
};

}  // namespace policyc
