#include "runtime/sandbox/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_view.h"
#include "base/text.h"
#include "compiler/targets/landlock.h"

namespace policyc {

std::vector<InheritedFile> vet_inherited_files() {
  const Result<std::vector<FolderEntry>> open_now = disk().list("/proc/self/fd");
  if (!open_now) fail_to("list /proc/self/fd", open_now.error());
  std::vector<InheritedFile> files;
  for (const FolderEntry& entry : *open_now) {
    const int fd = std::stoi(entry.name);
    struct stat status {};
    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) < 0) continue;  // Ours are all close-on-exec.
    const int flags = fcntl(fd, F_GETFL);
    if (S_ISDIR(status.st_mode) || (flags & O_PATH) != 0) {
      if (fd <= STDERR_FILENO)
        throw Error(cat("descriptor ", fd, " is a folder or a path handle; use a file or a pipe"));
      close(fd);
      continue;
    }
    const bool reads = (flags & O_ACCMODE) != O_WRONLY;
    const bool writes = (flags & O_ACCMODE) != O_RDONLY;
    files.push_back(
        {fd, (reads ? landlock::kReadFile : 0) | (writes ? landlock::kWriteFile | landlock::kTruncate : 0)});
  }
  return files;
}

void release_inherited_files(const std::vector<InheritedFile>& files) {
  for (const InheritedFile& file : files) {
    if (file.fd != STDERR_FILENO) close(file.fd);
  }
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  }
}

}  // namespace policyc
