// A search tool reads every file beneath a folder, so it is refused only if a hidden one is really among them.
// A copy of a folder is judged in the same way.
#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "hooks/judge_paths.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr size_t kMostSearchedEntries = 500000;
constexpr size_t kLongestSearchGlob = 1024;

/// A search tool's globs, in ripgrep's syntax. Where they are not understood, every file passes.
class SearchGlobs {
 public:
  explicit SearchGlobs(std::string_view text)
      : is_understood_(text.size() <= kLongestSearchGlob && std::ranges::all_of(text, is_plain)) {
    if (!is_understood_) return;
    for (const std::string_view part : split(text, ' ')) {
      const bool has_braces = part.find('{') != std::string_view::npos;
      for (const std::string_view glob : has_braces ? std::vector{part} : split(part, ',')) add(glob);
    }
  }

  /// The last glob that matches decides. If none does, a file passes unless some glob selects files.
  bool pass(const std::string& path) const {
    if (!is_understood_) return true;
    bool passes = std::ranges::all_of(globs_, [](const std::string& glob) { return glob.starts_with('!'); });
    for (const std::string_view glob : globs_) {
      if (glob.starts_with('!')) {
        passes = passes && !name_matches(glob.substr(glob.starts_with("!**/") ? 4 : 1), name_of(path));
      } else {
        passes = passes || may_select(glob, path);
      }
    }
    return passes;
  }

 private:
  /// A tool also splits its globs at control characters and at spaces beyond ASCII.
  static bool is_plain(char c) { return c >= ' ' && c <= '~' && c != '[' && c != '\\' && c != '#'; }

  void add(std::string_view glob) {
    const size_t open = glob.find('{');
    if (open == std::string_view::npos) return globs_.push_back(std::string(glob));
    const size_t close = glob.find('}', open);
    if (close == std::string_view::npos || glob.find('{', open + 1) != std::string_view::npos) {
      is_understood_ = false;
      return;
    }
    for (size_t start = open + 1, end = 0; start <= close; start = end + 1) {
      end = std::min(glob.find(',', start), close);
      globs_.push_back(cat(glob.substr(0, open), glob.substr(start, end - start), glob.substr(close + 1)));
      // ripgrep drops an empty choice, and takes a "!" that comes from the braces for a plain character.
      if (end == start || globs_.back().starts_with('!') != glob.starts_with('!')) is_understood_ = false;
    }
  }

  /// Of the folders in a glob, only a plain first one is compared.
  static bool may_select(std::string_view glob, const std::string& path) {
    const size_t slash = glob.find('/');
    if (!name_matches(glob.substr(glob.rfind('/') + 1), name_of(path))) return false;
    const std::string_view first = glob.substr(0, slash);
    if (slash == std::string_view::npos || first.empty() || first.find_first_of("*?.") != std::string_view::npos)
      return true;
    return path.find(cat('/', first, '/')) != std::string::npos;
  }

  std::vector<std::string> globs_;
  bool is_understood_;
};

class HiddenFileFinder {
 public:
  using Filter = std::function<bool(const std::string& path)>;

  HiddenFileFinder(const PolicyView& policy, Filter counts) : policy_(policy), counts_(std::move(counts)) {}

  std::optional<std::string> find(const std::string& root) {
    std::vector<const PathPattern*> denies;
    for (const PathRule& rule : policy_.hidden().rules()) {
      if (rule.effect == PathEffect::kDenyRead) denies.push_back(&rule.pattern);
    }
    return walk(root, denies);
  }

  bool gave_up() const { return seen_ > kMostSearchedEntries; }

 private:
  /// Search tools do not follow the links that they meet.
  std::optional<std::string> walk(const std::string& folder, std::vector<const PathPattern*> denies) {
    std::erase_if(denies,
                  [&](const PathPattern* deny) { return !deny->covers(folder) && !deny->reaches_beneath(folder); });
    if (denies.empty()) return std::nullopt;
    const Result<std::vector<FolderEntry>> entries = policy_.file_view.list(folder);
    if (!entries) return std::nullopt;
    for (const FolderEntry& entry : *entries) {
      ++seen_;
      if (gave_up()) break;
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kFolder) {
        if (auto found = walk(path, denies)) return found;
      } else if (entry.type == FileType::kFile &&
                 std::ranges::any_of(denies, [&](const PathPattern* deny) { return deny->covers(path); }) &&
                 counts_(path) && !policy_.hidden().read(path).allowed()) {
        return path;
      }
    }
    return std::nullopt;
  }

  const PolicyView& policy_;
  Filter counts_;
  size_t seen_ = 0;
};

constexpr std::string_view kHowToNarrow =
    " Search a subfolder, pass a glob that leaves the file out (such as \"*.py\"), or run grep or rg in the shell, "
    "where hidden files are skipped.";

}  // namespace

Judgement judge_search(const PolicyView& policy, std::string_view path, std::string_view glob,
                       const std::string& folder) {
  if (path.empty()) path = ".";
  Judgement judgement = judge_read(policy, path, folder);
  if (!judgement.verdict.allowed()) return judgement;
  const SearchGlobs globs(glob);
  HiddenFileFinder finder(policy, [&](const std::string& file) { return globs.pass(file); });
  for (const ResolvedPath& root : destinations_of(policy, path, folder)) {
    if (is_within("/proc", root.path)) return unjudgeable("the search would read other processes; search a subfolder");
    if (const std::optional<std::string> found = finder.find(root.path)) {
      Verdict verdict = policy.hidden().read(*found);
      std::string message = cat("Searching ", shown_briefly(root.path), " is denied: it would read ",
                                shown_briefly(*found), ", which is hidden by ", cite(verdict), '.', kHowToNarrow);
      return {std::move(verdict), std::move(message)};
    }
    if (finder.gave_up()) return unjudgeable("the folder is too large to check for hidden files; search a subfolder");
  }
  return judgement;
}

Judgement judge_copy(const PolicyView& policy, const std::string& from, const std::string& to) {
  HiddenFileFinder finder(policy, [&](const std::string& file) {
    return policy.hidden().read(join_path(to, relative_to(file, from))).allowed();
  });
  const std::optional<std::string> found = finder.find(from);
  if (finder.gave_up()) return unjudgeable("the folder is too large to check for hidden files");
  if (!found) return {{Decision::kAllow, "it reveals no hidden file", std::string(kBuiltIn)}};
  Verdict verdict = policy.hidden().read(*found);
  verdict.decision = policy.settings.commands.no_escalation ? Decision::kDeny : Decision::kAsk;
  std::string message = cat("This could copy ", shown_briefly(*found), ", which is hidden by ", cite(verdict),
                            ", to where it can be read. A rule that starts with **/ would hide the copy too.");
  return {std::move(verdict), std::move(message)};
}

}  // namespace policyc
