#include "runtime/supervisor/unix_sockets.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <thread>

#include "base/files.h"
#include "base/paths.h"
#include "compiler/sources/socket_rules.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {
namespace {

/// The C library tries these for every name or user that it looks up, and manages without.
bool is_lookup_service(std::string_view path) {
  constexpr std::array<std::string_view, 6> kFolders = {"/run/nscd",           "/run/systemd/resolve",
                                                        "/run/systemd/userdb", "/run/avahi-daemon",
                                                        "/var/lib/sss/pipes",  "/run/systemd/machine"};
  return std::ranges::any_of(kFolders, [&](std::string_view folder) { return is_within(path, folder); });
}

std::string unix_address(const std::string& path) {
  const sa_family_t family = AF_UNIX;
  return std::string(reinterpret_cast<const char*>(&family), sizeof family) + path;
}

/// A socket reports the very text that it was bound with, and programs pass that on, so the caller's spelling is best.
/// But the kernel walks it afresh. That is safe if it cannot lead anywhere else, or if all beneath the folder is
/// allowed.
bool can_keep_spelling(const FilePolicy& files, const std::string& spelling, const std::string& working_folder,
                       const PinnedEntry& entry) {
  if (spelling.starts_with("/proc/") || spelling.starts_with("/dev/fd/")) return false;
  const std::string_view parent = parent_of(entry.path);
  if (files.is_shared_entry(entry.path)) return spelling == entry.path;
  if (files.reach(parent) == FilePolicy::Reach::kClear) return true;
  const bool is_direct =
      spelling.find("..") == std::string::npos && clean_path(join_path(working_folder, spelling)) == entry.path;
  return is_direct && !files.move_from(parent, FileType::kFolder).allowed();
}

/// Binds from a short-lived thread, which can make a socket only beneath `parent`. It moves the working folder for a
/// moment, so it needs a `ThreadUmask`. Returns 0 or an errno.
int bind_beneath(const UniqueFd& parent, int socket, const UniqueFd& working_folder, const std::string& spelling) {
  const LandlockDomain only_here({.handled = landlock::kMakeSock});
  only_here.grant(parent.get(), landlock::kMakeSock);
  const std::string address = unix_address(spelling);
  const UniqueFd before(open(".", O_PATH | O_CLOEXEC));
  int error = 0;
  std::thread([&] {
    const bool bound = fchdir(working_folder.get()) == 0 && only_here.enter() &&
                       bind(socket, reinterpret_cast<const sockaddr*>(address.data()), address.size()) == 0;
    error = bound ? 0 : errno;
  }).join();
  if (fchdir(before.get()) < 0) must(chdir("/"), "leave the folder of a socket");
  return error;
}

}  // namespace

std::optional<std::string> unix_socket_path(const std::string& address) {
  const std::string family = unix_address("");
  if (!address.starts_with(family) || address.size() > sizeof(sockaddr_un)) return std::nullopt;
  const std::string path = address.c_str() + family.size();
  if (path.empty()) return std::nullopt;
  return path;
}

Reply UnixSockets::connect(const Call& call, int socket, const std::string& path) {
  const Result<PinnedFile> file = pin_file(call, {AT_FDCWD, path}, true);
  if (file.error() == EACCES) {
    const std::string target = describe_path(call, {AT_FDCWD, path});
    const Verdict hidden = guard_.files().read(target);
    if (!hidden.allowed()) return guard_.deny(DenialKind::kSocket, target, hidden);
  }
  if (!file) return Reply::failure(file.error());
  if (const Verdict hidden = guard_.files().read(file->path); !hidden.allowed()) {
    return guard_.deny(DenialKind::kSocket, file->path, hidden);
  }
  if (!S_ISSOCK(file->status.st_mode)) return Reply::failure(ECONNREFUSED);
  const Result<FileIdentity> identity = identify(file->handle.get(), "");
  if (!identity || !guard_.ledger().contains(*identity)) {
    const Verdict verdict = judge_host_socket(guard_.policy(), disk(), file->path);
    if (!verdict.allowed()) {
      return is_lookup_service(file->path) ? Reply::failure(ENOENT)
                                           : guard_.deny(DenialKind::kSocket, file->path, verdict);
    }
  }
  return Reply::outcome(connect_for(call, socket, unix_address(path_through(file->handle))));
}

Reply UnixSockets::bind(const Call& call, int socket, const std::string& path) {
  const Result<PinnedFile> working_folder = pin_file(call, {AT_FDCWD, ""}, true);
  const Result<PinnedEntry> entry = pin_entry(call, {AT_FDCWD, path});
  if (!working_folder || !entry || entry->trailing_slash) return Reply::leave_to_landlock();
  if (entry->status) return Reply::failure(EADDRINUSE);
  const Verdict verdict = guard_.files().write(entry->path);
  if (!verdict.allowed()) return guard_.deny_write(entry->path, verdict);
  if (!call.is_waiting()) return Reply::failure(ESRCH);

  const ThreadUmask mask = guard_.adopt_umask(call);
  const bool keeps_spelling = can_keep_spelling(guard_.files(), path, working_folder->path, *entry);

  int error = 0;
  guard_.ledger().record(
      entry->parent.get(), entry->name, entry->path,
      [&] {
        try {
          error = bind_beneath(entry->parent, socket, keeps_spelling ? working_folder->handle : entry->parent,
                               keeps_spelling ? path : entry->name);
        } catch (const std::runtime_error&) {
          error = ENOMEM;  // No thread or descriptor is left for it, which must not end the run.
        }
        return error == 0 ? 0 : -1;
      },
      true);
  return Reply::failure(error);
}

}  // namespace policyc
