#include "runtime/vm/view_server.h"

#include <dirent.h>
#include <linux/fuse.h>
#include <sys/random.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>

#include "base/files.h"
#include "base/paths.h"

namespace policyc {
namespace {

template <typename T>
std::string fuse_bytes(const T& value, size_t size = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), size};
}

/// What a short request lacks is zero.
template <typename T>
T fuse_argument(std::string_view body) {
  T value{};
  std::memcpy(&value, body.data(), std::min(body.size(), sizeof value));
  return value;
}

class ViewServer {
 public:
  explicit ViewServer(const SystemView& view) : view_(view) { number_for("/", 0); }

  Result<std::string> answer(const fuse_in_header& header, std::string_view body) {
    if (header.opcode == FUSE_INIT) return agree(fuse_argument<fuse_init_in>(body));
    if (header.nodeid == 0 || header.nodeid > nodes_.size()) return Errno{ESTALE};
    const auto& [path, inode] = *nodes_[header.nodeid - 1];
    const auto range = fuse_argument<fuse_read_in>(body);
    const size_t size = std::min<size_t>(range.size, kLargestViewRead);
    switch (header.opcode) {
      case FUSE_LOOKUP:
        return look_up(path, body.substr(0, body.find('\0')));
      case FUSE_GETATTR: {
        const Result<struct stat> status = view_.status(path);
        if (!status) return Errno{status.error()};
        return fuse_bytes(fuse_attr_out{.attr_valid = kSecondsValid, .attr = attributes(header.nodeid, *status)});
      }
      case FUSE_READLINK:
        return view_.link_target(path);
      case FUSE_READ:
        return view_.read(path, inode, static_cast<off_t>(range.offset), size);
      case FUSE_READDIR:
        return read_folder(path, range.offset, size);
      case FUSE_STATFS:
        return fuse_bytes(fuse_statfs_out{{.bsize = 4096, .namelen = NAME_MAX, .frsize = 4096}});
      case FUSE_IOCTL:
        return Errno{ENOTTY};
      default:
        return Errno{ENOSYS};  // For opening and closing, this tells the kernel to do without asking.
    }
  }

 private:
  using Node = std::pair<std::string, ino_t>;
  static constexpr uint64_t kSecondsValid = 86400;
  static constexpr size_t kMostNodes = 2'000'000;

  static std::string agree(const fuse_init_in& offer) {
    constexpr uint32_t kWanted = FUSE_ASYNC_READ | FUSE_PARALLEL_DIROPS | FUSE_CACHE_SYMLINKS;
    return fuse_bytes(fuse_init_out{.major = FUSE_KERNEL_VERSION,
                                    .minor = 31,
                                    .max_readahead = offer.max_readahead,
                                    .flags = offer.flags & kWanted,
                                    .max_write = 4096});
  }

  static fuse_attr attributes(uint64_t number, const struct stat& status) {
    fuse_attr result{.ino = number, .size = static_cast<uint64_t>(status.st_size)};
    result.blocks = status.st_blocks;
    result.atime = result.ctime = result.mtime = status.st_mtim.tv_sec;
    result.atimensec = result.ctimensec = result.mtimensec = status.st_mtim.tv_nsec;
    result.mode = status.st_mode;
    result.nlink = 1;
    result.uid = status.st_uid;
    result.gid = status.st_gid;
    return result;
  }

  uint64_t number_for(const std::string& path, ino_t inode) {
    const auto [found, is_new] = numbers_.try_emplace({path, inode}, nodes_.size() + 1);
    if (is_new) nodes_.push_back(&found->first);
    return found->second;
  }

  Result<std::string> look_up(const std::string& folder, std::string_view name) {
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string_view::npos) return Errno{EINVAL};
    if (nodes_.size() >= kMostNodes) return Errno{ENFILE};
    const std::string path = join_path(folder, name);
    const Result<struct stat> status = view_.status(path);
    if (!status && status.error() != ENOENT) return Errno{status.error()};
    fuse_entry_out entry{.entry_valid = kSecondsValid, .attr_valid = kSecondsValid};  // With no node, it is absent.
    if (status) {
      entry.nodeid = number_for(path, status->st_ino);
      entry.attr = attributes(entry.nodeid, *status);
    }
    return fuse_bytes(entry);
  }

  Result<std::string> read_folder(const std::string& path, uint64_t offset, size_t size) {
    if (offset == 0 || path != listed_) {
      Result<std::vector<FolderEntry>> entries = view_.list(path);
      if (!entries) return Errno{entries.error()};
      listing_ = std::move(*entries);
      listing_.insert(listing_.begin(), {{".", FileType::kFolder}, {"..", FileType::kFolder}});
      listed_ = path;
    }
    std::string reply;
    for (; offset < listing_.size(); ++offset) {
      const auto& [name, type] = listing_[offset];
      if (reply.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + name.size()) > size) break;
      const uint32_t kind = type == FileType::kFolder ? DT_DIR : type == FileType::kLink ? DT_LNK : DT_REG;
      const struct {
        uint64_t inode, next;
        uint32_t name_size, kind;
      } entry{UINT32_MAX, offset + 1, static_cast<uint32_t>(name.size()), kind};
      reply += fuse_bytes(entry) + name;
      reply.resize(FUSE_DIRENT_ALIGN(reply.size()));
    }
    return reply;
  }

  const SystemView& view_;
  std::map<Node, uint64_t> numbers_;
  std::vector<const Node*> nodes_;
  std::string listed_;
  std::vector<FolderEntry> listing_;
};

bool greet_guest(int stream) {
  char first = 0;
  ViewGreeting greeting{};
  return read_exactly(stream, &first, 1) && clock_gettime(CLOCK_REALTIME, &greeting.now) == 0 &&
         getrandom(greeting.seed, sizeof greeting.seed, 0) == sizeof greeting.seed &&
         write_all(stream, fuse_bytes(greeting));
}

}  // namespace

bool read_exactly(int fd, void* buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t got = read(fd, static_cast<char*>(buffer) + done, size - done);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) done += got;
  }
  return true;
}

void serve_view(const SystemView& view, int stream) {
  if (!greet_guest(stream)) return;
  ViewServer server(view);
  fuse_in_header header{};
  while (read_exactly(stream, &header, sizeof header)) {
    if (header.len < sizeof header || header.len > kLargestViewRequest) return;
    std::string body(header.len - sizeof header, '\0');
    if (!read_exactly(stream, body.data(), body.size())) return;
    if (header.opcode == FUSE_FORGET || header.opcode == FUSE_BATCH_FORGET || header.opcode == FUSE_INTERRUPT) continue;
    const Result<std::string> reply = server.answer(header, body);
    const std::string_view content = reply ? std::string_view(*reply) : std::string_view();
    const fuse_out_header start{static_cast<uint32_t>(sizeof start + content.size()), -reply.error(), header.unique};
    if (!write_all(stream, fuse_bytes(start).append(content))) return;
  }
}

}  // namespace policyc
