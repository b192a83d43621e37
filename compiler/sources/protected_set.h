// Collects the rules that protect paths. Rules are matched after symlinks are followed, so protecting a path means
// protecting each link on the way to it, what it ends at, and what the links inside that lead to.
#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "compiler/policy/path_rule.h"
#include "compiler/sources/listed_files.h"

namespace policyc {

class ProtectedSet {
 public:
  /// Folders with a name in `bulky` are not searched for links.
  ProtectedSet(const FileView& files, std::vector<std::string> writable_roots, std::vector<std::string> bulky);

  const ListedFiles& files() const { return files_; }
  /// Whether the clean `path` is in a writable root, or holds one.
  bool touches_writable(std::string_view path) const;

  /// Adds one rule as it is. Of two for the same paths, the first is kept.
  void add(PathEffect effect, PathPattern pattern, const SharedRule& rule, std::vector<PathPattern> exceptions = {});
  void add_gated(PathEffect effect, PathPattern pattern, const SharedRule& rule, GateKind gate);
  void add_git_folder(PathPattern pattern, const SharedRule& rule, bool vetted);
  /// Keeps the absolute `path` leading where it does now, and returns that place without protecting it.
  std::string pin(const std::string& path, const SharedRule& rule);
  /// Protects what the absolute `path` leads to, and follows the links in `link_depth` levels of folders from there.
  void protect(const std::string& path, const SharedRule& rule, int link_depth = 0);
  /// The same for a plain relative path in a `folder` that is known to be free of symlinks, which is quicker.
  void protect_in(const std::string& folder, std::string_view relative, const SharedRule& rule, int link_depth = 0);

  PathRules take_rules() { return std::move(rules_); }

 private:
  void protect_resolved(const std::string& path, const SharedRule& rule, int link_depth);
  void follow_links_in(const std::string& folder, const SharedRule& rule, int link_depth);

  ListedFiles files_;
  std::vector<std::string> writable_roots_;  ///< Sorted.
  std::vector<std::string> bulky_;
  size_t most_rules_;
  PathRules rules_;
  std::unordered_set<std::string> added_;
  std::set<std::pair<std::string, int>> searched_;
  size_t steps_ = 0;
};

}  // namespace policyc
