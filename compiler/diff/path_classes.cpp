#include "compiler/diff/path_classes.h"

#include <deque>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/diff/name_classes.h"

namespace policyc::diff {
namespace {

/// Where the patterns stand at one path. Paths with one signature have the same classes beneath them.
struct Standing {
  std::vector<uint64_t> signature;
  std::set<std::string> next_names = {".git", ".", ".."};  ///< As patterns.
  bool first_is_alive = false;
};

enum Stage : uint8_t { kAboveBase, kUnderWay, kMatchedHere, kMatchedAbove };

Standing standing_at(const std::vector<TrackedPattern>& patterns, const std::string& path) {
  Standing standing;
  std::set<size_t> depths;
  for (const auto& [pattern, is_ranked] : patterns) {
    if (const auto length = is_ranked ? pattern->matched_length(path) : std::nullopt) depths.insert(*length);
  }
  for (size_t i = 0; i < patterns.size(); ++i) {
    const PathPattern& pattern = *patterns[i].pattern;
    const auto note = [&](Stage stage, uint64_t value) {
      standing.signature.insert(standing.signature.end(), {i, stage, value});
      standing.first_is_alive |= i == 0;
    };
    if (const std::optional<size_t> length = pattern.matched_length(path)) {
      note(*length == path.size() ? kMatchedHere : kMatchedAbove,
           patterns[i].is_ranked ? std::distance(depths.begin(), depths.find(*length)) : 0);
    } else if (is_within(path, pattern.base())) {
      PathPattern::Progress progress = pattern.start();
      for (const std::string_view name : split(relative_to(path, pattern.base()), '/')) {
        progress = pattern.step(progress, name);
      }
      if (progress == 0) continue;
      note(kUnderWay, progress);
      const std::string glob = pattern.glob();
      for (const std::string_view component : split(glob, '/')) {
        if ((progress & 1) != 0 && component != "**") standing.next_names.emplace(component);
        progress >>= 1;
      }
    } else if (is_within(pattern.base(), path)) {
      note(kAboveBase, path.size());
      const std::string_view rest = relative_to(pattern.base(), path);
      standing.next_names.insert(escape_wildcards(rest.substr(0, rest.find('/'))));
    }
  }
  return standing;
}

}  // namespace

bool any_path_class(const std::vector<TrackedPattern>& patterns, Work& work,
                    const std::function<bool(const std::string&)>& visit) {
  const PathPattern& first = *patterns.front().pattern;
  std::set<std::vector<uint64_t>> seen;
  std::deque<std::pair<std::string, std::set<std::string>>> queue;
  const auto reach = [&](const std::string& path) {
    work.spend(patterns.size() * 4 + path.size());
    Standing standing = standing_at(patterns, path);
    if (!standing.first_is_alive || !seen.insert(std::move(standing.signature)).second) return false;
    queue.emplace_back(path, std::move(standing.next_names));
    return first.covers(path) && visit(path);
  };
  if (reach(first.base())) return true;
  for (; !queue.empty(); queue.pop_front()) {
    const auto& [folder, wanted] = queue.front();
    for (const std::string& name : name_classes({wanted.begin(), wanted.end()}, '/', false, work)) {
      if (name != "." && name != ".." && reach(join_path(folder, name))) return true;
    }
  }
  return false;
}

}  // namespace policyc::diff
