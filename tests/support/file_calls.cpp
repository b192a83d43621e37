#include "tests/support/file_calls.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc::test {
namespace {

void describe_entries(const std::string& top, const std::string& folder, TreeDetail detail, Lines& lines) {
  const auto entries = disk().list(folder);
  if (!entries) fail_to(cat("list ", folder), entries.error());
  for (const auto& [name, type] : *entries) {
    const std::string path = join_path(folder, name);
    struct stat status {};
    must(lstat(path.c_str(), &status), "look at a scratch file");
    std::string line = cat(relative_to(path, top), " mode=", status.st_mode, " owner=", status.st_uid);
    if (type == FileType::kFolder) {
      describe_entries(top, path, detail, lines);
    } else {
      const auto content = type == FileType::kLink ? disk().read_link(path) : disk().read(path, size_t{1} << 20);
      std::string_view text = content ? std::string_view(*content) : "";
      if (is_within(text, top)) text.remove_prefix(top.size());
      line += cat(" links=", status.st_nlink, ' ', in_quotes(text));
    }
    if (detail == TreeDetail::kExact) line += cat(" inode=", status.st_ino);
    if (detail == TreeDetail::kExact && type != FileType::kFolder) {
      line += cat(" changed=", status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec);
    }
    lines.push_back(std::move(line));
  }
}

}  // namespace

void install_test_program(const World& world, const std::string& name) {
  std::filesystem::copy_file(build_path(name), world.path(cat("bin/", name)));
}

Lines bare_calls(const Lines& calls) {
  Lines argv = {"file_calls"};
  argv.insert(argv.end(), calls.begin(), calls.end());
  return argv;
}

Lines sandboxed_calls(const Lines& calls, const Lines& flags) {
  Lines argv = {"policyc", "run"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  argv.insert(argv.end(), {"--", "file_calls"});
  argv.insert(argv.end(), calls.begin(), calls.end());
  return argv;
}

Lines lines_of(const std::string& text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

std::string describe_tree(const std::string& folder, TreeDetail detail) {
  Lines lines;
  describe_entries(folder, folder, detail, lines);
  std::ranges::sort(lines);
  return join(lines, "\n");
}

}  // namespace policyc::test
