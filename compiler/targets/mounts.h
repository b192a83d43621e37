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

/// A mount inside a writable folder, which holds a rule where no supervisor does.
struct Hold {
  enum class Kind : uint8_t {
    kPinned,    ///< Cannot be removed or renamed. A mount of the path on itself does that.
    kWritable,  ///< Writable again, inside what is read-only.
    kReadOnly,
  };
  /// The placeholder to make if the path is absent.
  enum class Filler : uint8_t { kMarkedFolder, kEmptyFolder, kFile };

  std::string path;  ///< If it is a link, the link itself is held.
  Kind kind = Kind::kReadOnly;
  Filler filler = Filler::kMarkedFolder;
};

struct PrivateTmp {
  std::string path;                ///< Empty if /tmp is the host's.
  std::string source;              ///< The workspace's own folder that is mounted there.
  std::vector<std::string> shown;  ///< The host's entries that stay in sight, read-only.
};

struct MountPlan {
  std::vector<std::string> writable;  ///< Existing folders, none inside another.
  std::vector<Mask> masks;            ///< Outermost first.

  // Only where mounts alone hold the rules. `writable` may then also list files.
  std::vector<Hold> holds = {};               ///< Sorted by path.
  std::vector<std::string> git_folders = {};  ///< To be searched for new links after the run.
  PrivateTmp tmp = {};
};

std::vector<Mask> lower_masks(const FilePolicy& policy, const FileView& files);

MountPlan lower_mounts(const FilePolicy& policy, const FileView& files);

}  // namespace policyc
