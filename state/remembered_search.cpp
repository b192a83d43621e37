#include "state/remembered_search.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <map>
#include <type_traits>
#include <utility>

#include "base/parallel.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "state/change_stamp.h"

namespace policyc {
namespace {

/// Each is about a quarter of a millisecond of work, which pays for a thread.
constexpr size_t kStampsForThread = 256;
constexpr size_t kListingsForThread = 32;
/// Saving costs about as much as this many listings, and one more for each `kNodesPerListing`.
constexpr size_t kListingsPerSave = 32;
constexpr size_t kNodesPerListing = 128;

/// An entry that the query picked. The root is the first, and a folder comes before what it holds.
struct SearchNode {
  ChangeStamp stamp;  ///< Of an entered folder, when it had the entries that name it as their parent.
  uint32_t parent = 0;
  uint32_t name_start = 0;
  uint16_t name_size = 0;
  uint16_t depth = 0;
  FileType type = FileType::kFolder;
  bool is_found = false;
  bool is_entered = false;
  bool is_gone = false;
};
static_assert(std::has_unique_object_representations_v<SearchNode>, "it is stored as it is");

struct StampedListing {
  ChangeStamp stamp;
  std::vector<TreePick> picks;
  int error = 0;
};

class RememberedSearch {
 public:
  RememberedSearch(const std::string& root, const TreeQuery& query) : root_(root), query_(query) {}

  /// The count of nodes, the nodes, and their names. Leaves all as it is unless they form a tree.
  void restore(std::string_view memo) {
    uint64_t count = 0;
    if (memo.size() < sizeof count) return;
    std::memcpy(&count, memo.data(), sizeof count);
    memo.remove_prefix(sizeof count);
    if (count == 0 || count > memo.size() / sizeof(SearchNode)) return;
    std::vector<SearchNode> nodes;
    nodes.reserve(count + count / 8);
    nodes.resize(count);
    std::memcpy(nodes.data(), memo.data(), count * sizeof(SearchNode));
    memo.remove_prefix(count * sizeof(SearchNode));
    for (size_t i = 1; i < count; ++i) {
      const SearchNode& node = nodes[i];
      if (node.parent >= i || size_t{node.name_start} + node.name_size > memo.size()) return;
    }
    nodes_ = std::move(nodes);
    names_ = memo;
  }

  std::string memo() const {
    std::vector<SearchNode> nodes = depth_first();
    std::string names;
    for (SearchNode& node : nodes) {
      const size_t start = std::exchange(node.name_start, names.size());
      names.append(names_, start, node.name_size);
    }
    const uint64_t count = nodes.size();
    return cat(std::string_view(reinterpret_cast<const char*>(&count), sizeof count),
               std::string_view(reinterpret_cast<const char*>(nodes.data()), count * sizeof(SearchNode)), names);
  }

  std::vector<TreeFind> run() {
    find_changed_folders();
    // From the top down, so that nothing is listed beneath a folder that has gone.
    while (!due_.empty()) {
      std::vector<uint32_t> folders = std::move(due_.extract(due_.begin()).mapped());
      std::erase_if(folders, [&](uint32_t folder) { return is_cut_off(folder); });
      list_again(folders);
    }
    for (size_t i = 1; i < nodes_.size(); ++i) {
      SearchNode& node = nodes_[i];
      node.is_gone = node.is_gone || nodes_[node.parent].is_gone;
      if (node.is_found && !node.is_gone) finds_.push_back({path_of(i), node.type});
    }
    sort_finds(finds_);
    return std::move(finds_);
  }

  bool is_worth_saving() const { return newly_stamped_ > kListingsPerSave + nodes_.size() / kNodesPerListing; }

 private:
  using PathBuffer = std::array<char, PATH_MAX>;

  std::string_view name_at(size_t node) const {
    return {names_.data() + nodes_[node].name_start, nodes_[node].name_size};
  }

  std::string path_of(size_t node) const {
    return node == 0 ? root_ : join_path(path_of(nodes_[node].parent), name_at(node));
  }

  /// The nodes that have not gone. In this order neighbours share most of their paths, which the kernel finds sooner.
  std::vector<SearchNode> depth_first() const {
    std::vector<uint32_t> sizes(nodes_.size(), 1);
    for (size_t i = nodes_.size() - 1; i > 0; --i) {
      if (!nodes_[i].is_gone) sizes[nodes_[i].parent] += sizes[i];
    }
    std::vector<SearchNode> ordered(sizes[0], nodes_[0]);
    std::vector<uint32_t> places(nodes_.size());
    std::vector<uint32_t> filled(nodes_.size(), 1);
    for (size_t i = 1; i < nodes_.size(); ++i) {
      if (nodes_[i].is_gone) continue;
      const uint32_t parent = nodes_[i].parent;
      places[i] = places[parent] + filled[parent];
      filled[parent] += sizes[i];
      ordered[places[i]] = nodes_[i];
      ordered[places[i]].parent = places[parent];
    }
    return ordered;
  }

