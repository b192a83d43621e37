#include "runtime/git/set_aside.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {

Result<std::string> set_aside_entry(int folder, const std::string& name) {
  const std::string stem = name.substr(0, 128);
  std::string aside = cat(stem, kRefusedSuffix);
  for (int n = 2; identify(folder, aside); ++n) aside = cat(stem, '.', n, kRefusedSuffix);
  if (renameat(folder, name.c_str(), folder, aside.c_str()) < 0) return Errno{};
  if (const Result<std::string> target = read_link_at(folder, aside)) {
    unlinkat(folder, aside.c_str(), 0);
    const UniqueFd note(openat(folder, aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (note) write_all(note.get(), cat("symlink to ", *target, '\n'));
  }
  return aside;
}

}  // namespace policyc
