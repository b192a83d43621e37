// Chooses what a container's root holds. Unlike the other engines' it starts empty, so that one workload finds nothing
// of another's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// In every root, for policyc's own use.
inline constexpr std::string_view kOciOwnFolder = "/.policyc";

struct RootEntry {
  enum class Kind : uint8_t {
    kEmptyFolder,
    kLink,
    kHostTree,   ///< The host's file or folder of the same path, with the plan's mounts in it.
    kImageTree,  ///< Taken from another path, and read-only whatever the plan says.
  };
  std::string path;
  Kind kind = Kind::kEmptyFolder;
  std::string source;  ///< On the host; for a link, its text.
  bool is_folder = true;
};

struct OciRoot {
  std::vector<RootEntry> entries;  ///< Parents first. Only an empty folder has others beneath it.

  /// Whether the host's `path` is in sight at that path.
  bool shows(std::string_view path) const;
};

/// The workspace, what is writable and what `allow_read` names, set into `rootfs` or, if that is empty, among the
/// host's system folders and those on PATH. `links` take the place of what is at their paths. Throws, naming the rule,
/// if one would need the host's whole root.
OciRoot lower_oci_root(const Policy& policy, const MountPlan& mounts, const std::string& rootfs, const FileView& files,
                       const std::vector<RootEntry>& links = {});

}  // namespace policyc
