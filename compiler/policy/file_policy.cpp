#include "compiler/policy/file_policy.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

/// Programs outside look for these in /tmp, and would trust a socket, a script or settings that they found there.
constexpr std::string_view kReservedTemporaryNames[] = {
    "policyc*", "claude*",   "codex*",    "gemini*",    "cursor*",           "opencode*",        "vscode-*",
    ".claude*", ".mcp.json", ".codex",    ".agents",    ".gemini",           ".cursor",          ".opencode",
    ".github",  ".vscode",   ".git",      "HEAD",       "node_modules",      "tmux-*",           "screen*",
    "ssh-*",    "gpg-*",     "krb5cc*",   "dbus-*",     "systemd-private-*", "snap-private-tmp", "emacs*",
    "nvim*",    ".X*",       ".ICE-unix", ".font-unix",
};

bool denies_writing(const PathRule& rule) {
  return rule.effect != PathEffect::kAllowWrite && rule.effect != PathEffect::kAllowRead &&
         rule.effect != PathEffect::kNoLinks;
}

bool is_excepted(const PathRule& rule, std::string_view path) {
  return std::ranges::any_of(rule.exceptions, [&](const PathPattern& except) { return except.covers(path); });
}

bool applies(const PathRule& rule, std::string_view path) {
  const std::optional<size_t> length = rule.pattern.matched_length(path);
  if (!length || (rule.effect == PathEffect::kFolderOnly && *length != path.size())) return false;
  return !is_excepted(rule, path);
}

/// The deeper match is the more specific. At one depth, the pattern that spells out more of the path is.
std::pair<size_t, size_t> specificity(const PathPattern& pattern, std::string_view path) {
  const size_t length = pattern.matched_length(path).value_or(0);
  if (pattern.is_literal()) return {length, SIZE_MAX};
  const auto spelled = std::ranges::count_if(pattern.glob(), [](char c) { return c != '*' && c != '?'; });
  return {length, pattern.base().size() + spelled};
}

bool reopens(const PathRule& allow, const PathRule& deny, std::string_view path) {
  const Layer own = allow.rule->origin.layer;
  const Layer other = deny.rule->origin.layer;
  if (allow.effect != PathEffect::kAllowRead || own < other || !applies(allow, path)) return false;
  return std::pair(specificity(allow.pattern, path), own) > std::pair(specificity(deny.pattern, path), other);
}

std::string describe_path_rule(const PathRule& rule) {
  if (!rule.rule->key.empty()) return rule.rule->str();
  const bool is_protection = rule.effect == PathEffect::kProtect || rule.effect == PathEffect::kFolderOnly ||
                             rule.effect == PathEffect::kNoLinks;
  return cat(is_protection ? "always protected: " : "", printable(rule.rule->text));
}

/// Lower case, with the only two characters beyond ASCII that file systems take for ASCII letters.
std::string fold_case(std::string_view path) {
  std::string folded = ascii_lower(path);
  for (const auto& [lookalike, letter] : {std::pair<std::string_view, const char*>("\u017F", "s"), {"\u212A", "k"}}) {
    for (size_t at = 0; (at = folded.find(lookalike, at)) != std::string::npos;)
      folded.replace(at, lookalike.size(), letter);
  }
  return folded;
}

/// Keeps the order otherwise. `std::stable_partition` would fill a buffer as large as all the rules.
void put_protections_first(PathRules& rules) {
  const auto is_other = [](const PathRule& rule) { return rule.effect != PathEffect::kProtect; };
  PathRules others;
  others.reserve(std::ranges::count_if(rules, is_other));
  auto kept = std::ranges::find_if(rules, is_other);
  for (auto rule = kept; rule != rules.end(); ++rule) {
    if (is_other(*rule)) {
      others.push_back(std::move(*rule));
    } else {
      *kept++ = std::move(*rule);
    }
  }
  std::ranges::move(others, kept);
}

Verdict allowed_by_default(std::string_view phrase) {
  return {Decision::kAllow, std::string(phrase), std::string(kBuiltIn)};
}

}  // namespace

