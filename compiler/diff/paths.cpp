// Compares reads, writes, devices and Unix sockets.
//
// A path can be newly allowed only under a grant that was added or a deny that was removed. The paths of each such rule
// are sorted into classes, and one of each is put to both policies. A rule that can only make a path *not* newly
// allowed (an old grant, a new deny) splits the classes only once it covers one of those paths. That keeps the product
// small, and is sound: when no more join, whatever clears a class's path clears the whole class.
#include "base/paths.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "compiler/diff/path_classes.h"
#include "compiler/sources/socket_rules.h"
#include "compiler/targets/devices.h"

namespace policyc::diff {
namespace {

using RuleList = std::vector<const PathRule*>;
using Effects = std::initializer_list<PathEffect>;
using enum PathEffect;

/// The rules of some effects, by their base.
class RuleIndex {
 public:
  RuleIndex(const PathRules& rules, Effects effects) {
    for (const PathRule& rule : rules) {
      if (std::ranges::count(effects, rule.effect) > 0) by_base_.emplace(rule.pattern.base(), &rule);
    }
  }

  /// Those whose base is `path` or above it.
  RuleList above(std::string_view path) const {
    RuleList found;
    for (;; path = parent_of(path)) {
      for (auto [at, end] = by_base_.equal_range(path); at != end; ++at) found.push_back(at->second);
      if (path == "/") return found;
    }
  }

  /// Those that could match at or beneath `path`.
  RuleList near(const std::string& path) const {
    RuleList found = above(path);
    const std::string prefix = path == "/" ? path : path + '/';
    for (auto at = by_base_.upper_bound(prefix); at != by_base_.end() && at->first.starts_with(prefix); ++at) {
      found.push_back(at->second);
    }
    return found;
  }

 private:
  std::multimap<std::string_view, const PathRule*> by_base_;
};

std::string identity_of(const PathRule& rule) {
  std::string text = cat(static_cast<int>(rule.effect), ' ', static_cast<int>(rule.rule->origin.layer), ' ',
                         rule.rule->is_searched_for, rule.pattern.str());
  for (const PathPattern& exception : rule.exceptions) text += cat('\0', exception.str());
  return text;
}

RuleList missing_from(const PathRules& other, const PathRules& rules, Effects effects) {
  std::set<std::string> known;
  for (const PathRule& rule : other) {
    if (std::ranges::count(effects, rule.effect) > 0) known.insert(identity_of(rule));
  }
  RuleList missing;
  for (const PathRule& rule : rules) {
    if (std::ranges::count(effects, rule.effect) == 0) continue;
    if (known.insert(identity_of(rule)).second) missing.push_back(&rule);
  }
  // They give the plainest examples.
  std::ranges::stable_partition(missing, [](const PathRule* rule) { return rule->pattern.is_literal(); });
  return missing;
}

struct PathSearch {
  /// Looks among the paths of `changed` until `probe` is satisfied. `eager` split the classes from the start.
  void run(const PathRule& changed, const RuleList& eager, const std::function<bool(const std::string&)>& probe) {
    std::set<const PathRule*> active;
    std::vector<TrackedPattern> tracked;
    RuleList settling;
    const auto activate = [&](const PathRule* rule) {
      if (!active.insert(rule).second) return;
      tracked.push_back({&rule->pattern, rule->effect == kAllowRead || rule->effect == kDenyRead});
      for (const PathPattern& exception : rule->exceptions) tracked.push_back({&exception});
    };
    activate(&changed);
    std::ranges::for_each(eager, activate);
    for (const PathPattern& landmark : landmarks) tracked.push_back({&landmark});
    const auto visit = [&](const std::string& path) {
      // A deny that nothing reopens settles it, and is much cheaper to find than both policies are to ask.
      const auto reopens = [&](const PathRule* rule) {
        return rule->effect == kAllowRead && rule->pattern.covers(path);
      };
      const bool is_reopened = std::ranges::any_of(eager, reopens);
      const auto settles = [&](const PathRule* rule) {
        const bool holds =
            rule->effect == kDenyRead ? !is_reopened && rule->rule->is_searched_for : rule->effect != kFolderOnly;
        comparison.work.spend(1);
        return holds && rule->exceptions.empty() && rule->pattern.covers(path);
      };
      if (std::ranges::any_of(settling, settles)) return false;
      const RuleList denies = new_denies.above(path);
      if (const auto found = std::ranges::find_if(denies, settles); found != denies.end()) {
        settling.push_back(*found);
        activate(*found);
        return false;
      }
      comparison.work.spend(steps_per_probe);
      if (probe(path)) return true;
      for (const RuleIndex* index : {&old_grants, &new_denies}) {
        for (const PathRule* rule : index->above(path)) {
          if (rule->pattern.covers(path)) activate(rule);
        }
      }
      return false;
    };
    const bool is_done = comparison.work.within_share([&] {
      for (std::vector<TrackedPattern> round; round.size() < tracked.size();) {
        round = tracked;
        if (any_path_class(round, comparison.work, visit)) return;
      }
    });
    const bool is_grant = changed.effect == kAllowRead || changed.effect == kAllowWrite;
    if (!is_done) comparison.add_undecided(kind, *changed.rule, is_grant, kTooMuchWork);
  }

