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