FilePolicy::FilePolicy(PathRules rules, std::vector<std::string> glob_matches, const Places& places,
                       std::optional<Origin> read_only)
    : rules_(std::move(rules)),
      read_boundaries_(std::move(glob_matches)),
      workspace_(places.workspace),
      home_(places.home),
      read_only_(std::move(read_only)) {
  // The first deny that applies is the one named, and it should be the one that is hardest to lift.
  put_protections_first(rules_);
  index_ = PathRuleIndex(rules_);
  for (const PathRule& rule : rules_) {
    const bool about_reading = rule.effect == PathEffect::kDenyRead || rule.effect == PathEffect::kAllowRead;
    if (about_reading && rule.pattern.is_literal()) read_boundaries_.push_back(rule.pattern.base());
  }
  std::ranges::sort(read_boundaries_);
  read_boundaries_.erase(std::unique(read_boundaries_.begin(), read_boundaries_.end()), read_boundaries_.end());
}

void FilePolicy::ignore_case_in_denies() {
  const auto fold_pattern = [](PathPattern& pattern) {
    pattern = PathPattern(fold_case(pattern.base()), fold_case(pattern.glob()));
  };
  // It allows every write that no deny matches. Whether one is granted is for the real rules to say.
  PathRules rules = {{PathEffect::kAllowWrite, PathPattern("/")}};
  std::ranges::copy_if(rules_, std::back_inserter(rules),
                       [](const PathRule& rule) { return rule.effect != PathEffect::kAllowWrite; });
  for (PathRule& rule : rules) {
    fold_pattern(rule.pattern);
    std::ranges::for_each(rule.exceptions, fold_pattern);
  }
  std::vector<std::string> boundaries;
  std::ranges::transform(read_boundaries_, std::back_inserter(boundaries), fold_case);
  folded_ = std::make_shared<FilePolicy>(std::move(rules), std::move(boundaries),
                                         Places{fold_case(workspace_), fold_case(home_)});
}

const PathRule* FilePolicy::hiding_rule(std::string_view path) const {
  const PathRule* strongest = nullptr;
  const SomePathRules above = rules(Bearing::kAbove, path);
  for (const PathRule& deny : above) {
    if (deny.effect != PathEffect::kDenyRead || !applies(deny, path)) continue;
    if (std::ranges::any_of(above, [&](const PathRule& allow) { return reopens(allow, deny, path); })) continue;
    if (strongest == nullptr || deny.rule->origin.layer > strongest->rule->origin.layer) strongest = &deny;
  }
  return strongest;
}

Verdict FilePolicy::read(std::string_view path) const {
  if (folded_) {
    if (Verdict verdict = folded_->read(fold_case(path)); !verdict.allowed()) return verdict;
  }
  if (const PathRule* rule = hiding_rule(path)) return denied_by(*rule, path);
  for (const PathRule& rule : rules(Bearing::kAbove, path)) {
    if (rule.effect == PathEffect::kAllowRead && applies(rule, path)) {
      return {Decision::kAllow, describe_path_rule(rule), rule.rule->origin.str()};
    }
  }
  return allowed_by_default("readable unless hidden");
}

Verdict FilePolicy::write(std::string_view path) const { return write(path, false); }

Verdict FilePolicy::write_folder(std::string_view path) const { return write(path, true); }

GateKind FilePolicy::gate(std::string_view path) const {
  GateKind passed = GateKind::kNone;
  return write(path, false, &passed).allowed() ? passed : GateKind::kNone;
}

void FilePolicy::share_folder(std::string folder, std::function<bool(const std::string&)> is_free) {
  shared_folders_.push_back(std::move(folder));
  if (is_free) is_free_ = std::move(is_free);
}

bool FilePolicy::is_shared_entry(std::string_view path) const {
  return std::ranges::count(shared_folders_, parent_of(path)) > 0;
}

std::optional<Verdict> FilePolicy::write_in_shared_folder(std::string_view path) const {
  for (const std::string& folder : shared_folders_) {
    if (path == folder || !is_within(path, folder)) continue;
    const std::string entry(path.substr(0, path.find('/', folder.size() + 1)));
    const bool is_reserved = std::ranges::any_of(
        kReservedTemporaryNames, [&](std::string_view name) { return name_matches(name, name_of(entry)); });
    if (!is_reserved && is_free_(entry)) return allowed_by_default(cat("the workspace's own entries in ", folder));
    if (is_within(workspace_, entry)) return std::nullopt;  // For its neighbours, the usual words say more.
    return Verdict{
        Decision::kDeny,
        cat(printable(entry), is_reserved ? " is a name that other programs rely on" : " belongs to another program"),
        std::string(kBuiltIn), policy_line("filesystem.allow_write", as_rule_text(path))};
  }
  return std::nullopt;
}

