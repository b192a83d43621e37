#include "cli/find_places.h"

#include <pwd.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

std::string real_path_of(std::string_view path) { return resolve_path(disk(), path).path; }

/// An empty `.git` does not count: anyone can make one in /tmp, which would turn all of /tmp into the workspace.
bool is_work_tree(std::string_view folder) {
  const std::string git = join_path(folder, ".git");
  if (!disk().type_of(git)) return false;
  if (disk().type_of(git + "/HEAD")) return true;
  const Result<std::string> pointer = disk().read(git, PATH_MAX + 16);
  return pointer && pointer->starts_with("gitdir:");
}

std::string find_workspace(const std::string& flag) {
  if (!flag.empty()) {
    std::string workspace = real_path_of(absolute_path(flag));
    const Result<FileType> type = disk().type_of(workspace);
    if (type && *type == FileType::kFolder) return workspace;
    fail_to(cat("use ", in_quotes(flag), " as the workspace"), type ? ENOTDIR : type.error());
  }
  std::string here = current_folder();
  if (here == "/") throw Error("the workspace would be the whole file system; change folder, or pass --workspace");
  for (std::string_view folder = here; folder != "/"; folder = parent_of(folder)) {
    if (is_work_tree(folder)) return std::string(folder);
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

std::string current_folder() {
  char buffer[PATH_MAX];
  if (getcwd(buffer, sizeof buffer) == nullptr) fail_to("find the current folder");
  return buffer;
}

std::string absolute_path(std::string_view path) {
  return path.starts_with('/') ? std::string(path) : join_path(current_folder(), path);
}

Places find_places(const std::string& workspace) {
  Places places{.workspace = find_workspace(workspace), .environment = current_environment()};
  // A relative value counts as none, as the XDG specification asks.
  const auto folder_from = [&](std::string_view name, const std::string& fallback) {
    const std::string value = variable(places.environment, name);
    return value.starts_with('/') ? value : fallback;
  };
  places.home = find_home();
  places.config = real_path_of(join_path(folder_from("XDG_CONFIG_HOME", join_path(places.home, ".config")), "policyc"));
  places.state =
      real_path_of(join_path(folder_from("XDG_STATE_HOME", join_path(places.home, ".local/state")), "policyc"));
  places.private_folder = join_path(real_path_of(folder_from("TMPDIR", "/tmp")),
                                    cat("policyc-", getuid(), '/', sha256_hex(places.workspace).substr(0, 12)));
  const Result<std::string> executable = disk().read_link("/proc/self/exe");
  if (!executable) fail_to("find policyc's executable in /proc", executable.error());
  places.executable = *executable;
  return places;
}

}  // namespace policyc