  Comparison& comparison;
  std::string kind;
  RuleIndex old_grants;
  RuleIndex new_denies;
  size_t steps_per_probe;
  std::vector<PathPattern> landmarks = {};
};

bool is_newly_allowed(const Finding& finding) { return !finding.before.allowed() && finding.after.allowed(); }

RuleList joined(RuleList first, const RuleList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void compare_reads(Comparison& comparison, const FilePolicy& before, const FilePolicy& after) {
  PathSearch search{comparison,
                    "read",
                    {before.rules(), {kAllowRead}},
                    {after.rules(), {kDenyRead}},
                    before.rules().size() + after.rules().size()};
  const RuleIndex new_grants(after.rules(), {kAllowRead});
  const RuleIndex old_denies(before.rules(), {kDenyRead});
  const auto probe = [&](const std::string& path) {
    const Finding finding{"read", path, "", before.read(path), after.read(path)};
    if (is_newly_allowed(finding)) comparison.add(finding);
    return is_newly_allowed(finding);
  };
  for (const PathRule* deny : missing_from(after.rules(), before.rules(), {kDenyRead})) {
    search.run(*deny, new_grants.near(deny->pattern.base()), [&](const std::string& path) {
      if (probe(path)) return true;
      bool is_unsearched = false;
      for (const PathRule* rule : search.new_denies.above(path)) {
        if (!rule->pattern.covers(path)) continue;
        if (rule->rule->is_searched_for) return false;
        is_unsearched = deny->rule->is_searched_for;
      }
      if (is_unsearched) comparison.add_undecided("read", *deny->rule, false, "what replaces it is not searched for");
      return is_unsearched;
    });
  }
  for (const PathRule* grant : missing_from(before.rules(), after.rules(), {kAllowRead})) {
    const std::string& base = grant->pattern.base();
    if (const RuleList denies = old_denies.near(base); !denies.empty()) {
      search.run(*grant, joined(denies, new_grants.near(base)), probe);
    }
  }
}

/// A write that only a hidden path held back is not looked for: that path is newly readable too.
void compare_writes(Comparison& comparison, const std::string& kind, FilePolicy before, FilePolicy after) {
  // Whose an entry of /tmp is changes from day to day, so each rule is tried under the answer that lets it matter.
  bool entries_are_free = false;
  const Places& places = comparison.after.places;
  const std::vector<std::string> shared =
      kind == "write" ? comparison.after.files.shared_folders() : std::vector<std::string>();
  PathSearch search{comparison,
                    kind,
                    {before.rules(), {kAllowWrite}},
                    {after.rules(), {kDenyWrite, kDenyRead, kProtect, kFolderOnly}},
                    before.rules().size() + after.rules().size()};
  for (const std::string_view device : kSandboxDevices) search.landmarks.emplace_back(std::string(device));
  for (const std::string& folder : shared) {
    search.landmarks.emplace_back(folder);
    for (FilePolicy* policy : {&before, &after}) {
      policy->share_folder(folder, [&](const std::string& entry) {
        return entries_are_free && !is_within(places.workspace, entry) && !is_within(places.home, entry);
      });
    }
  }
  const size_t open_landmarks = search.landmarks.size();
  search.landmarks.emplace_back(places.workspace);
  search.landmarks.emplace_back(places.home);

  const RuleIndex new_grants(after.rules(), {kAllowWrite});
  const RuleIndex reopened(after.rules(), {kAllowRead});
  const auto probe = [&](const std::string& path) {
    Finding finding{kind, path, "", before.write(path), after.write(path)};
    if (!is_newly_allowed(finding)) return false;
    const bool is_shared =
        std::ranges::any_of(shared, [&](const std::string& folder) { return is_within(path, folder); });
    if (is_shared && comparison.before.files.write(path).allowed()) {
      finding.condition = "if another program made it";
    } else if (is_shared && !comparison.after.files.write(path).allowed()) {
      finding.condition = "once no other program has that entry";
    }
    // Each writable root has dozens of protected names, which come and go together.
    const bool is_protected = finding.before.rule.starts_with("always protected");
    if (is_protected) finding.condition = "settings are protected at the top of each allow_write folder";
    comparison.add(finding, is_protected ? cat("protected ", finding.after.rule) : "");
    return true;
  };
  for (const PathRule* grant : missing_from(before.rules(), after.rules(), {kAllowWrite})) {
    if (kind == "write" && is_device_grant(*grant)) continue;
    search.run(*grant, reopened.near(grant->pattern.base()), probe);
  }
  entries_are_free = true;
  for (const PathRule* deny : missing_from(after.rules(), before.rules(), {kDenyWrite, kProtect, kFolderOnly})) {
    const std::string& base = deny->pattern.base();
    const RuleList grants = new_grants.near(base);
    const auto is_near = [&](const PathPattern& open) { return open.covers(base) || is_within(open.base(), base); };
    if (grants.empty() && std::ranges::none_of(std::span(search.landmarks).first(open_landmarks), is_near)) continue;
    search.run(*deny, joined(grants, reopened.near(base)), [&](const std::string& path) {
      if (probe(path)) return true;
      // The reserved names of /tmp split no class, so one of them cannot stand for the other matches of a wildcard.
      const bool is_unsure = !deny->pattern.is_literal() && after.is_shared_entry(path) && !is_within(base, path) &&
                             after.write(path).rule.ends_with("other programs rely on");
      if (is_unsure) comparison.add_undecided(kind, *deny->rule, false, "it overlaps the reserved names of /tmp");
      return is_unsure;
    });
  }
}

/// The same rules, with nothing that depends on this machine's /tmp or on whether its disk ignores case.
FilePolicy portable_files(const Policy& policy) {
  return {policy.files.rules(), {}, policy.places, policy.settings.filesystem.read_only};
}

/// As if every node that a rule could match existed.
FilePolicy device_files(const Policy& policy) {
  PathRules rules;
  for (const Rule& rule : policy.settings.filesystem.devices) {
    rules.push_back({kAllowWrite, PathPattern("/", rule.text), rule});
  }
  for (const PathRule& rule : policy.files.rules()) {
    const std::string& base = rule.pattern.base();
    if (rule.effect != kAllowWrite && (base == "/" || is_within(base, "/dev"))) rules.push_back(rule);
  }
  return {std::move(rules), {}, policy.places};
}

/// With `without_links`, leaves out those that hold only while no command can write to a link on their way.
PathRules socket_grants_of(const Policy& policy, const FileView& files, bool without_links) {
  PathRules rules;
  for (const Rule& rule : policy.settings.network.unix_sockets) {
    const std::string& text = rule.text;
    const PathPattern written = text == "~" || text.starts_with("~/")
                                    ? PathPattern(policy.places.home, text.substr(1))
                                    : PathPattern(text.starts_with('/') ? "/" : policy.places.workspace, text);
    const ResolvedPath base = resolve_path(files, written.base());
    if (!without_links || base.links.empty())
      rules.push_back({kAllowWrite, PathPattern(base.path, written.glob()), rule});
  }
  return rules;
}

}  // namespace

void compare_files(Comparison& comparison) {
  FilePolicy before = portable_files(comparison.before);
  FilePolicy after = portable_files(comparison.after);
  compare_reads(comparison, before, after);
  compare_writes(comparison, "write", std::move(before), std::move(after));
}

void compare_devices(Comparison& comparison) {
  if (comparison.after.settings.filesystem.devices.empty()) return;
  compare_writes(comparison, "device", device_files(comparison.before), device_files(comparison.after));
}

void compare_sockets(Comparison& comparison) {
  constexpr size_t kStepsPerLookup = 100;  // Judging a socket looks at the disk for each rule.
  const FileView& files = comparison.files;
  const PathRules before = socket_grants_of(comparison.before, files, false);
  const PathRules after = socket_grants_of(comparison.after, files, false);
  PathSearch search{
      comparison, "socket", {before, {kAllowWrite}}, {after, {}}, (before.size() + after.size()) * kStepsPerLookup};
  for (const PathRule* grant : missing_from(socket_grants_of(comparison.before, files, true), after, {kAllowWrite})) {
    // Of two rules for one place, the one that is tried may lead through a link that voids it; the judge tries both.
    search.run(*grant, {}, [&](const std::string& path) {
      const Finding finding{"socket", path, "", judge_host_socket(comparison.before, files, path),
                            judge_host_socket(comparison.after, files, path)};
      if (is_newly_allowed(finding)) comparison.add(finding);
      return is_newly_allowed(finding);
    });
  }
}

}  // namespace policyc::diff
