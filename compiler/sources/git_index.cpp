#include "compiler/sources/git_index.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/byte_stream.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/passing_faults.h"

namespace policyc {
namespace {

constexpr size_t kMaxGitlinks = 10'000;

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char c : bytes) value = value << 8 | static_cast<unsigned char>(c);
  return value;
}

/// Seven bits a byte, where each byte that is not the last also adds one.
uint64_t take_index_varint(ByteStream& in) {
  uint64_t byte = big_endian(in.take(1));
  uint64_t value = byte & 0x7f;
  while ((byte & 0x80) != 0) {
    byte = big_endian(in.take(1));
    value = (value + 1) << 7 | (byte & 0x7f);
  }
  return value;
}

/// Calls `visit(position, path, is_gitlink)` for each entry. False if they are damaged.
template <typename Visit>
bool visit_index_entries(ByteStream& in, size_t hash_size, const Visit& visit) {
  constexpr uint64_t kHasMoreFlags = 0x4000;
  constexpr uint64_t kLengthMask = 0xfff;
  constexpr size_t kModeAt = 24;           // After the times, device and inode.
  const size_t flags_at = 40 + hash_size;  // After the mode, owner, group, size and object.
  if (in.take(4) != "DIRC") return false;
  const uint64_t version = big_endian(in.take(4));
  if (version < 2 || version > 4) return false;
  std::string previous;
  const uint64_t count = big_endian(in.take(4));
  for (uint64_t position = 0; position < count; ++position) {
    const uint64_t left_before = in.left();
    const std::string_view fixed = in.take(flags_at + 2);
    if (in.failed()) return false;
    const bool is_gitlink = (big_endian({&fixed[kModeAt + 2], 2}) & 0170000) == 0160000;
    const uint64_t flags = big_endian({&fixed[flags_at], 2});
    if ((flags & kHasMoreFlags) != 0) in.take(2);

    if (version == 4) {  // It says how much to drop from the previous path. Git ignores that for the first entry.
      const uint64_t dropped = take_index_varint(in);
      if (position > 0 && dropped > previous.size()) return false;
      if (position > 0) previous.resize(previous.size() - dropped);
    }
    // As in git, the stated length counts for more than the terminator.
    const uint64_t length = flags & kLengthMask;
    std::string_view path = length == kLengthMask ? in.take_until('\0') : in.take(length - previous.size());
    if (in.failed()) return false;
    if (version == 4) path = previous += path;
    visit(position, path, is_gitlink);
    in.take(version == 4 ? 1 : 8 - (left_before - in.left()) % 8);
  }
  return !in.failed();
}

std::string take_index_extension(ByteStream& in, std::string_view name, size_t hash_size) {
  std::string found;
  while (in.left() >= 8 + hash_size) {
    const bool wanted = in.take(4) == name;
    const uint64_t size = big_endian(in.take(4));
    if (wanted) {
      found = in.take(size);
    } else {
      in.skip(size);
    }
  }
  return found;
}

/// Takes a run-length coded (EWAH) bitmap, and calls `visit` with the place of each set bit below `limit`.
template <typename Visit>
void visit_index_bitmap(ByteStream& in, uint64_t limit, const Visit& visit) {
  in.skip(4);
  ByteStream words(in.take(big_endian(in.take(4)) * 8));
  for (uint64_t place = 0; words.left() > 0 && place < limit;) {
    const uint64_t marker = big_endian(words.take(8));
    const uint64_t run_end = std::min(limit, place + (marker >> 1 & 0xffffffff) * 64);
    for (; (marker & 1) != 0 && place < run_end; ++place) visit(place);
    place = run_end;
    for (uint64_t literals = marker >> 33; literals > 0 && words.left() > 0; --literals) {
      const uint64_t word = big_endian(words.take(8));
      for (int bit = 0; bit < 64 && place < limit; ++bit, ++place) {
        if ((word >> bit & 1) != 0) visit(place);
      }
    }
  }
  in.skip(4);
}

std::string shared_index_name(std::string_view hash) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string name = "sharedindex.";
  for (const char c : hash) name += {kDigits[c >> 4 & 15], kDigits[c & 15]};
  return name;
}

