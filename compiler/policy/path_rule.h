// A rule about files, with its path made absolute and its symlinks followed.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/policy/path_pattern.h"
#include "compiler/policy/rule.h"

namespace policyc {

enum class PathEffect : uint8_t {
  kAllowWrite,
  kDenyWrite,
  kDenyRead,
  kAllowRead,
  kProtect,     ///< A write deny that no policy lifts.
  kFolderOnly,  ///< Only a folder may be made at exactly this path, as with `.git`. Says nothing of what is beneath.
  kNoLinks,     ///< No symlink may be made beneath, and no folder, which could hold one, moved in. For git's folders.
};

/// A protected file that git can still change, because the supervisor vets the change and makes it itself.
enum class GateKind : uint8_t { kNone, kGitConfig, kGitCommonDir, kGitFile };

/// The protected name beside a git config file under which its next version is prepared.
inline constexpr const char* kGitConfigStaging = "config.policyc";

/// A rule that is cheap to copy. Every start makes hundreds of path rules, and many of them cite the same one.
class SharedRule {
 public:
  SharedRule(Rule rule = {}) : rule_(std::make_shared<const Rule>(std::move(rule))) {}  // NOLINT(*-explicit-*)

  const Rule& operator*() const { return *rule_; }
  const Rule* operator->() const { return rule_.get(); }

 private:
  std::shared_ptr<const Rule> rule_;
};

struct PathRule {
  PathEffect effect;
  PathPattern pattern;
  /// For what is built in, `key` is empty and `text` is a phrase, such as "Claude Code's settings".
  SharedRule rule;
  /// The rule does not apply to what these cover.
  std::vector<PathPattern> exceptions = {};
  GateKind gate = GateKind::kNone;
  /// For `kNoLinks`: this git folder is a root's or a linked one, so no command has had a free hand in it.
  bool vetted = false;
};

using PathRules = std::vector<PathRule>;

}  // namespace policyc
