#include "runtime/vm/system_view.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr const char* kFoldersShownToGuests[] = {"/bin",    "/etc", "/lib", "/lib32", "/lib64",
                                                 "/libx32", "/nix", "/opt", "/sbin",  "/usr"};

struct stat made_up_status(mode_t mode, uid_t owner) {
  struct stat status {};
  status.st_mode = mode;
  status.st_uid = owner;
  status.st_nlink = 1;
  return status;
}

/// The guest has to mount what it is shown there, and cannot mount a link.
bool is_link_in_shared_folder(const FilePolicy& policy, const std::string& path) {
  const auto holds_it = [&](const std::string& folder) { return is_within(path, folder); };
  const Result<FileType> type = disk().type_of(path);
  return type && *type == FileType::kLink && std::ranges::any_of(policy.shared_folders(), holds_it);
}

}  // namespace

SystemView::SystemView(const FilePolicy& policy, const std::string& rootfs, const Places& places)
    : policy_(policy), root_(rootfs) {
  if (!rootfs.empty()) {
    if (is_hidden(rootfs))
      throw Error(
          cat("the policy hides ", printable(rootfs), ", so it cannot be the root; give --rootfs another folder"));
    shown_ = {"/"};
    return;
  }
  shown_.assign(std::begin(kFoldersShownToGuests), std::end(kFoldersShownToGuests));
  // A home may lie in /opt or /usr/home. The last two hold other workspaces' files.
  for (const std::string_view own : {std::string_view(places.home), std::string_view(places.state),
                                     parent_of(places.private_folder), parent_of(places.cache_folder)}) {
    if (!own.empty() && !leads_to_shown(std::string(own))) left_out_.emplace_back(own);
  }
  const auto add = [&](const std::string& path) {
    if (is_shown(path) || !pin(path)) return;
    shown_.push_back(path);
    added_.push_back(path);
  };
  for (const PathRule& rule : policy.rules()) {
    if (rule.effect != PathEffect::kAllowRead || rule.rule->key.empty() || rule.rule->origin.layer == Layer::kDefaults)
      continue;
    if (rule.pattern.is_literal()) {
      add(rule.pattern.base());
      continue;
    }
    for (const std::string& path : policy.read_boundaries()) {
      if (rule.pattern.covers(path) && !is_hidden(path) && !is_link_in_shared_folder(policy, path)) add(path);
    }
  }
}

std::vector<std::string> SystemView::sources() const { return root_.empty() ? shown_ : std::vector{root_}; }

std::string SystemView::on_host(const std::string& path) const {
  return root_.empty() ? path : clean_path(root_ + path);
}

bool SystemView::is_shown(const std::string& path) const {
  const auto holds_it = [&](const std::string& folder) { return is_within(path, folder); };
  return std::ranges::any_of(std::ranges::any_of(left_out_, holds_it) ? added_ : shown_, holds_it);
}

bool SystemView::leads_to_shown(const std::string& path) const {
  return std::ranges::any_of(shown_, [&](const std::string& folder) { return is_within(folder, path); });
}

Result<UniqueFd> SystemView::pin(const std::string& path) const {
  UniqueFd file = open_without_links(AT_FDCWD, on_host(path), O_PATH | O_NOFOLLOW);
  struct statfs system {};
  if (!file || fstatfs(file.get(), &system) < 0) return Errno{};
  // These would describe the host, and this very process.
  if (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC) return Errno{ENOENT};
  return file;
}

Result<UniqueFd> SystemView::pin_readable(const std::string& path) const {
  if (!is_shown(path)) return Errno{ENOENT};
  if (is_hidden(on_host(path))) return Errno{EACCES};
  return pin(path);
}

Result<struct stat> SystemView::status(const std::string& path) const {
  if (!is_shown(path)) {
    if (leads_to_shown(path)) return made_up_status(S_IFDIR | 0755, 0);
    return Errno{ENOENT};
  }
  const std::string host_path = on_host(path);
  const bool hidden = is_hidden(host_path);
  if (hidden) {
    const auto is_reopened = [&](const std::string& inner) { return is_within(inner, host_path) && !is_hidden(inner); };
    if (std::ranges::any_of(policy_.read_boundaries(), is_reopened)) return made_up_status(S_IFDIR | 0111, 0);
    if (is_hidden(std::string(parent_of(host_path)))) return Errno{EACCES};
  }
  const Result<UniqueFd> file = pin(path);
  struct stat status {};
  if (!file) return Errno{file.error()};
  if (fstat(file->get(), &status) < 0) return Errno{};
  // Even root cannot override the mode of a file whose owner is no valid id.
  if (hidden) return made_up_status(S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, static_cast<uid_t>(-1));
  if (type_from_mode(status.st_mode) == FileType::kOther) return Errno{ENOENT};
  return status;
}

Result<std::vector<FolderEntry>> SystemView::list(const std::string& path) const {
  std::vector<FolderEntry> entries;
  if (!is_shown(path)) {
    for (const std::string& folder : shown_) {
      if (!is_within(folder, path)) continue;
      const std::string name(split(relative_to(folder, path), '/').front());
      const Result<struct stat> found = status(join_path(path, name));
      if (found && std::ranges::count(entries, name, &FolderEntry::name) == 0)
        entries.push_back({name, type_from_mode(found->st_mode)});
    }
    return entries;
  }
  const Result<UniqueFd> folder = pin_readable(path);
  if (!folder) return Errno{folder.error()};
  Result<std::vector<FolderEntry>> found = disk().list(cat(path_through(*folder), "/."));
  const auto is_absent = [&](const FolderEntry& entry) {
    const std::string inner = join_path(path, entry.name);
    return entry.type == FileType::kOther || (!is_shown(inner) && !leads_to_shown(inner));
  };
  if (found) std::erase_if(*found, is_absent);
  return found;
}

Result<std::string> SystemView::link_target(const std::string& path) const {
  const Result<UniqueFd> link = pin_readable(path);
  if (!link) return Errno{link.error()};
  return read_link_at(link->get(), "");
}

Result<std::string> SystemView::read(const std::string& path, ino_t inode, off_t offset, size_t size) const {
  const Result<UniqueFd> pinned = pin_readable(path);
  if (!pinned) return Errno{pinned.error()};
  struct stat status {};
  if (fstat(pinned->get(), &status) < 0) return Errno{};
  if (!S_ISREG(status.st_mode) || status.st_ino != inode) return Errno{ESTALE};
  const UniqueFd file(open(path_through(*pinned).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Errno{};
  std::string data(size, '\0');
  const ssize_t got = pread(file.get(), data.data(), size, offset);
  if (got < 0) return Errno{};
  data.resize(got);
  return data;
}

}  // namespace policyc
