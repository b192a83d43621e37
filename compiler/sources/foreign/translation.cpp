#include "compiler/sources/foreign/translation.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/host_rule.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

constexpr size_t kLongestQuotedValue = 80;
constexpr size_t kMostEntriesReserved = 1000;

bool key_tightens(std::string_view key) { return find_key(key)->effect != KeyEffect::kWidens; }

bool starts_at_home(std::string_view path) { return path == "~" || path.starts_with("~/"); }

/// The paths that `{a,b}` may stand for. Past a limit, each group becomes a star.
void expand_braces(const std::string& glob, std::vector<std::string>& paths) {
  constexpr size_t kMostPaths = 64;
  const size_t close = glob.find('}', glob.find(',', glob.find('{')));
  if (close == std::string::npos) return paths.push_back(glob);
  const size_t open = glob.rfind('{', close);
  const auto put = [&](std::string_view choice) {
    expand_braces(cat(glob.substr(0, open), choice, glob.substr(close + 1)), paths);
  };
  if (open == std::string::npos) return paths.push_back(glob);
  const std::string choices = glob.substr(open + 1, close - open - 1);
  if (paths.size() + std::ranges::count(choices, ',') >= kMostPaths) {
    return choices.find('/') == std::string::npos ? put("*") : paths.push_back(glob);
  }
  for (size_t at = 0; at <= choices.size();) {
    const size_t end = std::min(choices.find(',', at), choices.size());
    put(choices.substr(at, end - at));
    at = end + 1;
  }
}

/// A host rule that covers at least what `text` might mean: a URL's host, or the domain above an odd wildcard.
std::string covering_host(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) text.remove_prefix(scheme + 3);
  text = text.substr(0, text.find('/'));
  const size_t wildcard = text.starts_with('.') ? 0 : text.find_last_of("*?");
  if (wildcard == std::string_view::npos) return std::string(text);
  const size_t dot = text.find('.', wildcard);
  return cat('*', dot == std::string_view::npos ? "" : text.substr(dot));
}

}  // namespace

void Translation::read_table(const Node& table, std::span<const Row> rows, const std::string& prefix) {
  std::set<std::string_view> later;
  std::vector<bool> repeated(table.children.size());
  for (size_t i = repeated.size(); i-- > 0;) repeated[i] = !later.insert(table.children[i].key).second;

  const bool was_shadowed = is_shadowed_;
  for (size_t i = 0; i < repeated.size(); ++i) {
    const Node& member = table.children[i];
    if (member.kind == Node::Kind::kNull) continue;
    is_shadowed_ = was_shadowed || repeated[i];
    subject_ = prefix + member.key;
    const std::string section = subject_ + '.';
    if (const auto row = std::ranges::find(rows, subject_, &Row::name); row != rows.end()) {
      if (row->read != nullptr) row->read(*this, member);
    } else if (member.kind == Node::Kind::kTable &&
               std::ranges::any_of(rows, [&](const Row& other) { return other.name.starts_with(section); })) {
      read_table(member, rows, section);
    } else if (!prefix.empty() ||
               std::ranges::any_of(rows, [&](const Row& other) { return other.name.starts_with(section); })) {
      skip_if_set(member, "policyc has no such setting");
    }
  }
  is_shadowed_ = was_shadowed;
}

std::vector<const Node*> Translation::strings(const Node& list, std::string_view key) {
  if (list.kind == Node::Kind::kString && key_tightens(key)) return {&list};
  std::vector<const Node*> items;
  if (list.kind != Node::Kind::kList) {
    reject(key, list, cat("it must be a list, but is ", describe(list.kind)));
    return items;
  }
  // Room that is never used costs nothing, while each move of the entries touches fresh pages.
  const size_t wanted = result_.entries.size() + std::min(list.children.size(), kMostEntriesReserved);
  if (wanted > result_.entries.capacity()) result_.entries.reserve(2 * wanted);
  for (const Node& item : list.children) {
    if (item.kind == Node::Kind::kString) {
      items.push_back(&item);
    } else {
      reject(key, item, cat("an entry must be a string, but is ", describe(item.kind)));
    }
  }
  return items;
}

Rule* Translation::add(std::string_view key, std::string text, const Node& at) {
  const Key* known = find_key(key);
  if (const auto problem = known->problem != nullptr ? known->problem(text) : std::nullopt) {
    reject(key, at, *problem);
    return nullptr;
  }
  Entry& entry = result_.entries.emplace_back();
  entry.key = known;
  entry.rule.key = key;
  entry.rule.text = std::move(text);
  entry.rule.origin = {file_, at.position.line, context_.layer};
  entry.column = at.position.column;
  if (!is_shadowed_ || !entry.widens()) return &entry.rule;
  result_.entries.pop_back();
  skip(at, "the key appears again further down");
  return nullptr;
}

