#include "cli/find_places.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/descriptor_room.h"
#include "base/file_view.h"
#include "base/paths.h"
#include "base/placeholder.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

std::string real_path_of(std::string_view path) { return resolve_path(disk(), path).path; }

bool is_sticky(const struct stat& folder) { return (folder.st_mode & S_ISVTX) != 0; }

/// Whether a `.git` in `folder` is too little reason to make all of it writable from `here`: anyone can make one in
/// /tmp, and one in the home folder holds dotfiles.
bool is_too_wide(const std::string& folder, std::string_view here, std::string_view home) {
  struct stat status {};
  return stat(folder.c_str(), &status) < 0 || is_sticky(status) || (is_within(here, home) && is_within(home, folder));
}

/// Whether `folder` is like /tmp. The user's own is not, or a command could shed its policy with `chmod +t`.
bool is_shared_folder(const std::string& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && is_sticky(status) && (status.st_uid == 0 || status.st_uid != geteuid());
}

std::string find_workspace(const std::string& flag, std::string_view home) {
  if (!flag.empty()) {
    std::string workspace = real_path_of(absolute_path(flag));
    const Result<FileType> type = disk().type_of(workspace);
    if (type && *type == FileType::kFolder) return workspace;
    fail_to(cat("use ", in_quotes(flag), " as the workspace"), type ? ENOTDIR : type.error());
  }
  std::string here = current_folder();
  if (here == "/") throw Error("the workspace would be the whole file system; change folder, or pass --workspace");
  // The search ends at the first `.git`, valid or not, so that a command gains nothing by damaging its repository.
  for (std::string folder = here; folder != "/"; folder.resize(parent_of(folder).size())) {
    const std::string git = join_path(folder, ".git");
    if (disk().type_of(git) && !is_placeholder_folder(disk(), git))
      return is_too_wide(folder, here, home) ? here : folder;
  }
  return here;
}

/// Reads /etc/passwd itself, because a static executable cannot load the name service's modules.
std::string home_from_passwd() {
  const auto close_stream = [](FILE* stream) { static_cast<void>(fclose(stream)); };
  const std::unique_ptr<FILE, decltype(close_stream)> file(fopen("/etc/passwd", "re"));
  while (const passwd* entry = file ? fgetpwent(file.get()) : nullptr) {
    if (entry->pw_uid == getuid() && entry->pw_dir[0] == '/') return entry->pw_dir;
  }
  throw Error("cannot tell which home folder to protect; set HOME to an absolute path");
}

}  // namespace

std::string find_home() {
  const char* home = getenv("HOME");
  return real_path_of(home != nullptr && home[0] == '/' ? home : home_from_passwd());
}

std::string own_executable() {
  const Result<std::string> executable = disk().read_link("/proc/self/exe");
  if (!executable) fail_to("find policyc's executable in /proc", executable.error());
  return *executable;
}

std::string current_folder() {
  char buffer[PATH_MAX];
  if (getcwd(buffer, sizeof buffer) == nullptr) fail_to("find the current folder");
  return buffer;
}

std::string absolute_path(std::string_view path) {
  return path.starts_with('/') ? std::string(path) : join_path(current_folder(), path);
}

std::vector<std::string> find_outer_policies(const std::string& workspace) {
  std::vector<std::string> found;
  for (std::string folder = workspace; folder != "/";) {
    folder.resize(parent_of(folder).size());
    for (const char* name : {"policyc.json", "policyc.toml"}) {
      std::string path = join_path(folder, name);
      struct stat file {};
      if (lstat(path.c_str(), &file) < 0 || (file.st_uid != 0 && file.st_uid != geteuid())) continue;
      if (!is_shared_folder(folder)) found.insert(found.begin(), std::move(path));
    }
  }
  return found;
}

Places find_places(const std::string& workspace) {
  require_descriptor_room();
  Places places{.home = find_home(), .environment = current_environment()};
  places.workspace = find_workspace(workspace, places.home);
  // A relative value counts as none, as the XDG specification asks.
  const auto folder_from = [&](std::string_view name, const std::string& fallback) {
    const std::string value = variable(places.environment, name);
    return value.starts_with('/') ? value : fallback;
  };
  places.config = real_path_of(join_path(folder_from("XDG_CONFIG_HOME", join_path(places.home, ".config")), "policyc"));
  places.state =
      real_path_of(join_path(folder_from("XDG_STATE_HOME", join_path(places.home, ".local/state")), "policyc"));
  // What is beneath these two becomes writable, so a link that came with the project must not say where they are.
  const auto writable_folder_from = [&](std::string_view name, const std::string& fallback) {
    ResolvedPath chosen = resolve_path(disk(), folder_from(name, fallback));
    const auto is_the_projects = [&](const std::string& link) {
      return is_within(link, places.workspace) && !is_within(places.home, places.workspace);
    };
    return std::ranges::any_of(chosen.links, is_the_projects) ? real_path_of(fallback) : std::move(chosen.path);
  };
  places.private_folder = join_path(writable_folder_from("TMPDIR", "/tmp"),
                                    cat("policyc-", getuid(), '/', sha256_hex(places.workspace).substr(0, 12)));
  places.cache_folder = cat(writable_folder_from("XDG_CACHE_HOME", join_path(places.home, ".cache")), "/policyc/",
                            name_of(places.private_folder));
  places.executable = own_executable();
  return places;
}

}  // namespace policyc