class GitlinkReader {
 public:
  GitlinkReader(const FileView& files, const std::string& git_folder, size_t hash_size)
      : files_(files), git_folder_(git_folder), hash_size_(hash_size) {}

  std::vector<std::string> read() {
    const std::string summary =
        ask("index", cat("gitlinks ", hash_size_), [&](ByteStream& index) { return summarise(index); });
    ByteStream in(summary);
    for (std::string_view path; !(path = take_field(in)).empty();) add(path);
    const std::string_view kinds = take_field(in);
    if (in.left() > 0) {
      ask(shared_index_name(in.take(hash_size_)), "", [&](ByteStream& shared) {
        add_shared(shared, in, kinds);
        return std::string();
      });
    }
    return {gitlinks_.begin(), gitlinks_.end()};
  }

 private:
  static std::string_view take_field(ByteStream& in) {
    const std::string_view field = in.take_until('\0');
    in.skip(1);
    return field;
  }

  std::string ask(const std::string& name, std::string key, std::function<std::string(ByteStream&)> answer) const {
    const std::string path = join_path(git_folder_, name);
    Result<std::string> summary = files_.summarise(path, {std::move(key), kMaxGitIndexBytes, std::move(answer)});
    if (summary.error() == EFBIG) {
      throw Error(cat(printable(path), " is larger than ", kMaxGitIndexBytes >> 20,
                      " MiB, so the repositories that it links to cannot be protected"));
    }
    refuse_passing_fault(summary.error(), path);
    return summary ? std::move(*summary) : std::string();
  }

  void add(std::string_view path) {
    if (!path.empty() && path.front() != '\0' && path.size() < PATH_MAX)
      gitlinks_.emplace(path.substr(0, path.find('\0')));
    if (gitlinks_.size() > kMaxGitlinks) {
      throw Error(
          cat(printable(join_path(git_folder_, "index")), " links to more than ", kMaxGitlinks, " repositories"));
    }
  }

  /// The gitlinks and an empty path, each ended by a NUL. For a split index, then a letter for each entry up to the
  /// last gitlink, a NUL, and its `link` extension.
  std::string summarise(ByteStream& index) {
    std::string kinds;
    const bool is_whole =
        visit_index_entries(index, hash_size_, [&](uint64_t position, std::string_view path, bool is_gitlink) {
          if (!is_gitlink) return;
          kinds.resize(position, '-');
          kinds += 'g';
          add(path);
        });
    std::string summary;
    for (const std::string& path : gitlinks_) summary += cat(path, '\0');
    const std::string link = is_whole ? take_index_extension(index, "link", hash_size_) : "";
    return cat(summary, '\0', link.empty() ? "" : cat(kinds, '\0', link));
  }

  /// A split index marks which entries of the shared one are deleted and which are replaced. The replacements are the
  /// split index's first entries, in order and without paths.
  void add_shared(ByteStream& shared, ByteStream& bitmaps, std::string_view kinds) {
    const size_t most_entries = shared.left() / 60;
    std::vector<bool> deleted(most_entries);
    std::vector<bool> became_gitlink(most_entries);
    size_t next = 0;
    visit_index_bitmap(bitmaps, most_entries, [&](uint64_t place) { deleted[place] = true; });
    visit_index_bitmap(bitmaps, most_entries,
                       [&](uint64_t place) { became_gitlink[place] = next < kinds.size() && kinds[next++] == 'g'; });
    visit_index_entries(shared, hash_size_, [&](uint64_t position, std::string_view path, bool is_gitlink) {
      if (became_gitlink[position] || (is_gitlink && !deleted[position])) add(path);
    });
  }

  const FileView& files_;
  const std::string& git_folder_;
  size_t hash_size_;
  std::set<std::string> gitlinks_;
};

}  // namespace

std::vector<std::string> read_gitlinks(const FileView& files, const std::string& git_folder, GitHash hash) {
  return GitlinkReader(files, git_folder, static_cast<size_t>(hash)).read();
}

}  // namespace policyc