Verdict FilePolicy::write(std::string_view path, bool is_folder, GateKind* passed) const {
  if (folded_) {
    if (Verdict verdict = folded_->write(fold_case(path), is_folder, passed); !verdict.allowed()) return verdict;
  }
  const PathRule* grant = nullptr;
  bool maybe_hidden = false;
  for (const PathRule& rule : rules(Bearing::kAbove, path)) {
    if (rule.effect == PathEffect::kAllowRead || rule.effect == PathEffect::kNoLinks || !applies(rule, path)) continue;
    if (rule.effect == PathEffect::kAllowWrite) {
      if (grant == nullptr) grant = &rule;
    } else if (rule.effect == PathEffect::kDenyRead) {
      maybe_hidden = true;
    } else if (passed != nullptr && rule.gate != GateKind::kNone && rule.pattern.matched_length(path) == path.size()) {
      *passed = rule.gate;
    } else if (rule.effect != PathEffect::kFolderOnly || !is_folder) {
      return denied_by(rule, path);
    }
  }
  if (const PathRule* rule = maybe_hidden ? hiding_rule(path) : nullptr) return denied_by(*rule, path);
  if (grant != nullptr) return {Decision::kAllow, describe_path_rule(*grant), grant->rule->origin.str()};

  if (!is_within(path, workspace_) && std::ranges::count(shared_folders_, path) == 0) {
    if (std::optional<Verdict> shared = write_in_shared_folder(path)) return std::move(*shared);
    const auto holds_it = [&](std::string_view folder) { return is_within(path, folder); };
    if (std::ranges::any_of(kSandboxDevices, holds_it) && std::ranges::none_of(shared_folders_, holds_it)) {
      return allowed_by_default("the sandbox's own devices");
    }
  }

  // Git writes NAME.lock and renames it. Where no line can allow NAME, one for the lock would be bad advice.
  if (constexpr std::string_view kLock = ".lock"; path.ends_with(kLock) && name_of(path) != kLock) {
    Verdict target = write(path.substr(0, path.size() - kLock.size()));
    if (!target.allowed() && target.remedy.empty()) return target;
  }

  const bool is_device = is_within(path, "/dev") && !is_within(path, "/dev/shm");
  std::string remedy = policy_line(is_device ? "filesystem.devices" : "filesystem.allow_write", as_rule_text(path));
  if (read_only_ && is_within(path, workspace_)) {
    return {Decision::kDeny, "filesystem.read_only = true", read_only_->str(), std::move(remedy)};
  }
  return {Decision::kDeny, "outside the writable folders", std::string(kBuiltIn), std::move(remedy)};
}

const PathRule* FilePolicy::deny_beneath(std::string_view folder) const {
  if (const PathRule* rule = folded_ ? folded_->deny_beneath(fold_case(folder)) : nullptr) return rule;
  for (const PathRule& rule : rules(Bearing::kBeneath, folder)) {
    if (!denies_writing(rule)) continue;
    // A hidden folder that is wholly reopened holds nothing back.
    if (rule.effect != PathEffect::kDenyRead || !rule.pattern.is_literal()) return &rule;
    if (hiding_rule(rule.pattern.base()) != nullptr) return &rule;
  }
  const std::string prefix = cat(folder, '/');
  auto boundary = std::ranges::lower_bound(read_boundaries_, prefix);
  for (; boundary != read_boundaries_.end() && boundary->starts_with(prefix); ++boundary) {
    if (const PathRule* rule = hiding_rule(*boundary)) return rule;
  }
  return nullptr;
}

Verdict FilePolicy::write_tree(std::string_view path, FileType type) const {
  Verdict verdict = write(path, type == FileType::kFolder);
  const PathRule* rule = verdict.allowed() ? deny_beneath(path) : nullptr;
  return rule == nullptr ? verdict : denied_by(*rule, {}, "it leads to a path under the rule ");
}

Verdict FilePolicy::close_folder(std::string_view path) const { return write_tree(path, FileType::kFolder); }

Verdict FilePolicy::move_from(std::string_view from, FileType type) const { return write_tree(from, type); }

Verdict FilePolicy::make_link(std::string_view path, std::string_view target) const {
  // This is how `git init` finds out whether there are symlinks. It leads to a name beside it that means nothing to
  // git.
  const bool is_gits_probe = target == "testing" && name_matches("t??????", name_of(path));
  return move_to(is_gits_probe ? parent_of(path) : "/", path, FileType::kLink);
}

