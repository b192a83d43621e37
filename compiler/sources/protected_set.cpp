#include "compiler/sources/protected_set.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/protected_list.h"

namespace policyc {
namespace {

/// The limit grows with the writable roots, as even an empty one has about half of its share.
constexpr size_t kLowestRuleLimit = 50'000;
constexpr size_t kHighestRuleLimit = 250'000;
constexpr size_t kRulesForRoot = 200;
constexpr size_t kMaxResolvedNames = 500'000;

/// Notes each entry that `resolve_path` passes through.
class PassedEntries final : public FileView {
 public:
  explicit PassedEntries(const FileView& files) : files_(files) {}

  Result<FileType> type_of(const std::string& path) const override { return files_.type_of(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return files_.list(folder); }
  Result<std::string> read(const std::string& path, size_t limit) const override { return files_.read(path, limit); }
  Result<std::string> read_link(const std::string& path) const override {
    paths_.push_back(path);
    return files_.read_link(path);
  }

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  const FileView& files_;
  mutable std::vector<std::string> paths_;
};

/// Pointing a setting at /dev/null is how people switch it off, and must not stop anyone writing there.
bool is_device_path(std::string_view path) { return is_within(path, "/dev") && !is_within(path, "/dev/shm"); }

}  // namespace

ProtectedSet::ProtectedSet(const FileView& files, std::vector<std::string> writable_roots,
                           std::vector<std::string> bulky)
    : files_(files),
      writable_roots_(std::move(writable_roots)),
      bulky_(std::move(bulky)),
      most_rules_(std::clamp(kRulesForRoot * writable_roots_.size(), kLowestRuleLimit, kHighestRuleLimit)) {
  std::ranges::sort(writable_roots_);
  // Pages that are never filled cost nothing.
  rules_.reserve(std::min(most_rules_, kRulesForRoot * writable_roots_.size()));
}

bool ProtectedSet::touches_writable(std::string_view path) const {
  for (std::string_view folder = path;; folder = parent_of(folder)) {
    if (std::ranges::binary_search(writable_roots_, folder, std::less<>())) return true;
    if (folder.size() <= 1 || !folder.starts_with('/')) break;
  }
  const std::string prefix = path == "/" ? "/" : cat(path, '/');
  const auto beneath = std::ranges::lower_bound(writable_roots_, prefix);
  return beneath != writable_roots_.end() && beneath->starts_with(prefix);
}

void ProtectedSet::add(PathEffect effect, PathPattern pattern, const SharedRule& rule,
                       std::vector<PathPattern> exceptions) {
  if (is_device_path(pattern.base())) return;
  if (!added_.insert(cat(pattern.base(), '\0', pattern.glob(), static_cast<char>(effect))).second) return;
  if (rules_.size() == most_rules_) {
    throw Error(cat("there are more than ", most_rules_, " paths to protect, such as ", printable(pattern.str()),
                    "; choose a smaller workspace or fewer writable folders"));
  }
  rules_.push_back({effect, std::move(pattern), rule, std::move(exceptions)});
}

void ProtectedSet::add_gated(PathEffect effect, PathPattern pattern, const SharedRule& rule, GateKind gate) {
  const size_t count = rules_.size();
  add(effect, std::move(pattern), rule);
  if (rules_.size() > count) rules_.back().gate = gate;
}

void ProtectedSet::add_git_folder(PathPattern pattern, const SharedRule& rule, bool vetted) {
  const size_t count = rules_.size();
  add(PathEffect::kNoLinks, std::move(pattern), rule);
  if (rules_.size() > count) rules_.back().vetted = vetted;
}

std::string ProtectedSet::pin(const std::string& path, const SharedRule& rule) {
  const PassedEntries passed(files_);
  ResolvedPath resolved = resolve_path(passed, path);
  steps_ += passed.paths().size();
  if (steps_ > kMaxResolvedNames) {
    throw Error(cat("protected files lead through more than ", kMaxResolvedNames, " names, ending with ",
                    printable(path), "; remove the symlinks that lead there"));
  }
  for (const std::string& link : resolved.links) {
    if (touches_writable(link)) add(PathEffect::kProtect, PathPattern(link), rule);
  }
  // In `a/../b`, a link put in the place of `a` would lead somewhere else.
  for (const std::string& entry : passed.paths()) {
    const auto lies_beneath = [&](const std::string& kept) { return is_within(kept, entry); };
    if (lies_beneath(resolved.path) || std::ranges::any_of(resolved.links, lies_beneath)) continue;
    if (touches_writable(entry)) add(PathEffect::kFolderOnly, PathPattern(entry), rule);
  }
  return std::move(resolved.path);
}

void ProtectedSet::protect(const std::string& path, const SharedRule& rule, int link_depth) {
  protect_resolved(pin(path, rule), rule, link_depth);
}

void ProtectedSet::protect_in(const std::string& folder, std::string_view relative, const SharedRule& rule,
                              int link_depth) {
  std::string path;
  path.reserve(folder.size() + 1 + relative.size());
  path = folder;
  bool present = true;
  for (const std::string_view name : split(relative, '/')) {
    path.append(path == "/" ? "" : "/").append(name);
    if (!present) continue;
    const Result<FileType> type = files_.type_of(path);
    if (type && *type == FileType::kLink) return protect(join_path(folder, relative), rule, link_depth);
    present = static_cast<bool>(type);
  }
  protect_resolved(path, rule, present ? link_depth : 0);
}

void ProtectedSet::protect_resolved(const std::string& path, const SharedRule& rule, int link_depth) {
  add(PathEffect::kProtect, PathPattern(path), rule);
  if (link_depth > 0 && files_.is(path, FileType::kFolder)) follow_links_in(path, rule, link_depth);
}

void ProtectedSet::follow_links_in(const std::string& folder, const SharedRule& rule, int link_depth) {
  if (link_depth == 0 || !searched_.emplace(folder, link_depth).second) return;
  for (const FolderEntry& entry : files_.entries(folder)) {
    if (entry.type == FileType::kFolder) {
      if (!is_listed(bulky_, entry.name)) follow_links_in(join_path(folder, entry.name), rule, link_depth - 1);
    } else if (entry.type == FileType::kLink) {
      const std::string target = pin(join_path(folder, entry.name), rule);
      if (touches_writable(target)) add(PathEffect::kProtect, PathPattern(target), rule);
      if (files_.is(target, FileType::kFolder) && !is_listed(bulky_, entry.name)) {
        follow_links_in(target, rule, link_depth - 1);
      }
    }
  }
}

}  // namespace policyc
