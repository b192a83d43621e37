// Finds the paths that no policy makes writable.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/path_rule.h"
#include "compiler/policy/places.h"

namespace policyc {

/// `writable_roots` are the workspace and the bases of the `allow_write` rules, clean and free of symlinks; they need
/// not exist or be folders. `policy_files` are as in `Settings::files`. Each rule is a `kProtect` or a `kFolderOnly`.
PathRules find_protected_paths(const Places& places, const std::vector<std::string>& writable_roots,
                               const std::vector<std::string>& policy_files, const FileView& files);

/// Tells the places where the next run would find nested settings.
class NestedSettings {
 public:
  explicit NestedSettings(const Places& places);
  bool would_be_protected(std::string_view path) const;

 private:
  std::string workspace_;
  std::vector<std::string> names_;
  std::vector<std::string> generated_;
};

}  // namespace policyc
