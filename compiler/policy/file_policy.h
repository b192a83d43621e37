// Answers every question about files: for `explain`, the hook, the supervisor and the lowering alike.
// Paths given to it are clean and have had their symlinks followed.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/path_rule.h"
#include "compiler/policy/path_rule_index.h"
#include "compiler/policy/places.h"

namespace policyc {

/// What every sandbox may write to in its own /dev.
inline constexpr std::array<std::string_view, 10> kSandboxDevices = {
    "/dev/null", "/dev/zero",    "/dev/full", "/dev/random", "/dev/urandom",
    "/dev/tty",  "/dev/console", "/dev/ptmx", "/dev/pts",    "/dev/shm"};

class FilePolicy {
 public:
  /// How the write denies bear on a folder's whole tree.
  enum class Reach : uint8_t {
    kClear,  ///< None can match at or beneath it.
    kMixed,  ///< Some subfolder may be clear.
    kNone,   ///< No subfolder is.
  };

  FilePolicy() = default;
  /// `glob_matches` are the existing paths that the read rules with wildcards match.
  FilePolicy(PathRules rules, std::vector<std::string> glob_matches, const Places& places,
             std::optional<Origin> read_only = std::nullopt);

  /// For file systems on which `.MCP.json` is `.mcp.json`.
  void ignore_case_in_denies();

  /// Opens a folder such as /tmp for new entries, and for those that `is_free` says are not another program's.
  void share_folder(std::string folder, std::function<bool(const std::string& entry)> is_free);
  const std::vector<std::string>& shared_folders() const { return shared_folders_; }
  /// Whether `path` is directly in a shared folder, so that making it has to be recorded.
  bool is_shared_entry(std::string_view path) const;

  Verdict read(std::string_view path) const;
  /// Making, changing or removing anything but a folder.
  Verdict write(std::string_view path) const;
  /// Making, changing or removing a folder, leaving aside what is in it.
  Verdict write_folder(std::string_view path) const;
  /// Making a symlink, through which any path beneath `path` could appear.
  Verdict make_link(std::string_view path, std::string_view target = "/") const;
  /// The gate through which a denied `path` can still be changed, if no other rule stands in the way.
  GateKind gate(std::string_view path) const;
  /// Taking a folder's read or search permission from its owner, which would put the settings in it out of sight.
  Verdict close_folder(std::string_view path) const;

  /// Renaming or linking is judged at both ends, each as a write to everything beneath.
  Verdict move_from(std::string_view from, FileType type) const;
  Verdict move_to(std::string_view from, std::string_view to, FileType type) const;
  /// Whether a write deny with wildcards could match beneath `folder`, so that moving it calls for a look inside.
  bool wildcard_denies_beneath(std::string_view folder) const;

  Reach reach(std::string_view folder) const;
  const PathRules& rules() const { return rules_; }
  /// Those of the rules, in order, whose base lies that way from `path`. Only one that is above a path can cover it.
  SomePathRules rules(Bearing bearing, std::string_view path) const { return index_.find(rules_, bearing, path); }
  /// Every path at which reading may turn from allowed to denied or back, sorted.
  const std::vector<std::string>& read_boundaries() const { return read_boundaries_; }

 private:
  /// With `passed`, gated rules do not deny, and the gate is stored there.
  Verdict write(std::string_view path, bool is_folder, GateKind* passed = nullptr) const;
  std::optional<Verdict> write_in_shared_folder(std::string_view path) const;
  Verdict write_tree(std::string_view path, FileType type) const;
  const PathRule* hiding_rule(std::string_view path) const;
  const PathRule* deny_beneath(std::string_view folder) const;
  Verdict denied_by(const PathRule& rule, std::string_view path, std::string_view preface = {}) const;
  std::string as_rule_text(std::string_view path) const;

  PathRules rules_;
  PathRuleIndex index_;
  std::vector<std::string> read_boundaries_;
  std::vector<std::string> shared_folders_;
  std::function<bool(const std::string&)> is_free_;
  std::string workspace_;
  std::string home_;
  std::optional<Origin> read_only_;
  std::shared_ptr<const FilePolicy> folded_;  ///< The denies in lower case, if case is ignored.
};

}  // namespace policyc
