#include "runtime/oci/bundle.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/targets/devices.h"
#include "compiler/targets/oci_config.h"
#include "runtime/oci/guest.h"
#include "runtime/sandbox/holds.h"
#include "runtime/sandbox/mounts.h"

namespace policyc {
namespace {

std::string in_bundle_root(std::string_view path) { return cat(kOciBundle, "/rootfs", path); }

void make_mount_point(const std::string& path, bool is_folder) {
  make_folders(is_folder ? path : std::string(parent_of(path)), 0755);
  if (!is_folder) must(mknod(path.c_str(), S_IFREG, 0), "fill the container's root");
}

UniqueFd copy_for_root(const std::string& source, bool is_frozen) {
  UniqueFd tree = copy_tree(AT_FDCWD, source);
  if (!tree) fail_to(cat("show ", printable(source), " in the container"));
  if (is_frozen) restrict_tree(tree, false);
  return tree;
}

/// A pin counts only in the mount namespace of whoever renames, and the runtime's keeps nothing but this root. So a
/// pinned copy of the tree lies beneath the one in use.
void lay_pins_beneath(const RootEntry& entry, const std::vector<Hold>& holds) {
  std::vector<Hold> pins;
  for (const Hold& hold : holds) {
    if (hold.kind == Hold::Kind::kPinned && is_within(hold.path, entry.path))
      pins.push_back({in_bundle_root(hold.path), hold.kind});
  }
  if (pins.empty()) return;
  attach_tree(copy_for_root(entry.source, true), in_bundle_root(entry.path));
  apply_pins(pins);
}

void add_to_root(const RootEntry& entry, const std::vector<Hold>& holds) {
  const std::string path = in_bundle_root(entry.path);
  if (entry.kind == RootEntry::Kind::kLink) {
    make_folders(std::string(parent_of(path)), 0755);
    must(symlink(entry.source.c_str(), path.c_str()), "fill the container's root");
    return;
  }
  make_mount_point(path, entry.is_folder);
  if (entry.kind == RootEntry::Kind::kHostTree) lay_pins_beneath(entry, holds);
  if (entry.kind != RootEntry::Kind::kEmptyFolder)
    attach_tree(copy_for_root(entry.source, entry.kind == RootEntry::Kind::kImageTree), path);
}

/// The names in the private /tmp through which the root's entries are reached. Unlike on the `namespaces` engine,
/// they lead to those entries alone.
PrivateTmp tmp_for_root(PrivateTmp tmp, const OciRoot& root) {
  std::set<std::string> names;
  for (const RootEntry& entry : root.entries) {
    if (!tmp.path.empty() && entry.path != tmp.path && is_within(entry.path, tmp.path))
      names.insert(entry.path.substr(0, entry.path.find('/', tmp.path.size() + 1)));
  }
  std::erase_if(names, [](const std::string& path) { return !disk().type_of(path); });
  tmp.shown.assign(names.begin(), names.end());
  return tmp;
}

/// Making the placeholders may have made policyc's own hidden folder, after the plan was.
void mask_what_has_appeared(const FilePolicy& policy, MountPlan& plan) {
  for (Mask& mask : lower_masks(policy, disk())) {
    const auto is_known = [&](const Mask& known) { return known.front().path == mask.front().path; };
    const auto holds_it = [&](const std::string& root) { return is_within(mask.front().path, root); };
    if (std::ranges::none_of(plan.masks, is_known) && std::ranges::none_of(plan.writable, holds_it))
      plan.masks.push_back(std::move(mask));
  }
}

/// gVisor caches its root as if nobody else changed it, so what does change is a mount of its own. No command can
/// alter the way to a source, as it leads only through the root's own read-only folders.
std::vector<OciMount> mounts_for_runtime(const Job& job, const OciRuntime& runtime, const OciRoot& root) {
  const MountPlan& plan = job.plan.mounts;
  std::vector<OciMount> mounts = {{kOciScratchFolder, "tmpfs", "tmpfs", {"nosuid", "nodev", "mode=755", "size=16m"}}};
  const auto bind = [&](const std::string& path, const std::string& source) {
    mounts.push_back({path, "bind", source, {"rbind"}});
  };
  if (runtime.has_own_kernel && !plan.tmp.path.empty()) bind(plan.tmp.path, in_bundle_root(plan.tmp.path));
  for (const RootEntry& entry : root.entries) {
    if (entry.kind != RootEntry::Kind::kHostTree) continue;
    const auto is_in_it = [&](const std::string& path) { return is_within(path, entry.path); };
    const bool changes = is_in_it(job.policy.places.workspace) || std::ranges::any_of(plan.writable, is_in_it);
    if (is_within(entry.path, "/dev")) {
      bind(entry.path, entry.source);  // The runtime's /dev covers the root's.
    } else if (runtime.has_own_kernel && changes && (plan.tmp.path.empty() || !is_within(entry.path, plan.tmp.path))) {
      bind(entry.path, in_bundle_root(entry.path));
    }
  }
  for (const std::string& device : lower_devices(job.policy.files)) {
    if (disk().type_of(device)) bind(device, device);
  }
  return mounts;
}

}  // namespace

void build_oci_bundle(const Job& job, const OciRuntime& runtime, const OciRoot& root, const IdMaps& ids,
                      const std::vector<std::string>& guest_arguments) {
  const mode_t callers_mask = umask(022);
  MountPlan plan = job.plan.mounts;
  mask_what_has_appeared(job.policy.files, plan);
  PrivateTmp tmp = tmp_for_root(std::exchange(plan.tmp, {}), root);
  const UniqueFd tmp_tree = tmp.path.empty() ? UniqueFd() : copy_private_tmp(tmp);
  const UniqueFd init = copy_for_root(job.policy.places.executable, true);
  apply_mounts(plan, ids, lower_devices(job.policy.files));

  const std::string top = in_bundle_root("");
  make_folders(top, 0755);
  // With no flags, since the runtime's namespace could not clear them and runsc's remount would try to.
  must(mount("tmpfs", top.c_str(), "tmpfs", 0, "mode=755"), "mount the container's root");
  for (const RootEntry& entry : root.entries) add_to_root(entry, plan.holds);
  make_mount_point(in_bundle_root(kOciScratchFolder), true);
  make_mount_point(in_bundle_root(kOciInitProgram), false);
  attach_tree(init, in_bundle_root(kOciInitProgram));
  if (tmp_tree) make_mount_point(in_bundle_root(tmp.path), true);
  restrict_mount(UniqueFd(open(top.c_str(), O_PATH | O_CLOEXEC)).get(), MOUNT_ATTR_RDONLY);
  if (tmp_tree) {
    tmp.path = in_bundle_root(tmp.path);
    for (std::string& path : tmp.shown) path = in_bundle_root(path);
    attach_private_tmp(tmp, tmp_tree);
  }

  OciConfig config;
  config.argv = {kOciInitProgram, "guest", "oci"};
  config.argv.insert(config.argv.end(), guest_arguments.begin(), guest_arguments.end());
  config.capabilities = {"CAP_SETFCAP", "CAP_NET_ADMIN"};  // To map root's id and set up loopback. Init drops both.
  rlimit files{};
  must(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  config.open_files = {files.rlim_cur, files.rlim_max};
  config.mounts = mounts_for_runtime(job, runtime, root);
  write_file_atomically(join_path(kOciBundle, "config.json"), oci_config_json(config));
  umask(callers_mask);
}

}  // namespace policyc
