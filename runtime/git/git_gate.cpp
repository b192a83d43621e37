#include "runtime/git/git_gate.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <climits>
#include <cstdio>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "runtime/git/gate_rules.h"

namespace policyc {
namespace {

constexpr size_t kMaxGitDrafts = 64;

/// An absent file counts as empty.
Result<std::string> read_entry(const PinnedEntry& entry, size_t limit) {
  if (!entry.status) return std::string();
  const UniqueFd file = open_without_links(entry.parent.get(), entry.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return Errno{};
  if (!S_ISREG(status.st_mode)) return Errno{EINVAL};
  return read_all(file.get(), limit);
}

/// For a name that is protected already, so that no command can get at the file while it is written.
bool create_in_place(int folder, const std::string& name, std::string_view content, mode_t mode) {
  const UniqueFd file = open_without_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, mode);
  return file && write_all(file.get(), content);
}

UniqueFd scratch_file() { return UniqueFd(memfd_create("git", MFD_CLOEXEC)); }

/// Replaces `name` with a file that no command has had open.
bool install_fresh_file(int folder, const std::string& name, std::string_view content, mode_t mode) {
  unlinkat(folder, kGitConfigStaging, 0);
  if (create_in_place(folder, kGitConfigStaging, content, 0600) && fchmodat(folder, kGitConfigStaging, mode, 0) == 0 &&
      renameat(folder, kGitConfigStaging, folder, name.c_str()) == 0) {
    return true;
  }
  const int error = errno;
  unlinkat(folder, kGitConfigStaging, 0);
  errno = error;
  return false;
}

}  // namespace

WorkTreeCheck work_tree_check(const Policy& policy, const std::string& path) {
  return [&policy, folder = std::string(parent_of(path))](const std::string& value) {
    const ResolvedPath tree = resolve_path(disk(), join_path(folder, value));
    const bool is_submodule =
        is_kept_git_folder(folder) && folder.find("/modules/", folder.rfind(".git/")) != std::string::npos;
    return is_submodule && !takes_detour(value) && tree.links.empty() && tree.path != policy.places.workspace &&
           is_within(tree.path, policy.places.workspace) && policy.files.write_folder(tree.path).allowed();
  };
}

Reply GitGate::refuse(const std::string& path, const std::string& reason) const {
  report_({DenialKind::kWrite, path, cat("always protected: ", reason), std::string(kBuiltIn)});
  return Reply::failure(EACCES);
}

std::optional<Reply> GitGate::rename(const PinnedEntry& from, const PinnedEntry& to) const {
  const FilePolicy& files = policy_.files;
  if (files.gate(to.path) != GateKind::kGitConfig || from.path != to.path + ".lock" ||
      !files.write(from.path).allowed()) {
    return std::nullopt;
  }
  const Result<std::string> before = read_entry(to, kMaxGitConfigBytes);
  const Result<std::string> after = read_entry(from, kMaxGitConfigBytes);
  if (!before || !after) return std::nullopt;
  if (const auto objection = git_config_objection(*before, *after, work_tree_check(policy_, to.path))) {
    return refuse(to.path, *objection);
  }
  const mode_t mode = to.status ? to.status->st_mode & 0777 : (from.status->st_mode & 0664) | 0600;
  if (!install_fresh_file(to.parent.get(), to.name, *after, mode)) return Reply::failure(errno);
  return Reply::outcome(unlinkat(from.parent.get(), from.name.c_str(), 0));
}

std::optional<Reply> GitGate::open(PinnedEntry& entry, int flags) {
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != (O_WRONLY | O_CREAT | O_TRUNC)) return std::nullopt;
  const GateKind gate = policy_.files.gate(entry.path);
  const bool close_on_exec = (flags & O_CLOEXEC) != 0;
  if (gate == GateKind::kGitCommonDir && !entry.status && may_make_common_dir(policy_, entry.path)) {
    // Git only ever writes this there, so what the command goes on to write is not needed.
    if (!create_in_place(entry.parent.get(), entry.name, kCommonDirText, 0644)) return Reply::failure(errno);
    return Reply::opened(scratch_file(), close_on_exec);
  }
  if (gate != GateKind::kGitFile || parent_of(entry.path) == policy_.places.workspace) return std::nullopt;

  const std::lock_guard lock(lock_);
  if (drafts_.size() == kMaxGitDrafts) drafts_.erase(drafts_.begin());
  drafts_.push_back({std::move(entry), scratch_file()});
  has_drafts_ = true;
  return Reply::opened(UniqueFd(fcntl(drafts_.back().content.get(), F_DUPFD_CLOEXEC, 0)), close_on_exec);
}

void GitGate::settle() {
  if (!has_drafts_) return;
  const std::lock_guard lock(lock_);
  std::erase_if(drafts_, [&](const Draft& draft) {
    std::string text(PATH_MAX, '\0');
    text.resize(std::max<ssize_t>(pread(draft.content.get(), text.data(), text.size(), 0), 0));
    if (!text.empty()) install_pointer(draft.entry, text);
    return !text.empty();
  });
  has_drafts_ = !drafts_.empty();
}

void GitGate::install_pointer(const PinnedEntry& entry, const std::string& text) const {
  const VettedPointer pointer = vet_git_pointer(policy_, entry.path, text, entry.status.has_value());
  if (pointer.text) {
    create_in_place(entry.parent.get(), entry.name, *pointer.text, 0644);
  } else if (!pointer.is_unchanged) {
    refuse(entry.path, std::string(kPointerObjection));
  }
}

std::optional<Reply> GitGate::unlink(const PinnedEntry& entry) const {
  const GateKind gate = policy_.files.gate(entry.path);
  if (gate == GateKind::kNone || !S_ISREG(entry.status->st_mode)) return std::nullopt;
  const Result<std::string> content =
      gate == GateKind::kGitConfig ? read_entry(entry, kMaxGitConfigBytes) : Errno{EINVAL};
  if (!may_remove_git_file(policy_, entry.path, content ? std::optional(*content) : std::nullopt)) return std::nullopt;
  return Reply::outcome(unlinkat(entry.parent.get(), entry.name.c_str(), 0));
}

bool GitGate::allows_chmod(const PinnedFile& file, mode_t mode) const {
  return ((mode ^ file.status.st_mode) & 07777 & ~S_IXUSR) == 0 &&
         policy_.files.gate(file.path) == GateKind::kGitConfig;
}

}  // namespace policyc
