// The compiler's only window on the file system, so that it can be tested without a disk.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace policyc {

enum class FileType : uint8_t { kFile, kFolder, kLink, kOther };

FileType type_from_mode(mode_t mode);

struct FolderEntry {
  std::string name;
  FileType type;
};

/// An entry that a search was after or, with an `error`, a folder that it could not list.
struct TreeFind {
  std::string path;
  FileType type;
  int error = 0;

  bool operator==(const TreeFind&) const = default;
};

struct FileQuery;  // base/byte_stream.h
struct TreeQuery;  // base/tree_search.h

class FileView {
 public:
  virtual ~FileView() = default;

  /// What is at `path`, without following a last symlink.
  virtual Result<FileType> type_of(const std::string& path) const = 0;
  /// The entries of a folder in no particular order, without "." and "..".
  virtual Result<std::vector<FolderEntry>> list(const std::string& folder) const = 0;
  virtual Result<std::string> read_link(const std::string& path) const = 0;
  /// The content of a regular file; EFBIG past `limit` bytes.
  virtual Result<std::string> read(const std::string& path, size_t limit) const = 0;

  /// What `query` finds beneath `root`, in order. A view may have a quicker way than `list` to the same answer.
  virtual std::vector<TreeFind> search(const std::string& root, const TreeQuery& query) const;
  /// What `query` makes of a regular file. A view may have a quicker way than `read` to the same answer.
  virtual Result<std::string> summarise(const std::string& path, const FileQuery& query) const;

  /// Whether a sandboxed command of this workspace made what is at `path`. Only a view with a ledger can tell.
  virtual bool was_made_by_command(const std::string& /*path*/) const { return false; }
};

/// The real file system.
const FileView& disk();

struct ResolvedPath {
  std::string path;                ///< Clean and free of symlinks. Its tail need not exist.
  std::vector<std::string> links;  ///< Where each symlink on the way is, in the order met.
};

/// Follows every symlink in the absolute `path`, dangling ones too. A loop is left at one of its links.
ResolvedPath resolve_path(const FileView& files, std::string_view path);

}  // namespace policyc
