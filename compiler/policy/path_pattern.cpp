#include "compiler/policy/path_pattern.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// Removes one character from the front of `text`. Its UTF-8 bytes, packed, sort as its code point does.
uint32_t take_character(std::string_view& text) {
  uint32_t packed = static_cast<unsigned char>(text[0]);
  size_t size = 1;
  if (packed >= 0xc0) {
    for (; size < 4 && size < text.size() && (text[size] & 0xc0) == 0x80; ++size) {
      packed = packed << 8 | static_cast<unsigned char>(text[size]);
    }
  }
  text.remove_prefix(size);
  return packed;
}

/// Where the set that opens `pattern` closes. A `]` in first place is a member.
size_t end_of_set(std::string_view pattern) {
  const bool negated = pattern.starts_with("[!") || pattern.starts_with("[^");
  return pattern.find(']', negated ? 3 : 2);
}

bool set_contains(std::string_view set, uint32_t character) {
  const bool negated = set.starts_with('!') || set.starts_with('^');
  if (negated) set.remove_prefix(1);
  while (!set.empty()) {
    const uint32_t low = take_character(set);
    uint32_t high = low;
    if (set.size() > 1 && set[0] == '-') {
      set.remove_prefix(1);
      high = take_character(set);
    }
    if (character >= low && character <= high) return !negated;
  }
  return negated;
}

/// Matches one element other than `*` against one character, and removes both.
bool take_element(std::string_view& pattern, std::string_view& name) {
  const uint32_t character = take_character(name);
  if (pattern[0] == '?') {
    pattern.remove_prefix(1);
    return true;
  }
  if (const size_t end = pattern[0] == '[' ? end_of_set(pattern) : kNowhere; end != kNowhere) {
    const std::string_view set = pattern.substr(1, end - 1);
    pattern.remove_prefix(end + 1);
    return set_contains(set, character);
  }
  if (pattern[0] == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
  return take_character(pattern) == character;
}

/// The one name that `component` matches, unless it has wildcards.
std::optional<std::string> literal_name(std::string_view component) {
  std::string name;
  for (size_t i = 0; i < component.size(); ++i) {
    const char c = component[i];
    if (c == '*' || c == '?' || (c == '[' && end_of_set(component.substr(i)) != kNowhere)) return std::nullopt;
    name += c == '\\' && i + 1 < component.size() ? component[++i] : c;
  }
  return name;
}

std::string_view take_name(std::string_view& path) {
  const std::string_view name = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(name.size() + 1, path.size()));
  return name;
}

}  // namespace

bool name_matches(std::string_view pattern, std::string_view name) {
  bool after_star = false;
  std::string_view retry_pattern;
  std::string_view retry_name;
  while (!name.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      after_star = true;
      retry_pattern = pattern;
      retry_name = name;
    } else if (pattern.empty() || !take_element(pattern, name)) {
      if (!after_star) return false;
      take_character(retry_name);
      pattern = retry_pattern;
      name = retry_name;
    }
  }
  return pattern.find_first_not_of('*') == kNowhere;
}

std::string_view unseen_character(std::string_view rest, bool is_first) {
  if (rest.starts_with(' ') && (is_first || rest.size() == 1)) return "a space at its start or end";
  if (static_cast<unsigned char>(rest.front()) < ' ') return "a control character";
  if (rest.starts_with("\u00A0")) return "a no-break space";
  if (rest.starts_with("\u200B") || rest.starts_with("\uFEFF")) return "a zero-width space";
  return {};
}

std::string escape_wildcards(std::string_view path) {
  std::string result;
  for (; !path.empty(); path.remove_prefix(1)) {
    const bool is_special = std::string_view("*?[{\\").find(path[0]) != kNowhere;
    if (is_special || !unseen_character(path, result.empty()).empty()) result += '\\';
    result += path[0];
  }
  return result;
}

