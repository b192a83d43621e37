#include "compiler/sources/glob_matches.h"

#include <map>

#include "base/paths.h"
#include "base/text.h"
#include "base/tree_search.h"

namespace policyc {
namespace {

/// A pattern, part of the way down from its base.
struct GlobUnderWay {
  const PathPattern* pattern;
  PathPattern::Progress progress;
};

/// Those that have not matched yet, and still could beneath `folder`.
std::vector<GlobUnderWay> globs_under_way(const std::vector<const PathRule*>& rules, std::string_view folder) {
  const std::vector<std::string_view> names = split(relative_to(folder, rules.front()->pattern.base()), '/');
  std::vector<GlobUnderWay> globs;
  for (const PathRule* rule : rules) {
    PathPattern::Progress progress = rule->pattern.start();
    for (auto name = names.begin(); name != names.end() && progress != 0; ++name) {
      progress = rule->pattern.step(progress, *name);
      if (rule->pattern.is_match(progress)) progress = 0;
    }
    if (progress != 0) globs.push_back({&rule->pattern, progress});
  }
  return globs;
}

TreeQuery glob_query(const std::vector<const PathRule*>& rules) {
  std::string key = "globs";
  for (const PathRule* rule : rules) key += cat('\0', rule->pattern.glob());
  return {std::move(key), [&rules](const std::string& folder, const std::vector<FolderEntry>& entries) {
            const std::vector<GlobUnderWay> globs = globs_under_way(rules, folder);
            std::vector<TreePick> picks;
            for (const FolderEntry& entry : entries) {
              bool is_found = false;
              bool is_entered = false;
              for (const auto& [pattern, progress] : globs) {
                const PathPattern::Progress next = pattern->step(progress, entry.name);
                if (pattern->is_match(next)) {
                  is_found = true;
                } else if (next != 0 && entry.type == FileType::kFolder) {
                  is_entered = true;
                }
              }
              if (is_found || is_entered) picks.push_back({entry, is_found, is_entered});
            }
            return picks;
          }};
}

bool bears_on(const TreeFind& find, const PathPattern& pattern) {
  if (find.error == 0) return pattern.matched_length(find.path) == find.path.size();
  return find.error != ENOENT && find.error != ENOTDIR && !pattern.covers(find.path) &&
         pattern.reaches_beneath(find.path);
}

}  // namespace

std::vector<GlobMatch> match_globs(const PathRules& globs, const FileView& files) {
  std::map<std::string, std::vector<const PathRule*>> by_base;
  for (const PathRule& rule : globs) by_base[rule.pattern.base()].push_back(&rule);
  std::vector<GlobMatch> matches;
  for (const auto& [base, rules] : by_base) {
    for (const TreeFind& find : files.search(base, glob_query(rules))) {
      for (const PathRule* rule : rules) {
        if (bears_on(find, rule->pattern)) matches.push_back({rule, find});
      }
    }
  }
  return matches;
}

}  // namespace policyc
