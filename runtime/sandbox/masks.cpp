#include "runtime/sandbox/masks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/mounts.h"

namespace policyc {
namespace {

constexpr const char* kResolverFile = "resolv.conf";

/// A hidden file keeps its size, time and executable bit, so that git does not take it for changed.
void make_file_stand_in(int workshop, const std::string& name, const std::string& real_path) {
  const UniqueFd file(must(openat(workshop, name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0), "make a mask"));
  struct stat real {};
  if (lstat(real_path.c_str(), &real) < 0) return;
  const std::array<timespec, 2> times = {real.st_atim, real.st_mtim};
  if (ftruncate(file.get(), real.st_size) == 0) futimens(file.get(), times.data());
  fchmod(file.get(), real.st_mode & S_IXUSR);
}

void make_stand_ins(int workshop, const std::string& top, const Mask& mask, std::optional<uid_t> owner) {
  for (const MaskEntry& entry : mask) {
    const std::string name = top + entry.path.substr(mask.front().path.size());
    if (entry.kind == MaskEntry::Kind::kLink) {
      must(symlinkat(entry.link_target.c_str(), workshop, name.c_str()), "make a mask");
    } else if (entry.is_folder) {
      must(mkdirat(workshop, name.c_str(), 0), "make a mask");
      if (entry.kind == MaskEntry::Kind::kPassage) must(fchmodat(workshop, name.c_str(), 0111, 0), "make a mask");
    } else {
      make_file_stand_in(workshop, name, entry.path);
    }
    if (owner) must(fchownat(workshop, name.c_str(), *owner, -1, AT_SYMLINK_NOFOLLOW), "give away a mask");
  }
}

void cover(const std::string& path, int workshop, const std::string& name) {
  const UniqueFd stand_in = copy_tree(workshop, name);
  if (!stand_in) fail_to(cat("cover ", path));
  attach_tree(stand_in, path);
}

void attach_mask(int workshop, const std::string& top, const Mask& mask) {
  std::vector<std::pair<const MaskEntry*, UniqueFd>> reopened;
  for (const MaskEntry& entry : mask) {
    if (entry.kind == MaskEntry::Kind::kReopened) reopened.emplace_back(&entry, copy_tree(AT_FDCWD, entry.path));
  }
  cover(mask.front().path, workshop, top);
  for (const auto& [entry, tree] : reopened) {
    if (tree) attach_tree(tree, entry->path);
  }
}

void write_resolver_file(int workshop) {
  const UniqueFd file(openat(workshop, kResolverFile, O_WRONLY | O_CREAT | O_CLOEXEC, 0444));
  if (!file || !write_all(file.get(), "nameserver 127.0.0.1\n")) fail_to("write the sandbox's resolv.conf");
}

}  // namespace

void apply_masks(const std::vector<Mask>& masks, const UniqueFd& workshop, std::optional<uid_t> owner) {
  write_resolver_file(workshop.get());
  for (size_t i = 0; i < masks.size(); ++i) make_stand_ins(workshop.get(), cat(i), masks[i], owner);
  restrict_mount(workshop.get(), MOUNT_ATTR_RDONLY);

  // Without the file, resolvers ask 127.0.0.1 anyway.
  cover(resolve_path(disk(), "/etc/resolv.conf").path, workshop.get(), kResolverFile);
  for (size_t i = 0; i < masks.size(); ++i) attach_mask(workshop.get(), cat(i), masks[i]);
}

}  // namespace policyc
