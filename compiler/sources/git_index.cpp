#include "compiler/sources/git_index.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxGitlinks = 10'000;

/// Reads from the front of some bytes. Running out sets `failed`, and gives zeros from then on.
struct IndexCursor {
  std::string_view rest;
  bool failed = false;

  std::string_view bytes(uint64_t count) {
    failed = failed || count > rest.size();
    if (failed) return {};
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  uint64_t number(size_t size) {
    uint64_t value = 0;
    for (const char c : bytes(size)) value = value << 8 | static_cast<unsigned char>(c);
    return value;
  }

  /// Seven bits a byte, where each byte that is not the last also adds one.
  uint64_t varint() {
    uint64_t byte = number(1);
    uint64_t value = byte & 0x7f;
    while ((byte & 0x80) != 0) {
      byte = number(1);
      value = (value + 1) << 7 | (byte & 0x7f);
    }
    return value;
  }
};

/// Calls `visit(position, path, is_gitlink)` for each entry, and returns the bytes that follow them.
template <typename Visit>
std::string_view visit_index_entries(std::string_view index, size_t hash_size, const Visit& visit) {
  constexpr uint64_t kHasMoreFlags = 0x4000;
  constexpr uint64_t kLengthMask = 0xfff;
  IndexCursor in{index};
  if (in.bytes(4) != "DIRC") return {};
  const uint64_t version = in.number(4);
  if (version < 2 || version > 4) return {};
  std::string path;
  const uint64_t count = in.number(4);
  for (uint64_t position = 0; position < count; ++position) {
    const size_t size_before = in.rest.size();
    in.bytes(24);  // Times, device and inode.
    const bool is_gitlink = (in.number(4) & 0170000) == 0160000;
    in.bytes(12 + hash_size);  // Owner, group, size and object.
    const uint64_t flags = in.number(2);
    if ((flags & kHasMoreFlags) != 0) in.bytes(2);

    // Version 4 says how much to drop from the previous path. Git ignores that for the first entry.
    const uint64_t dropped = version == 4 ? in.varint() : path.size();
    if (position > 0 && dropped > path.size()) return {};
    path.resize(position > 0 ? path.size() - dropped : 0);
    // As in git, the stated length counts for more than the terminator.
    const uint64_t length = flags & kLengthMask;
    path += in.bytes(length == kLengthMask ? in.rest.find('\0') : length - path.size());
    if (in.failed) return {};
    visit(position, path, is_gitlink);
    in.bytes(version == 4 ? 1 : 8 - (size_before - in.rest.size()) % 8);
  }
  return in.failed ? std::string_view() : in.rest;
}

std::string_view find_index_extension(std::string_view extensions, std::string_view name, size_t hash_size) {
  std::string_view found;
  for (IndexCursor in{extensions}; !in.failed && in.rest.size() >= 8 + hash_size;) {
    const bool wanted = in.bytes(4) == name;
    const std::string_view content = in.bytes(in.number(4));
    if (wanted) found = content;
  }
  return found;
}

/// Takes a run-length coded (EWAH) bitmap, and calls `visit` with the place of each set bit below `limit`.
template <typename Visit>
void visit_index_bitmap(IndexCursor& in, uint64_t limit, const Visit& visit) {
  in.bytes(4);
  IndexCursor words{in.bytes(in.number(4) * 8)};
  in.bytes(4);
  for (uint64_t place = 0; !words.rest.empty() && place < limit;) {
    const uint64_t marker = words.number(8);
    const uint64_t run_end = std::min(limit, place + (marker >> 1 & 0xffffffff) * 64);
    for (; (marker & 1) != 0 && place < run_end; ++place) visit(place);
    place = run_end;
    for (uint64_t literals = marker >> 33; literals > 0 && !words.rest.empty(); --literals) {
      const uint64_t word = words.number(8);
      for (int bit = 0; bit < 64 && place < limit; ++bit, ++place) {
        if ((word >> bit & 1) != 0) visit(place);
      }
    }
  }
}

std::string read_index_file(const FileView& files, const std::string& path) {
  Result<std::string> content = files.read(path, kMaxGitIndexBytes);
  if (content.error() == EFBIG) {
    throw Error(cat(printable(path), " is larger than ", kMaxGitIndexBytes >> 20,
                    " MiB, so the repositories that it links to cannot be protected"));
  }
  return content ? std::move(*content) : std::string();
}

std::string shared_index_name(std::string_view hash) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string name = "sharedindex.";
  for (const char c : hash) name += {kDigits[c >> 4 & 15], kDigits[c & 15]};
  return name;
}

}  // namespace

std::vector<std::string> read_gitlinks(const FileView& files, const std::string& git_folder, GitHash hash) {
  const auto hash_size = static_cast<size_t>(hash);
  const std::string index_path = join_path(git_folder, "index");
  std::set<std::string> gitlinks;
  const auto add = [&](const std::string& path) {
    if (!path.empty() && path.size() < PATH_MAX) gitlinks.emplace(path.c_str());
    if (gitlinks.size() > kMaxGitlinks) {
      throw Error(cat(printable(index_path), " links to more than ", kMaxGitlinks, " repositories"));
    }
  };

  const std::string index = read_index_file(files, index_path);
  std::vector<bool> is_gitlink_at;
  const std::string_view extensions =
      visit_index_entries(index, hash_size, [&](uint64_t, const std::string& path, bool is_gitlink) {
        is_gitlink_at.push_back(is_gitlink);
        if (is_gitlink) add(path);
      });

  // A split index names a shared one, and marks which of its entries are deleted and which are replaced. The
  // replacements are the split index's first entries, in order and without paths.
  IndexCursor link{find_index_extension(extensions, "link", hash_size)};
  if (!link.rest.empty()) {
    const std::string shared = read_index_file(files, join_path(git_folder, shared_index_name(link.bytes(hash_size))));
    const size_t most_entries = shared.size() / 60;
    std::vector<bool> deleted(most_entries);
    std::vector<bool> became_gitlink(most_entries);
    size_t next = 0;
    visit_index_bitmap(link, most_entries, [&](uint64_t place) { deleted[place] = true; });
    visit_index_bitmap(link, most_entries, [&](uint64_t place) {
      became_gitlink[place] = next < is_gitlink_at.size() && is_gitlink_at[next++];
    });
    visit_index_entries(shared, hash_size, [&](uint64_t position, const std::string& path, bool is_gitlink) {
      if (became_gitlink[position] || (is_gitlink && !deleted[position])) add(path);
    });
  }
  return {gitlinks.begin(), gitlinks.end()};
}

}  // namespace policyc
