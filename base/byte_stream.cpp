#include "base/byte_stream.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/file_view.h"

namespace policyc {
namespace {

constexpr uint64_t kStreamBufferBytes = 64 << 10;

}  // namespace

std::string_view ByteStream::take_until(char end) {
  while (window_.find(end) == std::string_view::npos) {
    if (!fill(std::clamp<uint64_t>(window_.size() * 2, window_.size() + 1, left() + (unread_ == 0 ? 1 : 0)))) return {};
  }
  return take(window_.find(end));
}

void ByteStream::skip(uint64_t count) {
  if (count > left()) {
    fail();
    return;
  }
  const uint64_t held = std::min<uint64_t>(count, window_.size());
  window_.remove_prefix(held);
  offset_ += count - held;
  unread_ -= count - held;
}

bool ByteStream::fill(uint64_t count) {
  if (count > left()) return fail();
  const size_t wanted = std::min(std::max(count, kStreamBufferBytes), left());
  size_t size = window_.size();
  if (size > 0) std::memmove(buffer_.data(), window_.data(), size);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  while (size < wanted) {
    const ssize_t got = pread(file_, buffer_.data() + size, wanted - size, static_cast<off_t>(offset_));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) error_ = errno;
    if (got <= 0) {  // It has been cut short meanwhile.
      unread_ = 0;
      break;
    }
    size += got;
    offset_ += got;
    unread_ -= got;
  }
  window_ = std::string_view(buffer_).substr(0, size);
  return size >= count || fail();
}

bool ByteStream::fail() {
  failed_ = true;
  window_ = {};
  unread_ = 0;
  return false;
}

Result<std::string> FileView::summarise(const std::string& path, const FileQuery& query) const {
  const Result<std::string> content = read(path, query.limit);
  if (!content) return Errno{content.error()};
  ByteStream stream(*content);
  return query.answer(stream);
}

Result<std::string> summarise_open_file(int file, const FileQuery& query) {
  struct stat status {};
  if (fstat(file, &status) < 0) return Errno{};
  if (!S_ISREG(status.st_mode)) return Errno{S_ISDIR(status.st_mode) ? EISDIR : EINVAL};
  if (static_cast<size_t>(status.st_size) > query.limit) return Errno{EFBIG};
  ByteStream stream(file, status.st_size);
  std::string answer = query.answer(stream);
  if (stream.error() != 0) return Errno{stream.error()};
  return answer;
}

}  // namespace policyc