  /// Written backwards from the buffer's end. Null if it is too long, or `above` is not above.
  const char* path_from(size_t above, size_t node, PathBuffer& buffer) const {
    size_t start = buffer.size() - 1;
    buffer[start] = '\0';
    for (; node > above; node = nodes_[node].parent) {
      const std::string_view name = name_at(node);
      if (name.size() >= start) return nullptr;
      if (start != buffer.size() - 1) buffer[--start] = '/';
      start -= name.size();
      std::ranges::copy(name, &buffer[start]);
    }
    return node == above ? &buffer[start] : nullptr;
  }

  bool is_cut_off(size_t node) const {
    while (node != 0 && !nodes_[node].is_gone) node = nodes_[node].parent;
    return node != 0;
  }

  /// Takes the stamp from each folder that no longer has it. The paths start at the folder that holds all of them.
  void check_stamps(size_t begin, size_t end) {
    uint32_t above = nodes_[begin].parent;
    for (size_t i = begin; i < end; ++i) above = std::min(above, nodes_[i].parent);
    const UniqueFd folder(open(path_of(above).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    PathBuffer buffer;
    for (size_t i = begin; i < end; ++i) {
      if (!nodes_[i].stamp) continue;
      const char* path = path_from(above, i, buffer);
      if (!folder || path == nullptr || current_stamp(folder.get(), path) != nodes_[i].stamp) nodes_[i].stamp = {};
    }
  }

  void find_changed_folders() {
    if (nodes_.size() > 1) {
      in_parallel(nodes_.size(), kStampsForThread, [&](size_t begin, size_t end) { check_stamps(begin, end); });
    } else {
      nodes_[0].stamp = {};
    }
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      const SearchNode& node = nodes_[i];
      if (node.is_entered && !node.stamp) due_[node.depth].push_back(i);
      if (i != 0 && !nodes_[node.parent].stamp) former_entries_[node.parent].push_back(i);
    }
  }

  StampedListing list(const std::string& path) const {
    const UniqueFd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return {{}, {}, errno};
    const ChangeStamp stamp = stamp_before_listing(folder.get());
    const Result<std::vector<FolderEntry>> entries = list_open_folder(folder.get());
    if (!entries) return {{}, {}, entries.error()};
    return {stamp, query_.pick(path, *entries)};
  }

  void list_again(const std::vector<uint32_t>& folders) {
    std::vector<StampedListing> listings(folders.size());
    in_parallel(folders.size(), kListingsForThread, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) listings[i] = list(path_of(folders[i]));
    });
    for (size_t i = 0; i < folders.size(); ++i) {
      // With few descriptors to spare, another thread may have held the last.
      if (listings[i].error == EMFILE) listings[i] = list(path_of(folders[i]));
      take_listing(folders[i], listings[i]);
    }
  }

  void take_listing(uint32_t folder, const StampedListing& listing) {
    if (listing.error != 0) finds_.push_back({path_of(folder), FileType::kFolder, listing.error});
    nodes_[folder].stamp = listing.stamp;
    if (listing.stamp) ++newly_stamped_;

    // A subfolder that is still there keeps what is known of it, as its own stamp vouches for that.
    std::map<std::string, uint32_t, std::less<>> subfolders;
    if (const auto former = former_entries_.find(folder); former != former_entries_.end()) {
      for (const uint32_t node : former->second) {
        nodes_[node].is_gone = true;
        if (nodes_[node].is_entered) subfolders.emplace(name_at(node), node);
      }
    }
    const auto depth = static_cast<uint16_t>(nodes_[folder].depth + 1);
    for (const auto& [entry, is_found, is_entered] : listing.picks) {
      if (const auto known = is_entered ? subfolders.find(entry.name) : subfolders.end(); known != subfolders.end()) {
        nodes_[known->second].is_gone = false;
        nodes_[known->second].is_found = is_found;
        continue;
      }
      if (is_entered) due_[depth].push_back(nodes_.size());
      nodes_.push_back({{},
                        folder,
                        static_cast<uint32_t>(names_.size()),
                        static_cast<uint16_t>(entry.name.size()),
                        depth,
                        entry.type,
                        is_found,
                        is_entered});
      names_ += entry.name;
    }
  }

  const std::string& root_;
  const TreeQuery& query_;
  std::vector<SearchNode> nodes_ = {{.stamp = {}, .is_entered = true}};
  std::string names_;
  std::map<uint16_t, std::vector<uint32_t>> due_;             ///< The folders to list, by depth.
  std::map<uint32_t, std::vector<uint32_t>> former_entries_;  ///< Of each folder that has changed.
  std::vector<TreeFind> finds_;
  size_t newly_stamped_ = 0;
};

}  // namespace

std::vector<TreeFind> remembered_search(const MemoStore& memos, const std::string& root, const TreeQuery& query) {
  const std::string key = cat("tree", '\0', root, '\0', query.key);
  RememberedSearch search(root, query);
  if (const std::optional<std::string> memo = memos.load(key)) search.restore(*memo);
  std::vector<TreeFind> finds = search.run();
  if (search.is_worth_saving()) memos.save(key, search.memo());
  return finds;
}

}  // namespace policyc
