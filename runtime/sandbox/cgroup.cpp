#include "runtime/sandbox/cgroup.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::string_view kCgroupPrefix = "policyc-run-";

/// Empty if the file cannot be read.
std::string cgroup_text(const FileView& files, const std::string& path) {
  const Result<std::string> text = files.read(path, size_t{16} << 20);
  return text ? std::string(trim(*text)) : "";
}

bool lists_controller(std::string_view list, char separator, std::string_view controller) {
  return std::ranges::count(split(list, separator), controller) > 0;
}

struct Membership {
  std::string path;
  bool is_unified;
};

/// The lines read "id:controllers:path". A controller belongs to version 2 unless a line names it.
std::optional<Membership> find_membership(std::string_view table, std::string_view controller) {
  std::optional<Membership> unified;
  for (std::string_view line : split(table, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    const std::string path(line.substr(line.find(':') + 1));
    if (lists_controller(controllers, ',', controller)) return Membership{path, false};
    if (controllers.empty()) unified = {path, true};
  }
  return unified;
}

void clear_stale_cgroups(const std::string& parent) {
  const Result<std::vector<FolderEntry>> entries = disk().list(parent);
  if (!entries) return;
  for (const FolderEntry& entry : *entries) {
    if (!entry.name.starts_with(kCgroupPrefix)) continue;
    const auto owner = static_cast<pid_t>(std::strtol(entry.name.c_str() + kCgroupPrefix.size(), nullptr, 10));
    // The kernel refuses to remove a group that has a process in it.
    if (owner > 0 && kill(owner, 0) < 0 && errno == ESRCH) rmdir(join_path(parent, entry.name).c_str());
  }
}

}  // namespace

std::optional<CgroupSite> find_cgroup_site(const FileView& files, std::string_view controller) {
  const std::optional<Membership> member = find_membership(cgroup_text(files, "/proc/self/cgroup"), controller);
  // A path with ".." lies outside this process's cgroup namespace.
  if (!member || !member->path.starts_with('/') || clean_path(member->path) != member->path) return std::nullopt;

  const std::string mounts = cgroup_text(files, "/proc/self/mountinfo");
  for (const std::string_view line : split(mounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10 || fields[fields.size() - 3] != (member->is_unified ? "cgroup2" : "cgroup")) continue;
    const std::string_view root = fields[3];
    if (!is_within(member->path, root)) continue;
    const std::string mount(fields[4]);
    const std::string own = clean_path(cat(mount, '/', relative_to(member->path, root)));
    if (!member->is_unified) {
      if (lists_controller(fields.back(), ',', controller)) return CgroupSite{mount, own, own, false};
      continue;
    }
    for (const std::string& parent : {own, std::string(parent_of(own))}) {
      const std::string offered = cgroup_text(files, join_path(parent, "cgroup.subtree_control"));
      if (is_within(parent, mount) && lists_controller(offered, ' ', controller)) {
        return CgroupSite{mount, own, parent, true};
      }
    }
  }
  return std::nullopt;
}

Cgroup::Cgroup(const CgroupSite& site)
    : site_(site), folder_(cat(site.parent, '/', kCgroupPrefix, getpid(), "-XXXXXX")) {
  clear_stale_cgroups(site.parent);
  if (mkdtemp(folder_.data()) == nullptr) fail_to(cat("make a cgroup in ", site.parent));
  chmod(folder_.c_str(), 0755);  // Runtimes such as the JVM size their heaps by what they read here.
}

Cgroup::~Cgroup() {
  // A process leaves its group a moment after it has been reaped.
  const timespec millisecond{0, 1'000'000};
  for (int tries = 0; tries < 200 && rmdir(folder_.c_str()) < 0 && errno == EBUSY; ++tries) {
    nanosleep(&millisecond, nullptr);
  }
}

void Cgroup::inherit_limits() const {
  if (site_.parent == site_.own) return;
  for (const char* name : {"memory.max", "memory.high", "memory.swap.max", "pids.max", "cpu.max", "cpuset.cpus"}) {
    const std::string value = cgroup_text(disk(), join_path(site_.own, name));
    if (!value.empty() && !value.starts_with("max")) write_setting(file(name), value);
  }
}

void Cgroup::limit_memory(uint64_t bytes) const {
  const auto offers = [&](std::string_view name) { return access(file(name).c_str(), F_OK) == 0; };
  if (site_.is_unified) {
    lower_to("memory.max", bytes);
    if (offers("memory.swap.max")) lower_to("memory.swap.max", 0);
    return;
  }
  lower_to("memory.limit_in_bytes", bytes);
  if (offers("memory.memsw.limit_in_bytes")) {
    lower_to("memory.memsw.limit_in_bytes", bytes);
  } else {
    write_setting(file("memory.swappiness"), "0");
  }
  write_setting(file("memory.oom_control"), "0");  // A parent's 1 is inherited, and would freeze the command.
}

void Cgroup::limit_processes(uint64_t count) const { lower_to("pids.max", count); }

bool Cgroup::ran_out_of_memory() const {
  return site_.is_unified ? has_counted("memory.events", "oom") : has_counted("memory.oom_control", "oom_kill");
}

bool Cgroup::refused_a_process() const { return has_counted("pids.events", "max"); }

std::string Cgroup::file(std::string_view name) const { return join_path(folder_, name); }

void Cgroup::lower_to(std::string_view name, uint64_t value) const {
  const std::string now = cgroup_text(disk(), file(name));
  const bool is_unlimited = now.empty() || now == "max";
  if (is_unlimited || std::strtoull(now.c_str(), nullptr, 10) > value) write_setting(file(name), cat(value));
}

bool Cgroup::has_counted(std::string_view name, std::string_view event) const {
  const std::string counters = cgroup_text(disk(), file(name));
  return std::ranges::any_of(split(counters, '\n'), [&](std::string_view line) {
    return line.starts_with(cat(event, ' ')) && !line.ends_with(" 0");
  });
}

}  // namespace policyc