std::string Translation::base_of(const std::string& folder, std::string_view glob) const {
  if (path_rule_problem(cat("./", glob))) return folder;  // `add` rejects it.
  if (starts_at_home(glob)) return PathPattern(context_.places.home, glob.substr(1)).base();
  return PathPattern(glob.starts_with('/') ? "/" : folder, glob).base();
}

std::string Translation::spell_path(const std::string& folder, std::string_view glob) const {
  while (glob.starts_with("./")) glob.remove_prefix(std::min(glob.find_first_not_of('/', 1), glob.size()));
  if (glob.size() > 3 && glob.ends_with("/**")) glob.remove_suffix(3);
  if (glob.empty()) glob = ".";
  if (folder != context_.places.workspace) return join_path(escape_wildcards(folder), glob);
  // Left bare, "**/" would also search every other writable folder, and the rest would not be read as names.
  return cat(glob.starts_with("**") || glob.find_first_of("~$!") == 0 ? "./" : "", glob);
}

void Translation::add_path(std::string_view key, const std::string& folder, std::string_view glob, const Node& at) {
  glob = trim(glob);
  if (glob.empty()) return skip(at, "it names no path");
  const std::string text = glob.starts_with('/') || starts_at_home(glob) ? std::string(glob) : spell_path(folder, glob);
  if (!key_tightens(key)) {
    if (glob.starts_with('$')) return skip(at, "variables are not expanded");
    if (base_of(folder, glob) == "/") return skip(at, "it would open the whole file system");
    add(key, text, at);
    return;
  }
  std::vector<std::string> paths = {text};
  // Neither variables nor braces mean anything to the other tools, so both what is written and what is meant count.
  for (const std::string_view home : {"$HOME/", "${HOME}/"}) {
    if (glob.starts_with(home)) paths.push_back(cat("~/", glob.substr(home.size())));
  }
  if (text.size() < PATH_MAX && path_rule_problem(text) && text.find('{') != std::string::npos) {
    paths = {""};
    for (const char letter : text) paths[0] += letter == '{' ? "\\{" : std::string(1, letter);
    expand_braces(text, paths);
  }
  for (const std::string& path : paths) {
    if (key == "filesystem.deny_read") {
      add_hidden_path(path, at);
    } else {
      add(key, path, at);
    }
  }
}

/// Hiding what a wildcard matches takes a search at each start, which is too slow for a whole disk or home folder.
void Translation::add_hidden_path(const std::string& text, const Node& at) {
  constexpr std::string_view kKey = "filesystem.deny_read";
  const Places& places = context_.places;
  Rule* rule = add(kKey, text, at);
  const size_t any_depth = text.find("/**/");
  if (rule == nullptr || any_depth == std::string::npos) return;
  const std::string base = base_of(places.workspace, text);
  if (!is_within(places.home, base) || base == places.workspace) return;
  rule->is_searched_for = false;
  const std::string tail = text.substr(any_depth + 4);
  if (is_within(places.workspace, base)) add(kKey, "./**/" + tail, at);
  if (tail.find("**/") == std::string::npos) {
    add(kKey, "~/" + tail, at);
    add(kKey, "~/*/" + tail, at);
  }
  skip(at, "the hook enforces it everywhere, the sandbox in the workspace and the top two levels of the home folder");
}

void Translation::add_host(std::string_view key, std::string_view host, const Node& at) {
  host = trim(host);
  if (host.starts_with("**.")) {
    add_host(key, host.substr(3), at);
    host.remove_prefix(1);
  }
  add(key, key_tightens(key) && host_rule_problem(host) ? covering_host(host) : std::string(host), at);
}

void Translation::skip(const Node& at, std::string_view reason) {
  std::string text(reason);
  if (at.kind == Node::Kind::kString) {
    text = cat(in_quotes(at.text.substr(0, kLongestQuotedValue)), at.text.size() > kLongestQuotedValue ? "..." : "",
               ": ", reason);
  }
  result_.unenforced.push_back(
      {{file_, at.position.line, context_.layer}, printable(subject_.substr(0, kLongestQuotedValue)), std::move(text)});
}

void Translation::skip_if_set(const Node& value, std::string_view reason) {
  const bool is_false = value.kind == Node::Kind::kBoolean && !value.is_true();
  // The value of a key that policyc does not know could be a secret, so only its place is given.
  if (!is_false && (!value.text.empty() || !value.children.empty())) skip({.position = value.position}, reason);
}

void Translation::reject(std::string_view key, const Node& at, std::string_view reason) {
  if (!key_tightens(key)) return skip(at, reason);
  if (result_.problems.size() >= kMaxProblemsPerFile) return;
  result_.problems.push_back({file_, at.position, cat(printable(subject_), ": cannot enforce this: ", reason)});
}

}  // namespace policyc
