// The real file system as a run or a hook sees it: with the workspace's ledger, and with the memos that spare a large
// project from being read through at every command.
#pragma once

#include <string>

#include "base/file_view.h"
#include "state/memo_store.h"

namespace policyc {

class WorkspaceView final : public FileView {
 public:
  /// It lasts as long as the process. With no `home`, nothing is remembered.
  static const WorkspaceView& of(const std::string& private_folder, const std::string& home);

  WorkspaceView(const FileView& ledger, std::string home) : ledger_(ledger), memos_(std::move(home)) {}

  Result<FileType> type_of(const std::string& path) const override { return disk().type_of(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return disk().list(folder); }
  Result<std::string> read_link(const std::string& path) const override { return disk().read_link(path); }
  Result<std::string> read(const std::string& path, size_t limit) const override { return disk().read(path, limit); }
  bool was_made_by_command(const std::string& path) const override { return ledger_.was_made_by_command(path); }

  std::vector<TreeFind> search(const std::string& root, const TreeQuery& query) const override;
  Result<std::string> summarise(const std::string& path, const FileQuery& query) const override;

 private:
  const FileView& ledger_;
  MemoStore memos_;
};

}  // namespace policyc
