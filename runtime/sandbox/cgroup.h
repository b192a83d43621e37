// A control group of the command's own, in version 1 or 2 of the kernel's interface. No existing group is changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_view.h"

namespace policyc {

/// Where a group with some controller can be made.
struct CgroupSite {
  std::string mount;
  std::string own;     ///< The folder of this process's group.
  std::string parent;  ///< `own`, or its parent: version 2 gives no controllers to the children of a group in use.
  bool is_unified = false;
};

/// Nothing if no mounted hierarchy offers `controller` there. Says nothing about permission.
std::optional<CgroupSite> find_cgroup_site(const FileView& files, std::string_view controller);

class Cgroup {
 public:
  /// Makes the group, and clears away those of runs that were killed. Throws.
  explicit Cgroup(const CgroupSite& site);
  /// Removes it. Its processes must have ended.
  ~Cgroup();
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;

  const CgroupSite& site() const { return site_; }

  /// Call this first. A group made beside the caller's must not free the command from the caller's own limits.
  void inherit_limits() const;
  /// These never raise an inherited limit. Swap counts as memory. They throw.
  void limit_memory(uint64_t bytes) const;
  void limit_processes(uint64_t count) const;

  bool ran_out_of_memory() const;
  bool refused_a_process() const;

  /// The file to which a process writes "0" to join.
  std::string members_file() const { return file("cgroup.procs"); }

 private:
  std::string file(std::string_view name) const;
  void lower_to(std::string_view name, uint64_t value) const;
  bool has_counted(std::string_view name, std::string_view event) const;

  CgroupSite site_;
  std::string folder_;
};

}  // namespace policyc
