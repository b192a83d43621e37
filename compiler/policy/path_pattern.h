// A path with wildcards. It matches a path and everything beneath it, and can tell whether it might match further down.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// A literal folder, the base, followed by any number of components that may hold `*`, `?`, `[]` and `\`, or be `**`.
/// `*` also matches a leading dot. `**` stands for any number of folders, but not for `.git`.
class PathPattern {
 public:
  /// The components that the next name of a path could match, one bit each. 0 means that nothing beneath can match.
  using Progress = uint64_t;
  static constexpr size_t kMaxComponents = 62;

  /// `base` is a clean path, never read as wildcards. The leading literal components of `glob` join it.
  explicit PathPattern(std::string base, std::string_view glob = {});

  const std::string& base() const { return base_; }
  bool is_literal() const { return components_.empty(); }
  /// What follows the base, as written.
  std::string glob() const;
  std::string str() const;

  /// Whether the clean `path` or one of its ancestors matches.
  bool covers(std::string_view path) const { return matched_length(path).has_value(); }
  /// The length of the shortest ancestor of `path`, itself included, that matches.
  std::optional<size_t> matched_length(std::string_view path) const;

  /// Whether a path strictly beneath `folder` could match. Meaningful when the pattern does not cover `folder`.
  bool reaches_beneath(std::string_view folder) const;
  /// Whether that remains so at any depth, because of a `**`.
  bool floats_beneath(std::string_view folder) const;
  /// Whether some relative path could match beneath `to` that does not match beneath `from`.
  bool gains_by_move(std::string_view from, std::string_view to) const;

  /// For walking a tree down from the base, one name at a time.
  Progress start() const { return with_empty_matches(1); }
  Progress step(Progress progress, std::string_view name) const;
  bool is_match(Progress progress) const { return (progress >> components_.size() & 1) != 0; }

 private:
  Progress with_empty_matches(Progress progress) const;
  Progress progress_at(std::string_view path) const;

  std::string base_;
  std::vector<std::string> components_;
  Progress any_depth_ = 0;  ///< The components that are `**`.
};

/// Why `text` cannot be a path in a policy, with what to write instead; nothing if it can.
std::optional<std::string> path_rule_problem(std::string_view text);

/// What is hard to see at the front of `rest`, which is the tail of a path; empty if nothing is.
std::string_view unseen_character(std::string_view rest, bool is_first);

/// `path` with a backslash before each wildcard and each character that is hard to see.
std::string escape_wildcards(std::string_view path);

/// Matches one name against `*`, `?`, `[]` and `\`, in time bounded by the product of their lengths.
bool name_matches(std::string_view pattern, std::string_view name);

}  // namespace policyc
