#include "compiler/sources/file_rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/git_layout.h"
#include "compiler/sources/glob_matches.h"
#include "compiler/sources/passing_faults.h"
#include "compiler/sources/protected_paths.h"

namespace policyc {
namespace {

class FileRuleBuilder {
 public:
  FileRuleBuilder(const Places& places, const FileView& files) : places_(places), files_(files) {}

  FilePolicy build(const Settings& settings) {
    const FileSettings& filesystem = settings.filesystem;
    rules_.reserve(filesystem.allow_read.size() + filesystem.deny_read.size() + kRoomForOtherRules);
    roots_ = {places_.workspace};
    open_to_commands_ = {PathPattern(places_.workspace), PathPattern(places_.private_folder)};
    if (!filesystem.read_only) {
      add_built_in(PathEffect::kAllowWrite, places_.workspace, "the workspace");
      if (const auto shared = shared_git_folder(places_.workspace, files_)) {
        add_built_in(PathEffect::kAllowWrite, *shared, "the workspace's git folder");
      }
    }
    add_built_in(PathEffect::kAllowWrite, places_.private_folder, "the workspace's temporary folder");
    add_built_in(PathEffect::kProtect, "/proc", "the kernel's interfaces");
    add_built_in(PathEffect::kProtect, "/sys", "the kernel's interfaces");

    // The folder of all the private folders also holds their ledgers.
    if (const std::string holder(parent_of(places_.private_folder)); name_of(holder).starts_with("policyc-")) {
      add_built_in(PathEffect::kProtect, holder, "policyc's own files");
      rules_.back().exceptions.emplace_back(places_.private_folder);
    }

    add_cache_folder();
    add_write_grants(filesystem.allow_write);
    for (const Rule& rule : filesystem.devices) add_devices(rule);
    for (const Rule& rule : filesystem.allow_read) add_grant(PathEffect::kAllowRead, rule);
    for (const Rule& rule : filesystem.deny_write) add_deny(PathEffect::kDenyWrite, rule);
    for (const Rule& rule : filesystem.deny_read) add_deny(PathEffect::kDenyRead, rule);
    expand_read_globs();

    // The protected paths are many, and their list has room to spare.
    PathRules rules = find_protected_paths(places_, roots_, settings.files, files_);
    rules.insert(rules.begin(), std::make_move_iterator(rules_.begin()), std::make_move_iterator(rules_.end()));
    FilePolicy policy(std::move(rules), std::move(glob_matches_), places_, filesystem.read_only);
    policy.share_folder(resolve("/tmp").path, [&files = files_](const std::string& entry) {
      return files.type_of(entry).error() == ENOENT || files.was_made_by_command(entry);
    });
    if (std::ranges::any_of(roots_, [&](const std::string& root) { return ignores_case(root); }))
      policy.ignore_case_in_denies();
    return policy;
  }

  FilePolicy build_hidden(const FileSettings& filesystem) {
    roots_ = {places_.workspace};
    open_to_commands_ = {PathPattern(places_.workspace), PathPattern(places_.private_folder)};
    if (!places_.cache_folder.empty()) open_to_commands_.emplace_back(places_.cache_folder);
    rules_.reserve(filesystem.allow_write.size() + filesystem.allow_read.size() + filesystem.deny_read.size());
    add_write_grants(
        filesystem.allow_write);  // They say where `**/` starts, and which links a command could have made.
    for (const Rule& rule : filesystem.allow_read) add_grant(PathEffect::kAllowRead, rule);
    for (const Rule& rule : filesystem.deny_read) add_deny(PathEffect::kDenyRead, rule);
    return {std::move(rules_), {}, places_};
  }

 private:
  static constexpr size_t kRoomForOtherRules = 16;

  enum class Way : uint8_t { kPlain, kAbsent, kLinked };

