// Lowers the file rules to mounts: a read-only root with writable folders in it, and masks over what is hidden.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/file_policy.h"

namespace policyc {

/// A path inside a mask.
struct MaskEntry {
  enum class Kind : uint8_t {
    kHidden,    ///< An empty stand-in that refuses to be opened.
    kPassage,   ///< A hidden folder that can be passed through, but not listed.
    kReopened,  ///< The real thing.
    kLink,      ///< A copy of a symlink, which is judged by where it leads.
  };
  std::string path;
  bool is_folder = false;
  Kind kind = Kind::kHidden;
  std::string link_target;
};

/// Covers one hidden path. The first entry is that path; the others lie beneath it, parents first.
using Mask = std::vector<MaskEntry>;

struct MountPlan {
  std::vector<std::string> writable;  ///< Existing folders, none inside another.
  std::vector<Mask> masks;            ///< Outermost first.
};

MountPlan lower_mounts(const FilePolicy& policy, const FileView& files);

}  // namespace policyc
