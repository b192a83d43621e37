#include "runtime/sandbox/holds.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <utility>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/mounts.h"
#include "runtime/sandbox/placeholders.h"

namespace policyc {
namespace {

/// A link is held itself, not followed.
UniqueFd open_held(const std::string& path) { return open_without_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW); }

/// None for an absent path that no command could make.
UniqueFd copy_held(const std::string& path) {
  const UniqueFd source = open_held(path);
  const int error = errno;
  if (!source && error == ENOENT && is_beyond_commands(path)) return {};
  if (!source) fail_to(cat("protect ", path), error);
  const long tree =
      syscall(SYS_open_tree, source.get(), "", OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
  if (tree < 0) fail_to(cat("protect ", path));
  return UniqueFd(tree);
}

void attach_held(const UniqueFd& tree, const std::string& path) {
  const UniqueFd target = open_held(path);
  constexpr unsigned kByDescriptor = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  if (!target || syscall(SYS_move_mount, tree.get(), "", target.get(), "", kByDescriptor) < 0)
    fail_to(cat("protect ", path));
}

}  // namespace

void apply_pins(const std::vector<Hold>& holds) {
  for (const Hold& hold : holds) {
    if (hold.kind != Hold::Kind::kPinned) continue;
    if (const UniqueFd tree = copy_held(hold.path)) attach_held(tree, hold.path);
  }
}

void apply_holds(const std::vector<Hold>& holds) {
  // From the inside out: the copy of a folder takes along the mounts in it.
  for (auto hold = holds.rbegin(); hold != holds.rend(); ++hold) {
    if (hold->kind == Hold::Kind::kPinned) continue;
    const UniqueFd tree = copy_held(hold->path);
    if (!tree) continue;
    if (hold->kind == Hold::Kind::kWritable) {
      attach_held(tree, hold->path);
      continue;
    }
    // The host's own mounts in a frozen folder must be frozen too, so what stays writable is copied first.
    std::vector<std::pair<const Hold*, UniqueFd>> reopened;
    for (auto inner = hold.base(); inner != holds.end() && inner->path.starts_with(hold->path); ++inner) {
      if (inner->kind == Hold::Kind::kWritable && is_within(inner->path, hold->path))
        reopened.emplace_back(&*inner, copy_held(inner->path));
    }
    restrict_tree(tree, false);
    attach_held(tree, hold->path);
    for (const auto& [inner, copy] : reopened) {
      if (copy) attach_held(copy, inner->path);
    }
  }
}

UniqueFd copy_private_tmp(const PrivateTmp& tmp) {
  // A command may have been at it, so no link is followed and what is in the way is removed.
  const auto make_entry = [](int folder, const std::string& name, bool is_folder) {
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      if (is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)) return;
      unlinkat(folder, name.c_str(), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    }
    if (is_folder) {
      mkdirat(folder, name.c_str(), 0700);
    } else {
      mknodat(folder, name.c_str(), S_IFREG | 0600, 0);
    }
  };
  make_entry(AT_FDCWD, tmp.source, true);
  make_folders(tmp.source);  // To say why, if that failed.
  UniqueFd tree = copy_tree(AT_FDCWD, tmp.source);
  if (!tree) fail_to(cat("use ", tmp.source, " as ", tmp.path));
  restrict_tree(tree, true);
  chmod(path_through(tree).c_str(), 01777);
  for (const std::string& path : tmp.shown) {
    const Result<FileType> type = disk().type_of(path);
    if (type) make_entry(tree.get(), std::string(name_of(path)), *type == FileType::kFolder);
  }
  return tree;
}

void attach_private_tmp(const PrivateTmp& tmp, const UniqueFd& tree) {
  std::vector<UniqueFd> shown;
  shown.reserve(tmp.shown.size());
  for (const std::string& path : tmp.shown) shown.push_back(copy_tree(AT_FDCWD, path));
  attach_held(tree, tmp.path);
  for (size_t i = 0; i < shown.size(); ++i) {
    if (shown[i]) attach_held(shown[i], tmp.shown[i]);
  }
}

HoldWatch::HoldWatch(const std::vector<Hold>& holds) : holds_(holds) {
  if (holds.empty()) return;
  mounts_ = UniqueFd(must(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), "watch the mounts"));
  if (const std::optional<std::string> lost = loss(true)) throw Error(*lost);
}

std::optional<std::string> HoldWatch::loss(bool has_event) const {
  if (holds_.empty()) return std::nullopt;
  const auto now = std::chrono::steady_clock::now();
  if (!has_event && now < next_look_) return std::nullopt;
  next_look_ = now + std::chrono::milliseconds(100 + holds_.size() / 4);
  for (const Hold& hold : holds_) {
    if (hold.kind != Hold::Kind::kReadOnly) continue;
    struct statx status {};
    const bool is_lost = statx(AT_FDCWD, hold.path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) == 0
                             ? (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0
                             : errno == ENOENT && !is_beyond_commands(hold.path);
    if (is_lost) {
      return cat(printable(hold.path),
                 " was replaced or removed outside the sandbox, which lifts its protection; run the command again");
    }
  }
  return std::nullopt;
}

}  // namespace policyc