  /// Whether the first name with a letter in `folder`, or else the nearest one above, is also found in the other case.
  /// False for a folder that has been asked about before, since the first yes ends the asking.
  bool ignores_case(const std::string& folder) {
    if (!tried_for_case_.insert(folder).second) return false;
    const Result<std::vector<FolderEntry>> entries = files_.list(folder);
    refuse_passing_fault(entries.error(), folder);
    for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
      std::string other = entry.name;
      for (char& c : other) c = static_cast<char>(std::isalpha(static_cast<unsigned char>(c)) != 0 ? c ^ 0x20 : c);
      if (other == entry.name) continue;
      return files_.type_of(join_path(folder, other)) && std::ranges::count(*entries, other, &FolderEntry::name) == 0;
    }
    return folder != "/" && ignores_case(std::string(parent_of(folder)));
  }

  void add_built_in(PathEffect effect, const std::string& path, std::string phrase) {
    rules_.push_back({effect, PathPattern(path), Rule{"", std::move(phrase), {std::string(kBuiltIn)}}});
  }

  std::vector<PathPattern> anchor(std::string_view text) const {
    std::vector<PathPattern> patterns;
    if (text.starts_with("**/")) {
      for (const std::string& root : roots_) patterns.emplace_back(root, text);
    } else if (text == "~" || text.starts_with("~/")) {
      patterns.emplace_back(places_.home, text.substr(1));
    } else {
      patterns.emplace_back(text.starts_with('/') ? "/" : places_.workspace, text);
    }
    return patterns;
  }

  /// `resolve_path`, with one look at each folder however many rules lie beneath it.
  ResolvedPath resolve(const std::string& path) {
    return way_to(path) == Way::kLinked ? resolve_path(files_, path) : ResolvedPath{path, {}};
  }

  /// Whether there is a symlink on the way to `path`, itself included. Beneath an absent folder there can be none.
  Way way_to(const std::string& path) {
    if (path == places_.workspace) return Way::kPlain;
    const std::string_view folder = parent_of(path);
    if (!is_within(places_.home, folder) && !is_within(places_.workspace, folder)) {
      auto known = ways_.find(folder);
      if (known == ways_.end()) known = ways_.emplace(folder, way_to(std::string(folder))).first;
      if (known->second != Way::kPlain) return known->second;
    }
    const Result<std::string> target = files_.read_link(path);
    if (target) return Way::kLinked;
    return target.error() == ENOENT ? Way::kAbsent : Way::kPlain;
  }

  /// No grant, not even of the whole home, opens another workspace's caches.
  void add_cache_folder() {
    const std::string& cache = places_.cache_folder;
    if (cache.empty()) return;
    const std::string holder(parent_of(cache));
    add_built_in(PathEffect::kProtect, holder, "other workspaces' caches");
    if (files_.read_link(holder)) return;  // The caches then go in the private folder.
    rules_.back().exceptions.emplace_back(cache);
    add_built_in(PathEffect::kAllowWrite, cache, "the workspace's caches");
    open_to_commands_.emplace_back(cache);
  }

  /// Each node that matches gets a rule of its own, so nothing else in /dev becomes writable.
  void add_devices(const Rule& rule) {
    const PathPattern pattern("/", rule.text);
    if (is_within(pattern.base(), "/dev")) add_devices_at(pattern.base(), pattern, rule);
  }

  void add_devices_at(const std::string& path, const PathPattern& pattern, const SharedRule& rule) {
    const Result<FileType> type = files_.type_of(path);
    if (!type || is_the_sandboxes_own(path)) return;
    if (*type == FileType::kFolder) {
      const auto entries = pattern.covers(path) || pattern.reaches_beneath(path) ? files_.list(path) : Errno{};
      if (!entries) return;
      for (const FolderEntry& entry : *entries) add_devices_at(join_path(path, entry.name), pattern, rule);
    } else if (pattern.covers(path)) {
      const std::string node = resolve_path(files_, path).path;
      const Result<FileType> node_type = files_.type_of(node);
      if (!is_within(node, "/dev") || is_the_sandboxes_own(node) || !node_type || *node_type != FileType::kOther)
        return;
      rules_.push_back({PathEffect::kAllowWrite, PathPattern(node), rule});
      if (node != path) rules_.push_back({PathEffect::kAllowWrite, PathPattern(path), rule});
    }
  }

