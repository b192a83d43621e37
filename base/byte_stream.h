// Reads a large file from front to back through a small buffer, which is several times quicker than holding all of it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace policyc {

/// Asking for more than is left sets `failed`, and gives nothing from then on. A view lasts until the next call.
class ByteStream {
 public:
  explicit ByteStream(std::string_view bytes) : window_(bytes) {}
  /// The first `size` bytes of an open file.
  ByteStream(int file, uint64_t size) : file_(file), unread_(size) {}
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  std::string_view take(uint64_t count) {
    if (count > window_.size() && !fill(count)) return {};
    const std::string_view taken(window_.data(), count);
    window_.remove_prefix(count);
    return taken;
  }

  /// All that comes before the next `end`, which is left in place.
  std::string_view take_until(char end);
  void skip(uint64_t count);

  uint64_t left() const { return window_.size() + unread_; }
  bool failed() const { return failed_; }
  /// The errno of a read that failed, or 0.
  int error() const { return error_; }

 private:
  bool fill(uint64_t count);
  bool fail();

  std::string_view window_;
  std::string buffer_;
  int file_ = -1;
  uint64_t offset_ = 0;
  uint64_t unread_ = 0;
  bool failed_ = false;
  int error_ = 0;
};

/// A question about a file's content whose answer is short.
struct FileQuery {
  /// Two queries with the same key answer alike. Empty if the answer is not worth keeping.
  std::string key;
  size_t limit;
  std::function<std::string(ByteStream&)> answer;
};

/// `FileView::summarise` for a real file that is open. Its errors are those of `read_file`.
Result<std::string> summarise_open_file(int file, const FileQuery& query);

}  // namespace policyc
