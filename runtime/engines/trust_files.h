// The files by which a command's TLS clients trust the run's authority, beside all that they trusted before. They lie
// next to the workspace's temporary folder, where no command can write, and go with the run.
#pragma once

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/unique_fd.h"
#include "compiler/policy/places.h"

namespace policyc {

class TrustFiles {
 public:
  /// Makes an empty folder, and removes those of runs that were killed. Throws.
  explicit TrustFiles(const Places& places);
  ~TrustFiles();
  TrustFiles(const TrustFiles&) = delete;
  TrustFiles& operator=(const TrustFiles&) = delete;

  const std::string& path() const { return path_; }
  /// Writes the files. `before` is policyc's own environment. Throws.
  void write(const std::string& authority_pem, const Environment& before) const;
  /// Sets the variables that clients look at.
  void announce(Environment& environment) const;

 private:
  std::string path_;
  UniqueFd folder_;  ///< Locked while the run lasts.
};

/// Removes the folders in `holder` that no run uses any more, and returns their paths.
std::vector<std::string> sweep_trust_folders(const std::string& holder);

/// `size` random letters and digits. Throws.
std::string random_word(size_t size);

}  // namespace policyc