std::optional<std::string> path_rule_problem(std::string_view text) {
  if (text.empty()) return "a path cannot be empty; write \".\" for the whole workspace";
  if (text.size() >= PATH_MAX) return cat("a path can have at most ", PATH_MAX - 1, " bytes");
  if (text.find('\0') != kNowhere) return "a path cannot hold a NUL character";
  if (text.starts_with('~') && text != "~" && !text.starts_with("~/")) {
    return R"("~" means only your own home folder; write "~/...", an absolute path, or "./~..." for such a name)";
  }
  if (text.starts_with('$')) return R"(variables are not expanded; write "~/..." or an absolute path)";
  if (text.starts_with('!')) return R"("!" does not negate a path; use allow_read, or "./!..." for such a name)";
  const std::vector<std::string_view> components = split(text, '/');
  if (components.size() > PathPattern::kMaxComponents) {
    return cat("a path can have at most ", PathPattern::kMaxComponents, " components");
  }
  bool after_wildcard = false;
  for (const std::string_view component : components) {
    if (after_wildcard && component == "..") return R"(".." cannot follow a wildcard)";
    after_wildcard = after_wildcard || !literal_name(component);
    const size_t brace = component.find('{');
    if (brace != kNowhere && (brace == 0 || component[brace - 1] != '\\') &&
        component.find('}', component.find(',', brace)) != kNowhere) {
      return R"("{a,b}" is not expanded; write one entry for each alternative)";
    }
  }
  return std::nullopt;
}

PathPattern::PathPattern(std::string base, std::string_view glob) : base_(std::move(base)) {
  if (glob.empty()) return;
  std::vector<std::string_view> components = split(glob, '/');
  std::erase(components, ".");
  while (!components.empty() && components.back() == "**") components.pop_back();  // A match covers its tree anyway.
  if (components.size() > kMaxComponents) throw Error(cat("too many components in the path ", in_quotes(glob)));
  auto rest = components.begin();
  for (std::optional<std::string> name; rest != components.end() && (name = literal_name(*rest)); ++rest) {
    if (*name != ".") base_ = *name == ".." ? std::string(parent_of(base_)) : join_path(base_, *name);
  }
  components_ = std::vector<std::string>(rest, components.end());
  for (size_t i = 0; i < components_.size(); ++i) {
    if (components_[i] == "**") any_depth_ |= Progress{1} << i;
  }
}

std::string PathPattern::glob() const { return join(components_, "/"); }

std::string PathPattern::str() const { return join_path(escape_wildcards(base_), glob()); }

PathPattern::Progress PathPattern::with_empty_matches(Progress progress) const {
  for (size_t i = 0; i < components_.size(); ++i) progress |= (progress & any_depth_ & Progress{1} << i) << 1;
  return progress;
}

PathPattern::Progress PathPattern::step(Progress progress, std::string_view name) const {
  Progress next = name == ".git" ? 0 : progress & any_depth_;
  for (size_t i = 0; i < components_.size(); ++i) {
    const Progress bit = Progress{1} << i;
    if ((progress & bit & ~any_depth_) != 0 && name_matches(components_[i], name)) next |= bit << 1;
  }
  return with_empty_matches(next);
}

std::optional<size_t> PathPattern::matched_length(std::string_view path) const {
  if (!is_within(path, base_)) return std::nullopt;
  if (is_literal()) return base_.size();
  std::string_view rest = relative_to(path, base_);
  for (Progress progress = start(); progress != 0 && !rest.empty();) {
    const std::string_view name = take_name(rest);
    progress = step(progress, name);
    if (is_match(progress)) return name.data() + name.size() - path.data();
  }
  return std::nullopt;
}

PathPattern::Progress PathPattern::progress_at(std::string_view path) const {
  if (is_literal() || !is_within(path, base_)) return 0;
  Progress progress = start();
  for (std::string_view rest = relative_to(path, base_); progress != 0 && !rest.empty();) {
    progress = step(progress, take_name(rest));
  }
  return progress;
}

bool PathPattern::reaches_beneath(std::string_view folder) const {
  return is_within(base_, folder) || progress_at(folder) != 0;
}

bool PathPattern::floats_beneath(std::string_view folder) const { return (progress_at(folder) & any_depth_) != 0; }

bool PathPattern::gains_by_move(std::string_view from, std::string_view to) const {
  return is_within(base_, to) || (progress_at(to) & ~progress_at(from)) != 0;
}

}  // namespace policyc
