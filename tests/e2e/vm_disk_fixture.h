// A host's workspace and a VM's disk, with a scratch folder and a shell in the part of the guest.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/policy.h"
#include "compiler/sources/defaults.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/policy_file.h"
#include "runtime/vm/changes.h"
#include "state/ledger.h"
#include "tests/support/catch.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/world.h"

namespace policyc::test {

/// Makes the test itself `user` for a while.
class ActingAs {
 public:
  explicit ActingAs(uid_t user) : changes_(user != getuid()) {
    if (changes_) must(setresgid(user, user, 0) | setresuid(user, user, 0), "change user");
  }
  ~ActingAs() {
    if (changes_) std::ignore = setresuid(0, 0, 0) | setresgid(0, 0, 0) | prctl(PR_SET_DUMPABLE, 1);
  }
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;

 private:
  bool changes_;
};

/// Each entry's type, mode and content, and a file's time, by its path beneath the top.
using TreePicture = std::map<std::string, std::string>;

inline void add_to_picture(TreePicture& picture, const std::string& top, const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0) return;
  std::string& text = picture[std::string(relative_to(path, top))] = cat(status.st_mode, ' ');
  if (S_ISLNK(status.st_mode)) text += *read_link_at(AT_FDCWD, path);
  if (const Result<std::string> content = S_ISREG(status.st_mode) ? read_file(path, 1 << 24) : Errno{EINVAL})
    text += cat(status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec, ' ', *content);
  if (const auto entries = S_ISDIR(status.st_mode) ? disk().list(path) : Errno{ENOTDIR}) {
    for (const FolderEntry& entry : *entries) add_to_picture(picture, top, join_path(path, entry.name));
  }
}

inline TreePicture picture_of(const std::string& top) {
  TreePicture picture;
  add_to_picture(picture, top, top);
  return picture;
}

/// A line for each entry that only one of them has.
inline std::string tree_differences(const TreePicture& one, const TreePicture& other) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::ranges::set_symmetric_difference(one, other, std::back_inserter(entries));
  std::string text;
  for (const auto& [path, state] : entries) text += printable(cat(path, ": ", state.substr(0, 80))) + '\n';
  return text;
}

struct VmDiskFixture {
  explicit VmDiskFixture(uid_t user = ordinary_user()) : acting(user) {
    for (const char* folder : {"host/ws", "host/home", "private"}) make_folders(scratch.path(folder), 0755);
    scratch.write("host/outside/file", "outside");
  }

  std::string shell(const std::string& folder, const std::string& script) const {
    const Environment environment = {{"HOME", scratch.path("host/home")},
                                     {"PATH", kTestPath},
                                     {"GIT_CONFIG_NOSYSTEM", "1"},
                                     {"EMAIL", "test@example.com"},
                                     {"GIT_AUTHOR_NAME", "test"},
                                     {"GIT_COMMITTER_NAME", "test"},
                                     {"GUEST", guest_folder}};
    const Outcome outcome =
        Process({.argv = {"bash", "-ec", "umask 022\n" + script}, .folder = folder, .environment = environment})
            .finish();
    INFO(script << "\n" << outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }
  std::string on_host(const std::string& script) const { return shell(workspace, script); }
  std::string in_guest(const std::string& script) const { return shell(guest_folder + workspace, script); }

  /// Compiles the defaults and `toml`, packs and unpacks.
  void boot(const std::string& toml = "", DiskLimits limits = {}) {
    policy = {};
    policy.places = {workspace,
                     scratch.path("host/home"),
                     scratch.path("private"),
                     scratch.path("state"),
                     scratch.path("config"),
                     scratch.path("policyc")};
    const PolicyFile file = read_policy_file(toml, "policy.toml", Layer::kUser);
    REQUIRE(file.problems.empty());
    for (const std::vector<Entry>& entries : {default_entries(policy.places), file.entries}) {
      for (const Entry& entry : entries) {
        if (entry.key->store != nullptr) entry.key->store(policy.settings, entry.rule);
      }
    }
    policy.files = build_file_policy(policy.settings, policy.places, Ledger::of(policy.places.private_folder));
    image = UniqueFd(open(scratch.path("disk").c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    used = host.emplace(policy, limits).pack(image.get());
    guest_folder = scratch.path(cat("guest", ++boots));
    make_folders(guest_folder);
    guest.emplace().unpack(image.get(), guest_folder, getuid(), getgid());
  }

  void apply() {
    denied.clear();
    notices = join(host->apply_changes(
                       image.get(),
                       [&](const Denial& denial) {
                         denied[is_within(denial.target, workspace) ? std::string(relative_to(denial.target, workspace))
                                                                    : denial.target] = denial.rule;
                       }),
                   "\n");
  }

  void shut_down() {
    guest->pack_changes(image.get());
    apply();
  }

  void run(const std::string& script, const std::string& toml = "") {
    boot(toml);
    in_guest(script);
    shut_down();
  }

  /// Writes a stream as a guest that has been taken over could. Files hold zeros.
  void forge(const std::vector<ArchiveRecord>& records) const {
    ArchiveWriter writer(image.get(), ArchiveKind::kChanges, {});
    for (const ArchiveRecord& record : records) writer.add(record);
    writer.finish();
  }

  std::string denied_paths() const {
    std::vector<std::string> paths;
    for (const auto& [path, rule] : denied) paths.push_back(path);
    return join(paths, " ");
  }
  std::string read(const std::string& path) const { return scratch.read("host/ws/" + path); }
  TreePicture whole_host() const { return picture_of(scratch.path("host")); }

  ActingAs acting;
  Scratch scratch;
  std::string workspace = scratch.path("host/ws");
  std::string guest_folder;
  int boots = 0;
  Policy policy;
  UniqueFd image;
  uint64_t used = 0;
  std::optional<WorkspaceDisk> host;
  std::optional<GuestFiles> guest;
  std::map<std::string, std::string> denied;  ///< The rule for each path.
  std::string notices;
};

inline ArchiveRecord forged_file(const std::string& path) {
  return {.kind = RecordKind::kFile, .path = path, .mode = 0644, .size = 3};
}
inline ArchiveRecord forged_folder(const std::string& path, uint32_t mode = 0755) {
  return {.kind = RecordKind::kFolder, .path = path, .mode = mode};
}
inline ArchiveRecord forged_link(const std::string& path, const std::string& target) {
  return {.kind = RecordKind::kLink, .path = path, .mode = 0777, .target = target};
}
inline ArchiveRecord forged_removal(const std::string& path) { return {.kind = RecordKind::kRemoved, .path = path}; }

}  // namespace policyc::test
