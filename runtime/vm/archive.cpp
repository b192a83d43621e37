#include "runtime/vm/archive.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::array<char, 8> kArchiveMagic = {'p', 'o', 'l', 'i', 'c', 'y', 'c', 'D'};
constexpr uint32_t kArchiveVersion = 1;
constexpr size_t kArchiveBlock = size_t{256} << 10;

struct ArchiveHeader {
  std::array<char, 8> magic;
  uint32_t version;
  ArchiveKind kind;
  uint64_t end;
  uint64_t entries;
  uint64_t checksum;
  uint64_t most_bytes;
  uint64_t most_entries;
};

/// The path follows, then the target, then the content.
struct RecordHead {
  RecordKind kind;
  uint16_t is_locked;
  uint32_t root;
  uint32_t mode;
  uint32_t path_size;
  uint32_t target_size;
  uint32_t nanoseconds;
  int64_t seconds;
  uint64_t size;
};

template <typename Plain>
std::string_view archive_bytes_of(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename Plain>
Plain archive_value_of(const std::string& bytes) {
  Plain value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

/// It finds accidents only, as a guest can sum whatever it likes. So it is made to be cheap under emulation.
uint64_t add_to_checksum(uint64_t sum, std::string_view block) {
  const char* const data = block.data();
  const size_t size = block.size();
  for (size_t at = 0; at < size; at += sizeof sum) {
    uint64_t word = 0;
    if (size - at >= sizeof word) {
      std::memcpy(&word, data + at, sizeof word);
    } else {
      std::memcpy(&word, data + at, size - at);
    }
    sum = (sum ^ word) * 0x9e3779b97f4a7c15 + 1;
    sum ^= sum >> 32;
  }
  return sum;
}

void write_archive_bytes(int disk, uint64_t offset, std::string_view data) {
  if (lseek(disk, static_cast<off_t>(offset), SEEK_SET) < 0 || !write_all(disk, data)) fail_to("write the VM's disk");
}

bool is_plain_record_path(std::string_view path) {
  if (path.empty()) return true;
  const std::vector<std::string_view> names = split(path, '/');
  const auto is_plain = [](std::string_view name) { return name != "." && name != ".." && name.size() <= NAME_MAX; };
  return path.find('\0') == std::string_view::npos && names.size() <= kMaxArchiveDepth &&
         names.size() == static_cast<size_t>(std::ranges::count(path, '/')) + 1 && std::ranges::all_of(names, is_plain);
}

}  // namespace

void reject_archive(std::string_view reason) { throw Error(cat("the VM's disk is not valid: ", reason)); }

void check_archive_size(const DiskLimits& limits, uint64_t bytes, uint64_t entries) {
  if (bytes > limits.bytes) throw Error(cat("a VM's disk carries at most ", limits.bytes >> 20, " MiB of files"));
  if (entries > limits.entries) throw Error(cat("a VM's disk carries at most ", limits.entries, " files and folders"));
}

std::string read_archive_bytes(int disk, uint64_t offset, size_t size) {
  std::string data(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t got = pread(disk, data.data() + done, size - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (must(got, "read the VM's disk") == 0) reject_archive("it is cut short");
    done += got;
  }
  return data;
}

ArchiveWriter::ArchiveWriter(int disk, ArchiveKind kind, DiskLimits limits)
    : disk_(disk), kind_(kind), limits_(limits), block_(kArchiveBlock, '\0'), flushed_(sizeof(ArchiveHeader)) {
  write_archive_bytes(disk_, 0, archive_bytes_of(ArchiveHeader{}));
}

void ArchiveWriter::add(const ArchiveRecord& record, int content) {
  const uint64_t names = record.path.size() + record.target.size();
  check_archive_size(limits_, flushed_ + filled_ + sizeof(RecordHead) + names + record.size, ++entries_);
  append(archive_bytes_of(
      RecordHead{record.kind, record.is_locked, record.root, record.mode, static_cast<uint32_t>(record.path.size()),
                 static_cast<uint32_t>(record.target.size()), static_cast<uint32_t>(record.modified.tv_nsec),
                 record.modified.tv_sec, record.size}));
  append(record.path);
  append(record.target);
  for (uint64_t left = record.size; left > 0;) {
    const size_t wanted = std::min<uint64_t>(left, block_.size() - filled_);
    const ssize_t got = content < 0 ? 0 : read(content, block_.data() + filled_, wanted);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_to(cat("read ", printable(record.path)));
    if (got == 0) std::memset(block_.data() + filled_, 0, wanted);
    const size_t added = got == 0 ? wanted : got;
    filled_ += added;
    left -= added;
    if (filled_ == block_.size()) flush();
  }
}

void ArchiveWriter::append(std::string_view data) {
  while (!data.empty()) {
    const size_t added = data.copy(block_.data() + filled_, block_.size() - filled_);
    data.remove_prefix(added);
    filled_ += added;
    if (filled_ == block_.size()) flush();
  }
}

void ArchiveWriter::flush() {
  const std::string_view data(block_.data(), filled_);
  checksum_ = add_to_checksum(checksum_, data);
  write_archive_bytes(disk_, flushed_, data);
  flushed_ += std::exchange(filled_, 0);
}

uint64_t ArchiveWriter::finish() {
  flush();
  const ArchiveHeader header{kArchiveMagic, kArchiveVersion, kind_,         flushed_,
                             entries_,      checksum_,       limits_.bytes, limits_.entries};
  write_archive_bytes(disk_, 0, archive_bytes_of(header));
  return flushed_;
}

ArchiveReader::ArchiveReader(int disk, ArchiveKind kind, std::optional<DiskLimits> limits)
    : disk_(disk), position_(sizeof(ArchiveHeader)) {
  const auto header = archive_value_of<ArchiveHeader>(read_archive_bytes(disk, 0, sizeof(ArchiveHeader)));
  if (header.magic != kArchiveMagic || header.kind != kind) {
    throw Error(kind == ArchiveKind::kChanges ? "the VM ended before it had handed back its changes"
                                              : "the VM's disk holds no workspace");
  }
  if (header.version != kArchiveVersion) reject_archive(cat("its format has the unknown version ", header.version));
  limits_ = limits.value_or(DiskLimits{header.most_bytes, header.most_entries});
  check_archive_size(limits_, header.end, header.entries);
  if (header.end < position_) reject_archive("it is cut short");
  end_ = header.end;
  entries_left_ = header.entries;
  expected_checksum_ = header.checksum;
}

std::string_view ArchiveReader::take_some(uint64_t most) {
  if (unread_.empty()) {
    if (position_ == end_) reject_archive("it is cut short");
    block_ = read_archive_bytes(disk_, position_, std::min<uint64_t>(kArchiveBlock, end_ - position_));
    checksum_ = add_to_checksum(checksum_, block_);
    unread_ = block_;
  }
  const std::string_view some = unread_.substr(0, most);
  unread_.remove_prefix(some.size());
  position_ += some.size();
  return some;
}

std::string ArchiveReader::take(size_t size) {
  std::string data;
  while (data.size() < size) data += take_some(size - data.size());
  return data;
}

void ArchiveReader::copy_content(int file) {
  while (content_left_ > 0) {
    const std::string_view some = take_some(content_left_);
    if (!write_all(file, some)) fail_to("unpack the workspace");
    content_left_ -= some.size();
  }
}

std::optional<ArchiveRecord> ArchiveReader::next() {
  while (content_left_ > 0) content_left_ -= take_some(content_left_).size();
  if (entries_left_ == 0) {
    if (position_ != end_ || checksum_ != expected_checksum_) reject_archive("its checksum does not match");
    return std::nullopt;
  }
  --entries_left_;
  const auto head = archive_value_of<RecordHead>(take(sizeof(RecordHead)));
  const bool has_target = head.kind == RecordKind::kLink || head.kind == RecordKind::kRoot;
  if (head.kind < RecordKind::kRoot || head.kind > RecordKind::kRemoved) reject_archive("an entry of an unknown kind");
  if ((head.mode & ~0777U) != 0) reject_archive("a mode with more than permissions");
  if (head.nanoseconds >= 1'000'000'000) reject_archive("a time that cannot be");
  name_bytes_ += uint64_t{head.path_size} + head.target_size;
  if (head.path_size > kMaxArchivePath || head.target_size >= PATH_MAX || name_bytes_ > kMaxArchiveNameBytes)
    reject_archive("names that are too long");
  if (has_target != (head.target_size > 0) || (head.kind != RecordKind::kFile && head.size > 0))
    reject_archive("an entry whose parts do not fit its kind");

  ArchiveRecord record{head.kind, head.root, take(head.path_size), head.mode, {head.seconds, head.nanoseconds}};
  record.is_locked = head.is_locked != 0;
  record.target = take(head.target_size);
  if (!is_plain_record_path(record.path) || record.target.find('\0') != std::string::npos)
    reject_archive(cat("the name ", in_quotes(record.path.substr(0, 200))));
  if (head.size > end_ - position_) reject_archive("it is cut short");
  record.size = content_left_ = head.size;
  record.offset = position_;
  return record;
}

}  // namespace policyc
