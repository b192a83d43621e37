// A path rule on the first line, and a path on the second. RE2 gives a second opinion on each match.
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"
#include "tests/fuzz/fuzz.h"

namespace policyc::fuzz {
namespace {

/// Removes one character of valid UTF-8, and returns it as RE2 reads it literally, in a class too.
std::string take_quoted(std::string_view& text) {
  size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  std::string quoted = RE2::QuoteMeta(std::string(text.substr(0, size)));
  text.remove_prefix(size);
  return quoted;
}

std::string class_regex(std::string_view members) {
  std::string regex;
  while (!members.empty()) {
    regex += take_quoted(members);
    if (members.size() < 2 || members[0] != '-') continue;
    members.remove_prefix(1);
    regex += '-' + take_quoted(members);
  }
  return regex;
}

std::string name_regex(std::string_view glob) {
  std::string regex;
  while (!glob.empty()) {
    const size_t first_member = glob.starts_with("[!") || glob.starts_with("[^") ? 2 : 1;
    const size_t end = glob[0] == '[' ? glob.find(']', first_member + 1) : std::string_view::npos;
    if (end != std::string_view::npos) {
      regex += cat(first_member == 2 ? "[^" : "[", class_regex(glob.substr(first_member, end - first_member)), ']');
      glob.remove_prefix(end + 1);
    } else if (glob[0] == '*' || glob[0] == '?') {
      regex += glob[0] == '*' ? ".*" : ".";
      glob.remove_prefix(1);
    } else {
      if (glob[0] == '\\' && glob.size() > 1) glob.remove_prefix(1);
      regex += take_quoted(glob);
    }
  }
  return regex;
}

/// Nothing if RE2 refuses the pattern, as it does a range that runs backwards.
std::optional<bool> regexes_cover(const std::vector<std::string_view>& globs,
                                  const std::vector<std::string_view>& names) {
  std::set<size_t> places = {0};  // How many names the globs so far can have taken.
  for (const std::string_view glob : globs) {
    const RE2 regex(name_regex(glob), RE2::Quiet);
    if (!regex.ok()) return std::nullopt;
    std::set<size_t> next = glob == "**" ? places : std::set<size_t>();
    for (size_t at = 0; at < names.size(); ++at) {
      const bool takes = glob == "**" ? next.contains(at) && names[at] != ".git"
                                      : places.contains(at) && RE2::FullMatch(std::string(names[at]), regex);
      if (takes) next.insert(at + 1);
    }
    places = std::move(next);
  }
  return !places.empty();
}

void check_escaping(const std::string& path) {
  if (split(path, '/').size() > PathPattern::kMaxComponents) return;
  const PathPattern pattern("/", escape_wildcards(path));
  require(pattern.is_literal() && pattern.base() == path, "an escaped path stands for itself");
}

void check_way_down(const PathPattern& pattern, std::string_view path) {
  const std::string_view match = path.substr(0, pattern.matched_length(path).value());
  require(pattern.covers(match), "the matched part of a path matches");
  for (std::string_view folder = match; folder != "/";) {
    folder = parent_of(folder);
    require(!pattern.covers(folder), "the matched part is the shortest");
    require(pattern.reaches_beneath(folder), "a pattern reaches beneath each folder above its match");
  }
}

}  // namespace

void fuzz_glob(std::string_view input) {
  const std::string_view glob = take_line(input);
  const std::string path = clean_path(cat("/w/", take_line(input)));
  check_escaping(path);
  if (const std::optional<std::string> problem = path_rule_problem(glob)) return require_printable(*problem);

  const PathPattern pattern("/w", glob);
  require(pattern.base() == clean_path(pattern.base()), "a pattern's base is clean");
  const bool covers = pattern.covers(path);
  if (covers) check_way_down(pattern, path);
  if (split(pattern.str(), '/').size() <= PathPattern::kMaxComponents) {
    require(PathPattern("/", pattern.str()).covers(path) == covers, "a pattern means what it prints as");
  }
  if (!is_within(path, pattern.base())) return require(!covers, "a pattern matches only within its base");
  if (printable(glob) != glob || printable(path) != path) return;
  const std::optional<bool> expected =
      regexes_cover(split(pattern.glob(), '/'), split(relative_to(path, pattern.base()), '/'));
  require(expected.value_or(covers) == covers, "a glob agrees with its regular expression");
}

}  // namespace policyc::fuzz
