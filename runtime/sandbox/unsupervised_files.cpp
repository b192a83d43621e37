#include "runtime/sandbox/unsupervised_files.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

/// Only a Unix stream keeps its peer for good. TCP can be disconnected, and then connected anywhere.
bool is_steerable_socket(int fd) {
  const auto option = [fd](int name) {
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &size) < 0 ? -1 : value;
  };
  if (option(SO_DOMAIN) < 0) return false;
  if (option(SO_DOMAIN) != AF_UNIX || option(SO_TYPE) == SOCK_DGRAM) return true;
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return option(SO_ACCEPTCONN) != 1 && getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) < 0;
}

/// Whether opening it again gives the same thing. A file that is open for writing would keep its mount writable.
bool can_be_reopened(int fd, const struct stat& status) {
  if (S_ISCHR(status.st_mode)) {
    return major(status.st_rdev) == MEM_MAJOR || major(status.st_rdev) == UNIX98_PTY_SLAVE_MAJOR;
  }
  return S_ISREG(status.st_mode) && status.st_nlink > 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
}

/// None unless `path` leads to the file that `fd` has open.
UniqueFd open_same_file(int fd, const std::string& path) {
  const UniqueFd found = open_without_links(AT_FDCWD, path, O_PATH);
  struct stat wanted {};
  struct stat status {};
  if (!found || fstat(fd, &wanted) < 0 || fstat(found.get(), &status) < 0 || status.st_dev != wanted.st_dev ||
      status.st_ino != wanted.st_ino) {
    return {};
  }
  const int flags = fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK);
  return UniqueFd(open(path_through(found).c_str(), flags | O_NOCTTY | O_CLOEXEC));
}

bool is_on_read_only_mount(int fd) {
  struct statvfs mount {};
  return fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0;
}

bool could_be_changed(int fd, const struct stat& status) {
  return !is_on_read_only_mount(fd) &&
         (geteuid() == 0 || geteuid() == status.st_uid || access(path_through(fd).c_str(), W_OK) == 0);
}

}  // namespace

void close_steerable_sockets(std::vector<InheritedFile>& files) {
  std::erase_if(files, [](const InheritedFile& file) {
    if (!is_steerable_socket(file.fd)) return false;
    if (file.fd <= STDERR_FILENO) {
      throw Error(cat("descriptor ", file.fd,
                      " is a socket that the namespaces engine cannot keep from reaching other hosts; use a pipe"));
    }
    close(file.fd);
    return true;
  });
}

ReopenedFiles::ReopenedFiles(const std::vector<InheritedFile>& files) {
  for (const InheritedFile& file : files) {
    struct stat status {};
    if (fstat(file.fd, &status) < 0 || !can_be_reopened(file.fd, status)) continue;
    const Result<std::string> path = read_link_at(AT_FDCWD, path_through(file.fd));
    if (!path) fail_to(cat("find the file of descriptor ", file.fd), path.error());
    entries_.push_back({file.fd, *path, open_same_file(file.fd, *path)});
  }
}

void ReopenedFiles::put_in_place() {
  for (Entry& entry : entries_) {
    // The first opening serves for what the sandbox does not show, such as a hidden file. Its mount is read-only now.
    UniqueFd shown = open_same_file(entry.fd, entry.path);
    if (!shown) shown = open_same_file(entry.fd, "/dev/console");  // The sandbox's name for the terminal.
    if (shown) {
      entry.reopened = std::move(shown);
    } else if (!is_on_read_only_mount(entry.reopened.get())) {
      entry.reopened.reset();
    }
    struct stat status {};
    must(fstat(entry.fd, &status), "look at an inherited file");
    if (!entry.reopened) {
      if (!S_ISREG(status.st_mode) || !could_be_changed(entry.fd, status)) continue;
      throw Error(cat("the namespaces engine cannot keep descriptor ", entry.fd, " (", printable(entry.path),
                      ") read-only; pass it through a pipe"));
    }
    if (S_ISREG(status.st_mode)) {
      lseek(entry.reopened.get(), lseek(entry.fd, 0, SEEK_CUR), SEEK_SET);
      entry.original = UniqueFd(fcntl(entry.fd, F_DUPFD_CLOEXEC, 3));
    }
    must(dup2(entry.reopened.get(), entry.fd), "replace an inherited file");
    if (!entry.original) entry.reopened.reset();
  }
}

void ReopenedFiles::hand_back_offsets() const {
  for (const Entry& entry : entries_) {
    if (entry.original) lseek(entry.original.get(), lseek(entry.reopened.get(), 0, SEEK_CUR), SEEK_SET);
  }
}

}  // namespace policyc
