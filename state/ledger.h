// The files that a workspace's commands have made in places where only their own may be changed: entries of /tmp, Unix
// sockets, and nested settings. Each is known by device, inode and birth time, so nothing else can inherit its
// standing.
#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/file_identity.h"
#include "base/file_view.h"
#include "base/unique_fd.h"

namespace policyc {

/// It is also the real file system as that workspace sees it.
class Ledger final : public FileView {
 public:
  /// The one ledger that this process has for the workspace with that private folder. It lasts as long as the process.
  static Ledger& of(const std::string& private_folder);

  /// Opens the file for `record`, which a confined process could not do, and drops what no longer exists.
  /// Without the file, as on a full disk, what is recorded counts only during this run.
  void open_for_writing();

  /// Calls `make`, and if that succeeds records what is then at `name` in `folder`. Nobody is told "no" in between.
  /// A socket is recorded only if `make` binds it.
  long record(int folder, const std::string& name, const std::string& path, const std::function<long()>& make,
              bool binds = false);
  bool contains(const FileIdentity& file) const;

  bool was_made_by_command(const std::string& path) const override;
  Result<FileType> type_of(const std::string& path) const override { return disk().type_of(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return disk().list(folder); }
  Result<std::string> read_link(const std::string& path) const override { return disk().read_link(path); }
  Result<std::string> read(const std::string& path, size_t limit) const override { return disk().read(path, limit); }

 private:
  explicit Ledger(std::string path) : path_(std::move(path)) {}

  std::string content(size_t from = 0) const;
  bool is_untidy() const;
  /// These two need the file's lock.
  void drop_what_has_gone();
  void read_new_records() const;

  std::string path_;
  mutable std::mutex lock_;
  mutable UniqueFd file_;
  std::set<FileIdentity> made_;  ///< By this run, lately.
  mutable std::set<FileIdentity> read_;
  mutable size_t read_to_ = 0;
  mutable std::string last_read_;  ///< The record that ends at `read_to_`. It moves if the file is tidied.
};

}  // namespace policyc
