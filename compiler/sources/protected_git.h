// Protects what makes git run a program: its hooks, its config, and whatever sends it to other config.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/policy/git_config.h"
#include "compiler/sources/protected_list.h"
#include "compiler/sources/protected_set.h"

namespace policyc {

class ProtectedGit {
 public:
  /// Protects the user's and the system's config.
  ProtectedGit(ProtectedSet& set, const ProtectedList& list, std::string home);

  /// Protects the repository of `work_tree`, whether or not it has one yet. Returns the folders that its index links
  /// to, as far as they can be written. All these paths are free of symlinks. `vetted` is as in `PathRule`.
  std::vector<std::string> protect_work_tree(const std::string& work_tree, bool vetted);
  /// The part of that which needs no looking, for every work tree that `glob` may come to match in `folder`.
  void protect_work_trees(const std::string& folder, const std::string& glob);

 private:
  bool is_evident_git_folder(const std::string& folder) const;
  void add_git_folder_rules(const std::string& folder, const std::string& glob);
  void protect_git_folder(const std::string& folder);
  std::vector<std::string> protect_repository(const std::string& own, const std::string& work_tree);
  /// Protects a config file and all that it includes, and adds their values of core.hooksPath to `hooks_paths`.
  GitConfig protect_config(const std::string& path, const SharedRule& rule, std::vector<std::string>& hooks_paths,
                           std::set<std::string>& seen);
  std::string expand(const std::string& value, std::string_view folder) const;

  ProtectedSet& set_;
  const ProtectedList& list_;
  const SharedRule& redirect_;
  std::string home_;
  bool vetted_ = false;  ///< Of the work tree in hand.
  std::vector<std::string> user_hooks_paths_;
  /// A command can add to these by planting a `.git` file, so being among them must never cost a folder a rule.
  std::set<std::string> git_folders_;
  std::set<std::string, std::less<>> ruled_folders_;  ///< Those of them that have rules of their own.
};

}  // namespace policyc
