#include "tests/support/fake_files.h"

#include "base/paths.h"
#include "base/text.h"

namespace policyc::test {

FakeFiles& FakeFiles::file(const std::string& path, std::string content) {
  return add(path, {FileType::kFile, std::move(content)});
}

FakeFiles& FakeFiles::folder(const std::string& path) { return add(path, {FileType::kFolder, {}}); }

FakeFiles& FakeFiles::link(const std::string& path, std::string target) {
  return add(path, {FileType::kLink, std::move(target)});
}

FakeFiles& FakeFiles::special(const std::string& path) { return add(path, {FileType::kOther, {}}); }

FakeFiles& FakeFiles::add(const std::string& path, Node node) {
  const std::string clean = clean_path(path);
  if (const std::string parent(parent_of(clean)); !nodes_.contains(parent)) folder(parent);
  nodes_.insert_or_assign(clean, std::move(node));
  return *this;
}

Result<std::string> FakeFiles::locate(const std::string& path, bool follow_last) const {
  constexpr int kMaxLinks = 40;
  ++calls_;
  std::vector<std::string_view> names = split(path, '/');
  std::string here = "/";
  for (int links = 0; !names.empty();) {
    if (nodes_.at(here).type != FileType::kFolder) return Errno{ENOTDIR};
    const auto next = nodes_.find(clean_path(join_path(here, names.front())));
    names.erase(names.begin());
    if (next == nodes_.end()) return Errno{ENOENT};
    if (next->second.type != FileType::kLink || (names.empty() && !follow_last)) {
      here = next->first;
      continue;
    }
    if (++links > kMaxLinks) return Errno{ELOOP};
    if (next->second.data.starts_with('/')) here = "/";
    const std::vector<std::string_view> target = split(next->second.data, '/');
    names.insert(names.begin(), target.begin(), target.end());
  }
  return here;
}

Result<FileType> FakeFiles::type_of(const std::string& path) const {
  const Result<std::string> key = locate(path, false);
  if (!key) return Errno{key.error()};
  return nodes_.at(*key).type;
}

Result<std::vector<FolderEntry>> FakeFiles::list(const std::string& folder) const {
  const Result<std::string> key = locate(folder, true);
  if (!key) return Errno{key.error()};
  if (nodes_.at(*key).type != FileType::kFolder) return Errno{ENOTDIR};
  std::vector<FolderEntry> entries;
  for (auto node = nodes_.upper_bound(*key); node != nodes_.end() && node->first.starts_with(*key); ++node) {
    if (parent_of(node->first) == *key) entries.push_back({std::string(name_of(node->first)), node->second.type});
  }
  return entries;
}

Result<std::string> FakeFiles::read_link(const std::string& path) const {
  const Result<std::string> key = locate(path, false);
  if (!key) return Errno{key.error()};
  const Node& node = nodes_.at(*key);
  if (node.type != FileType::kLink) return Errno{EINVAL};
  return node.data;
}

Result<std::string> FakeFiles::read(const std::string& path, size_t limit) const {
  const Result<std::string> key = locate(path, true);
  if (!key) return Errno{key.error()};
  const Node& node = nodes_.at(*key);
  if (node.type != FileType::kFile) return Errno{node.type == FileType::kFolder ? EISDIR : EINVAL};
  if (node.data.size() > limit) return Errno{EFBIG};
  return node.data;
}

}  // namespace policyc::test
