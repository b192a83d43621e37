// The stream of records on a VM's disk: a header, which is written last and has a checksum, then one record for each
// entry. The reader trusts none of it. Host and guest run the same executable, so numbers are in the machine's order.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/vm/workspace_disk.h"

namespace policyc {

inline constexpr size_t kMaxArchiveDepth = 128;
inline constexpr size_t kMaxArchivePath = 4000;
/// Of all paths and link targets together, as the host keeps them in memory.
inline constexpr uint64_t kMaxArchiveNameBytes = uint64_t{256} << 20;

enum class ArchiveKind : uint32_t { kWorkspace = 1, kChanges };
enum class RecordKind : uint16_t { kRoot = 1, kFolder, kFile, kLink, kRemoved };

struct ArchiveRecord {
  RecordKind kind = RecordKind::kFile;
  uint32_t root = 0;  ///< Counts the `kRoot` records of the workspace's stream.
  std::string path;   ///< Beneath the root; empty for the root itself, and for `kRoot`.
  uint32_t mode = 0;
  timespec modified{};
  bool is_locked = false;
  std::string target;   ///< Of a link, or the path of a root.
  uint64_t size = 0;    ///< Of a file's content.
  uint64_t offset = 0;  ///< Where that is on the disk. Set by the reader.
};

/// Throws if a stream of this size may not be written or read.
void check_archive_size(const DiskLimits& limits, uint64_t bytes, uint64_t entries);

/// Checks nothing but the limits of size and count, so tests can write what no honest guest would.
class ArchiveWriter {
 public:
  ArchiveWriter(int disk, ArchiveKind kind, DiskLimits limits);

  /// Takes `record.size` bytes from `content`, and zeros for what it lacks.
  void add(const ArchiveRecord& record, int content = -1);
  /// Returns the bytes used.
  uint64_t finish();

 private:
  void append(std::string_view data);
  void flush();

  int disk_;
  ArchiveKind kind_;
  DiskLimits limits_;
  std::string block_;
  size_t filled_ = 0;
  uint64_t flushed_;
  uint64_t entries_ = 0;
  uint64_t checksum_ = 0;
};

class ArchiveReader {
 public:
  /// Without `limits`, those in the header hold.
  ArchiveReader(int disk, ArchiveKind kind, std::optional<DiskLimits> limits);

  /// The next well-formed record, passing over unread content. Nothing at the end, once the checksum has matched.
  std::optional<ArchiveRecord> next();
  /// Writes the content of the last record to `file`.
  void copy_content(int file);
  const DiskLimits& limits() const { return limits_; }

 private:
  std::string_view take_some(uint64_t most);
  std::string take(size_t size);

  int disk_;
  DiskLimits limits_;
  std::string block_;
  std::string_view unread_;
  uint64_t position_;
  uint64_t end_ = 0;
  uint64_t entries_left_ = 0;
  uint64_t content_left_ = 0;
  uint64_t name_bytes_ = 0;
  uint64_t checksum_ = 0;
  uint64_t expected_checksum_ = 0;
};

/// Exactly `size` bytes of the disk.
std::string read_archive_bytes(int disk, uint64_t offset, size_t size);

[[noreturn]] void reject_archive(std::string_view reason);

}  // namespace policyc
