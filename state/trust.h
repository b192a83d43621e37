// Remembers which policy files the user has trusted in each workspace.
#pragma once

#include <cstdint>
#include <string>

namespace policyc {

enum class Trust : uint8_t {
  kNever,
  kTrusted,
  kChanged,     ///< Other content was trusted.
  kUnreadable,  ///< The record is damaged, or of another version.
};

/// Each workspace has a file of its own that is replaced whole, so writers need no lock and never lose each other's
/// work.
class TrustRecord {
 public:
  TrustRecord(const std::string& state_folder, const std::string& workspace);

  Trust check(const std::string& digest) const;
  void grant(const std::string& digest) const;
  /// False if there was nothing to revoke.
  bool revoke() const;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::string heading_;
};

}  // namespace policyc
