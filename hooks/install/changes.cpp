#include "hooks/install/changes.h"

#include <unistd.h>

#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

std::optional<std::string> present_content(const std::string& path) {
  Result<std::string> content = read_file(path, size_t{32} << 20);
  if (content) return std::move(*content);
  if (content.error() != ENOENT) fail_to(cat("read ", path), content.error());
  return std::nullopt;
}

/// The lines of `text` that `other` does not have as many of.
std::string lines_only_in(std::string_view text, std::string_view other, char mark) {
  const std::vector<std::string_view> other_lines = split(other, '\n');
  std::multiset<std::string_view> unmatched(other_lines.begin(), other_lines.end());
  std::string shown;
  for (std::string_view line : split(text, '\n')) {
    if (unmatched.extract(line)) continue;
    if (line.ends_with('\r')) line.remove_suffix(1);
    shown += cat("  ", mark, ' ', printable(line), '\n');
  }
  return shown;
}

}  // namespace

std::vector<FileChange> pending_changes(std::vector<FileChange> changes) {
  std::erase_if(changes, [](const FileChange& change) { return present_content(change.path) == change.content; });
  return changes;
}

std::string describe_change(const FileChange& change) {
  if (!change.content) return cat("remove ", printable(change.path), '\n');
  const std::optional<std::string> before = present_content(change.path);
  return cat(before ? "change " : "create ", printable(change.path), '\n',
             lines_only_in(before.value_or(""), *change.content, '-'),
             lines_only_in(*change.content, before.value_or(""), '+'));
}

void apply_change(const FileChange& change) {
  if (change.content) {
    const std::string path = resolve_path(disk(), change.path).path;
    make_folders(std::string(parent_of(path)));
    write_file_atomically(path, *change.content);
    return;
  }
  if (unlink(change.path.c_str()) < 0) fail_to(cat("remove ", change.path));
  // An agent's own folder stays, even if it is empty now.
  for (std::string folder(parent_of(change.path));
       folder.find("/policyc") != std::string::npos && rmdir(folder.c_str()) == 0;) {
    folder.resize(parent_of(folder).size());
  }
}

}  // namespace policyc
