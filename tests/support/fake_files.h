// A file system in memory, for testing what reads through a FileView.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file_view.h"

namespace policyc::test {

/// Paths are absolute. Adding an entry makes the folders above it. Symlinks are followed as the kernel follows them.
class FakeFiles final : public FileView {
 public:
  FakeFiles& file(const std::string& path, std::string content = {});
  FakeFiles& folder(const std::string& path);
  FakeFiles& link(const std::string& path, std::string target);
  /// A FIFO, socket or device.
  FakeFiles& special(const std::string& path);

  Result<FileType> type_of(const std::string& path) const override;
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override;
  Result<std::string> read_link(const std::string& path) const override;
  Result<std::string> read(const std::string& path, size_t limit) const override;

  /// How many questions have been asked.
  size_t calls() const { return calls_; }

 private:
  struct Node {
    FileType type;
    std::string data;
  };

  FakeFiles& add(const std::string& path, Node node);
  /// The key in `nodes_` of what `path` names.
  Result<std::string> locate(const std::string& path, bool follow_last) const;

  std::map<std::string, Node> nodes_ = {{"/", {FileType::kFolder, {}}}};
  mutable size_t calls_ = 0;
};

}  // namespace policyc::test