  static bool is_the_sandboxes_own(std::string_view path) {
    return std::ranges::any_of(kSandboxDevices, [&](std::string_view own) { return is_within(path, own); }) ||
           is_within(path, "/dev/fd") || path.starts_with("/dev/std");
  }

  void add_write_grants(const Rules& grants) {
    for (const Rule& rule : grants) {
      for (const PathPattern& pattern : anchor(rule.text)) {
        open_to_commands_.emplace_back(resolve(pattern.base()).path, pattern.glob());
      }
    }
    for (const Rule& rule : grants) add_grant(PathEffect::kAllowWrite, rule);
    for (const PathRule& rule : rules_) {
      const bool is_root = rule.effect == PathEffect::kAllowWrite && !rule.rule->key.empty();
      if (is_root && std::ranges::count(roots_, rule.pattern.base()) == 0) roots_.push_back(rule.pattern.base());
    }
  }

  /// A command may have planted a link where it can write, so a grant never follows one there.
  bool may_be_planted(const std::string& link) const {
    return std::ranges::any_of(open_to_commands_,
                               [&](const PathPattern& open) { return open.covers(link) && open.base() != link; });
  }

  void add_grant(PathEffect effect, const SharedRule& rule) {
    for (const PathPattern& pattern : anchor(rule->text)) {
      const ResolvedPath base = resolve(pattern.base());
      if (std::ranges::any_of(base.links, [&](const std::string& link) { return may_be_planted(link); })) continue;
      rules_.push_back({effect, PathPattern(base.path, pattern.glob()), rule});
    }
  }

  void add_deny(PathEffect effect, const SharedRule& rule) {
    for (const PathPattern& pattern : anchor(rule->text)) add_deny(effect, pattern, rule);
  }

  /// The links on the way are held as well: pointing one elsewhere would free the target in the next run.
  void add_deny(PathEffect effect, const PathPattern& pattern, const SharedRule& rule) {
    const ResolvedPath base = resolve(pattern.base());
    rules_.push_back({effect, PathPattern(base.path, pattern.glob()), rule});
    for (const std::string& link : base.links) rules_.push_back({PathEffect::kDenyWrite, PathPattern(link), rule});
  }

  void expand_read_globs() {
    PathRules globs;  // A copy, because the walk adds rules.
    std::ranges::copy_if(rules_, std::back_inserter(globs), [](const PathRule& rule) {
      return (rule.effect == PathEffect::kDenyRead || rule.effect == PathEffect::kAllowRead) &&
             !rule.pattern.is_literal() && rule.rule->is_searched_for;
    });
    for (const auto& [rule, find] : match_globs(globs, files_)) {
      if (find.error == 0) {
        record_match(*rule, find.path, find.type);
      } else if (rule->effect == PathEffect::kDenyRead) {
        // What cannot be searched might hold a match, so all of it counts as one.
        rules_.push_back({PathEffect::kDenyRead, PathPattern(find.path), rule->rule});
      }
    }
  }

  void record_match(const PathRule& rule, const std::string& path, FileType type) {
    if (type == FileType::kLink && rule.effect == PathEffect::kDenyRead) {
      add_deny(rule.effect, PathPattern(path), rule.rule);
    }
    glob_matches_.push_back(path);
  }

  const Places& places_;
  const FileView& files_;
  std::vector<std::string> roots_;
  std::vector<PathPattern> open_to_commands_;
  std::map<std::string, Way, std::less<>> ways_;
  std::set<std::string> tried_for_case_;
  PathRules rules_;
  std::vector<std::string> glob_matches_;
};

}  // namespace

FilePolicy build_file_policy(const Settings& settings, const Places& places, const FileView& files) {
  return FileRuleBuilder(places, files).build(settings);
}

FilePolicy build_hidden_policy(const Settings& settings, const Places& places, const FileView& files) {
  return FileRuleBuilder(places, files).build_hidden(settings.filesystem);
}

}  // namespace policyc