Verdict FilePolicy::move_to(std::string_view from, std::string_view to, FileType type) const {
  Verdict verdict = write_tree(to, type);
  if (!verdict.allowed() || (type != FileType::kFolder && type != FileType::kLink)) return verdict;
  if (folded_) {
    if (Verdict folded = folded_->move_to(fold_case(from), fold_case(to), type); !folded.allowed()) return folded;
  }
  const SomePathRules near = rules(Bearing::kEither, to);
  for (const PathRule& rule : near) {
    if (rule.effect == PathEffect::kNoLinks && rule.pattern.covers(to) && !rule.pattern.covers(from))
      return denied_by(rule, {});
  }
  // Nothing is beneath a link where it comes from, so it is judged as if it were made where it lands.
  if (type == FileType::kLink) from = parent_of(to);
  for (const PathRule& rule : near) {
    if (denies_writing(rule)) {
      if (rule.pattern.gains_by_move(from, to) && !is_excepted(rule, to)) {
        return denied_by(rule, {}, "it leads to a path under the rule ");
      }
    } else if (type == FileType::kLink && rule.effect != PathEffect::kNoLinks && is_within(rule.pattern.base(), to)) {
      return {Decision::kDeny, cat("a link here would redirect ", describe_path_rule(rule)), rule.rule->origin.str()};
    }
  }
  return verdict;
}

bool FilePolicy::wildcard_denies_beneath(std::string_view folder) const {
  if (folded_ && folded_->wildcard_denies_beneath(fold_case(folder))) return true;
  return std::ranges::any_of(rules(Bearing::kEither, folder), [&](const PathRule& rule) {
    return denies_writing(rule) && rule.effect != PathEffect::kDenyRead && rule.pattern.reaches_beneath(folder);
  });
}

FilePolicy::Reach FilePolicy::reach(std::string_view folder) const {
  Reach result = Reach::kClear;
  for (const PathRule& rule : rules(Bearing::kEither, folder)) {
    if (rule.effect == PathEffect::kNoLinks && rule.pattern.covers(folder)) return Reach::kNone;
    if (!denies_writing(rule) || rule.effect == PathEffect::kDenyRead || is_excepted(rule, folder)) continue;
    if (applies(rule, folder) && rule.effect != PathEffect::kFolderOnly) {
      const auto reopens_part = [&](const PathPattern& except) { return except.reaches_beneath(folder); };
      if (std::ranges::none_of(rule.exceptions, reopens_part)) return Reach::kNone;
      result = Reach::kMixed;
    } else if (rule.pattern.floats_beneath(folder)) {
      return Reach::kNone;
    } else if (rule.pattern.reaches_beneath(folder)) {
      result = Reach::kMixed;
    }
  }
  if (hiding_rule(folder) != nullptr) return Reach::kNone;
  return result == Reach::kClear && deny_beneath(folder) == nullptr ? Reach::kClear : Reach::kMixed;
}

Verdict FilePolicy::denied_by(const PathRule& rule, std::string_view path, std::string_view preface) const {
  const Origin& origin = rule.rule->origin;
  Verdict verdict{Decision::kDeny, cat(preface, describe_path_rule(rule)), origin.str()};
  if (rule.rule->key.empty() || origin.layer == Layer::kAdministrator) return verdict;
  const bool can_reopen =
      rule.effect == PathEffect::kDenyRead && !path.empty() &&
      (origin.layer == Layer::kDefaults || !rule.pattern.is_literal() || path != rule.pattern.base());
  if (can_reopen) {
    verdict.remedy = policy_line("filesystem.allow_read", as_rule_text(path));
  } else if (origin.layer != Layer::kDefaults) {
    verdict.remedy = cat("remove ", in_quotes(rule.rule->text), " from ", origin.str());
  }
  return verdict;
}

std::string FilePolicy::as_rule_text(std::string_view path) const {
  if (path != workspace_ && is_within(path, workspace_)) {
    const std::string text = escape_wildcards(relative_to(path, workspace_));
    return path_rule_problem(text) ? "./" + text : text;
  }
  if (home_ != "/" && is_within(path, home_)) return cat('~', escape_wildcards(path.substr(home_.size())));
  return escape_wildcards(path);
}

}  // namespace policyc
