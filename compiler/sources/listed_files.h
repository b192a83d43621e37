// A FileView that remembers, so that asking after many names in one folder costs one listing. It throws on a
// passing fault, so that its callers can take any error to mean that nothing is there.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file_view.h"

namespace policyc {

class ListedFiles final : public FileView {
 public:
  explicit ListedFiles(const FileView& files) : files_(files) {}

  /// Lists `folder` unless that has been done. Empty if it cannot be listed. The reference stays valid.
  const std::vector<FolderEntry>& entries(const std::string& folder) const;
  bool is(const std::string& path, FileType type) const;

  Result<FileType> type_of(const std::string& path) const override;
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override;
  Result<std::string> read_link(const std::string& path) const override;
  Result<std::string> read(const std::string& path, size_t limit) const override;
  Result<std::string> summarise(const std::string& path, const FileQuery& query) const override;

 private:
  const FileView& files_;
  std::vector<FolderEntry> none_;
  mutable std::map<std::string, Result<std::vector<FolderEntry>>, std::less<>> listings_;
  mutable std::map<std::string, Result<FileType>, std::less<>> types_;
};

}  // namespace policyc
