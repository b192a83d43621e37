#include "runtime/caches/seed.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxSeededEntries = 300'000;
constexpr off_t kMaxSeededCopyBytes = off_t{1} << 30;
constexpr size_t kMaxNpmLockBytes = 64 << 20;

UniqueFd enter_or_make(int folder, std::string_view relative) {
  UniqueFd current(openat(folder, ".", O_PATH | O_CLOEXEC));
  for (const std::string_view part : split(relative, '/')) {
    const std::string name(part);
    mkdirat(current.get(), name.c_str(), 0700);
    current = open_without_links(current.get(), name, O_PATH | O_DIRECTORY);
  }
  return current;
}

/// Tools write to these to take turns, or to remember a failed download.
bool is_bookkeeping(std::string_view name) {
  return name.ends_with(".lck") || name.ends_with(".lock") || name.starts_with(".lock") || name == ".links" ||
         name.ends_with(".lastUpdated") || name == "_remote.repositories" || name == "resolver-status.properties";
}

/// Maven writes over what `mvn install` has put in the repository. It records that with an empty repository name.
bool was_installed_by_maven(const std::string& folder) {
  const Result<std::string> origins = read_file(join_path(folder, "_remote.repositories"), 1 << 16);
  return folder.ends_with("-SNAPSHOT") || (origins && origins->find(">=") != std::string::npos);
}

std::string base64_as_hex(std::string_view text) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string hex;
  size_t bits = 0;
  int count = 0;
  for (const char letter : text.substr(0, text.find_first_not_of(kAlphabet))) {
    bits = bits << 6 | kAlphabet.find(letter);
    for (count += 6; count >= 4; count -= 4) hex += "0123456789abcdef"[bits >> (count - 4) & 15];
  }
  return hex;
}

class CacheSeeder {
 public:
  CacheSeeder(const FilePolicy& policy, Seeding seeding) : policy_(policy), seeding_(seeding) {}

  void mirror(const std::string& source, const UniqueFd& target, int levels) {
    if (!target || !policy_.read(source).allowed()) return;
    const Result<std::vector<FolderEntry>> entries = disk().list(source);
    if (!entries) return;
    const bool copies_all = seeding_ == Seeding::kMavenRepository
                                ? was_installed_by_maven(source)
                                : seeding_ == Seeding::kCopyButGitObjects && !holds_git_objects(source);
    for (const auto& [name, type] : *entries) {
      if (is_bookkeeping(name)) continue;
      if (++entries_ > kMaxSeededEntries) return;
      const std::string path = join_path(source, name);
      const bool is_rewritten = copies_all || name.starts_with("maven-metadata") || name == "envs.toml";
      if (type == FileType::kFolder && levels > 1) {
        mirror(path, enter_or_make(target.get(), name), levels - 1);
      } else if (type == FileType::kFile && is_rewritten) {
        copy(path, target, name);
      } else {
        link(path, target, name);
      }
    }
  }

  /// Npm keeps an archive under its digest, which the lock file gives.
  void link_npm_archives(const std::string& source, const UniqueFd& target, const std::string& lock_file) {
    constexpr std::string_view kMark = "\"sha512-";
    constexpr size_t kLetters = 86;
    constexpr size_t kDigits = 128;
    const Result<std::string> lock =
        policy_.read(lock_file).allowed() ? read_file(lock_file, kMaxNpmLockBytes) : Errno{};
    if (!lock) return;
    for (size_t at = 0; (at = lock->find(kMark, at)) != std::string::npos && ++entries_ <= kMaxSeededEntries;) {
      at += kMark.size();
      const std::string digest = base64_as_hex(std::string_view(*lock).substr(at, kLetters)).substr(0, kDigits);
      if (digest.size() < kDigits) continue;
      const std::string folder = cat("content-v2/sha512/", digest.substr(0, 2), '/', digest.substr(2, 2));
      const std::string archive = cat(source, '/', folder, '/', digest.substr(4));
      if (disk().type_of(archive)) link(archive, enter_or_make(target.get(), folder), digest.substr(4));
    }
  }

  static bool link(const std::string& source, const UniqueFd& target, const std::string& name) {
    return symlinkat(source.c_str(), target.get(), name.c_str()) == 0;
  }

 private:
  static bool holds_git_objects(std::string_view folder) { return name_of(parent_of(folder)) == "objects"; }

  void copy(const std::string& source, const UniqueFd& target, const std::string& name) {
    struct stat wanted {};
    struct stat present {};
    if (lstat(source.c_str(), &wanted) < 0 || !S_ISREG(wanted.st_mode)) return;
    if (fstatat(target.get(), name.c_str(), &present, AT_SYMLINK_NOFOLLOW) == 0 &&
        std::pair(present.st_mtim.tv_sec, present.st_mtim.tv_nsec) >=
            std::pair(wanted.st_mtim.tv_sec, wanted.st_mtim.tv_nsec)) {
      return;
    }
    if (wanted.st_size > kMaxSeededCopyBytes - copied_ || !policy_.read(source).allowed()) return;
    copied_ += wanted.st_size;

    // Another run may be seeding too, or reading the file.
    const UniqueFd from = open_without_links(AT_FDCWD, source, O_RDONLY | O_NONBLOCK);
    const std::string draft = cat(".seed-", std::chrono::steady_clock::now().time_since_epoch().count());
    const UniqueFd to = open_without_links(target.get(), draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (!to) return;
    off_t done = 0;
    while (done < wanted.st_size && sendfile(to.get(), from.get(), &done, wanted.st_size - done) > 0) {
    }
    const timespec times[] = {wanted.st_atim, wanted.st_mtim};
    if (!from || done < wanted.st_size || futimens(to.get(), times) < 0 ||
        renameat(target.get(), draft.c_str(), target.get(), name.c_str()) < 0) {
      unlinkat(target.get(), draft.c_str(), 0);
    }
  }

  const FilePolicy& policy_;
  Seeding seeding_;
  size_t entries_ = 0;
  off_t copied_ = 0;
};

}  // namespace

void seed_cache(const FilePolicy& policy, const CacheSeed& seed, const std::string& source, int cache,
                const std::string& relative, const std::string& project) {
  CacheSeeder seeder(policy, seed.seeding);
  if (seed.seeding == Seeding::kNpmLockFile) {
    seeder.link_npm_archives(source, enter_or_make(cache, relative), join_path(project, seed.project_files));
  } else if (seed.levels > 0) {
    seeder.mirror(source, enter_or_make(cache, relative), seed.levels);
  } else {
    const std::string path = cat('/', relative);
    CacheSeeder::link(source, enter_or_make(cache, parent_of(path)), std::string(name_of(path)));
  }
}

}  // namespace policyc
