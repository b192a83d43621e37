// Compares the requests that a host accepts.
//
// A path is matched in several decodings at once, so two patterns together need not cover what they seem to. Only the
// inclusion of one pattern in one other counts as proof.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "compiler/diff/host_classes.h"

namespace policyc::diff {
namespace {

/// Whether `wide` matches `narrow` as text, with each star of `narrow` taken only by a star.
template <typename Items, typename Item, typename Includes>
bool includes_with_stars(const Items& wide, const Items& narrow, const Item& star, Includes includes) {
  std::vector<char> reached(narrow.size() + 1);
  reached[0] = 1;
  for (const auto& item : wide) {
    if (item == star) {
      std::fill(std::ranges::find(reached, 1), reached.end(), 1);
      continue;
    }
    for (size_t i = narrow.size(); i > 0; --i) {
      reached[i] = reached[i - 1] != 0 && narrow[i - 1] != star && includes(item, narrow[i - 1]);
    }
    reached[0] = 0;
  }
  return reached.back() != 0;
}

bool request_pattern_includes(const std::string& wide, const std::string& narrow) {
  if (wide == narrow || wide == "/**") return true;
  const std::string_view start = std::string_view(wide).substr(0, wide.find('*'));
  if (start.size() > 1 && !narrow.starts_with(start.substr(0, start.size() - 1))) return false;
  if ((wide + narrow).find_first_of("%;") != std::string::npos) return false;
  return includes_with_stars(split(wide, '/'), split(narrow, '/'), std::string_view("**"),
                             [](std::string_view outer, std::string_view inner) {
                               return includes_with_stars(outer, inner, '*', std::equal_to<>());
                             });
}

std::vector<RequestPath> sample_requests(const std::string& pattern) {
  std::vector<RequestPath> samples;
  for (const char* filler : {"x", "unlisted", ""}) {
    for (const char* folders : {"/x", "", "/unlisted", "/x/y", "/x/y/z/x/y/z/unlisted"}) {
      std::string path;
      for (const std::string_view segment : split(pattern, '/')) {
        path += segment == "**" ? folders : "/";
        for (const char c : segment == "**" ? "" : segment) path += c == '*' ? filler : std::string(1, c);
      }
      if (const auto sample = RequestPath::parse(path.empty() ? "/" : path)) samples.push_back(*sample);
    }
  }
  return samples;
}

/// For each group that restricts a host, the path patterns that it accepts for one method, with their rules.
using Accepted = std::map<std::string, const Rule*>;
using Groups = std::map<int, Accepted>;

Groups groups_for(const HttpPolicy& policy, const Endpoint& target, const std::string& method) {
  Groups groups;
  for (const RequestRule& rule : policy.rules()) {
    if (!rule.restricts(target)) continue;
    Accepted& accepted = groups[rule.host.rule.group];
    if (rule.host.port != kAnyPort && rule.host.port != target.port) continue;
    if (!rule.methods.empty() && std::ranges::count(rule.methods, method) == 0) continue;
    if (rule.paths.empty()) accepted.emplace("/**", &rule.host.rule);
    for (const std::string& path : rule.paths) accepted.emplace(path, &rule.host.rule);
  }
  return groups;
}

Accepted not_included(const Accepted& narrow, const Accepted& wide, Work& work) {
  Accepted left;
  for (const auto& entry : narrow) {
    if (wide.contains(entry.first)) continue;
    work.spend(wide.size() * (1 + entry.first.size() / 8));
    const auto includes = [&](const auto& other) { return request_pattern_includes(other.first, entry.first); };
    if (std::ranges::none_of(wide, includes)) left.insert(entry);
  }
  return left;
}

void compare_method(Comparison& comparison, const Endpoint& target, const std::string& method) {
  const HttpPolicy& before = comparison.before.network.http();
  const HttpPolicy& after = comparison.after.network.http();
  const size_t steps = before.rules().size() + after.rules().size();
  comparison.work.spend(steps);
  Groups new_groups = groups_for(after, target, method);
  if (new_groups.empty()) new_groups[0].emplace("/**", nullptr);
  for (const auto& [number, old_group] : groups_for(before, target, method)) {
    std::vector<Accepted> left;
    for (const auto& group : new_groups) left.push_back(not_included(group.second, old_group, comparison.work));
    if (std::ranges::any_of(left, [](const Accepted& patterns) { return patterns.empty(); })) continue;
    const auto shows_widening = [&](const RequestPath& path) {
      comparison.work.spend(10 * steps);
      const Finding finding{"request", cat(method, ' ', target.str(), path.path()), "",
                            before.request(target, method, path), after.request(target, method, path)};
      if (finding.before.allowed() || !finding.after.allowed()) return false;
      comparison.add(finding);
      return true;
    };
    for (const auto& [pattern, rule] : left.front()) {
      if (std::ranges::any_of(sample_requests(pattern), shows_widening)) continue;
      comparison.add_undecided("request", rule != nullptr ? *rule : before.restricting(target)->host.rule,
                               rule != nullptr, cat("no one earlier path includes ", in_quotes(pattern)));
    }
  }
}

std::vector<std::string> method_classes(const std::vector<const RequestRule*>& rules) {
  std::set<std::string> named;
  for (const RequestRule* rule : rules) named.insert(rule->methods.begin(), rule->methods.end());
  std::vector<std::string> methods(named.begin(), named.end());
  std::string other = "OTHER";
  for (const char* usual : {"PATCH", "PUT", "DELETE", "POST"}) {
    if (!named.contains(usual)) other = usual;
  }
  while (named.contains(other)) other += 'X';
  methods.push_back(other);
  return methods;
}

}  // namespace

void compare_requests(Comparison& comparison) {
  const NetworkPolicy& before = comparison.before.network;
  const NetworkPolicy& after = comparison.after.network;
  if (before.http().rules().empty()) return;
  HostRules hosts = reach_rules(comparison);
  std::vector<const RequestRule*> rules;
  for (const NetworkPolicy* policy : {&before, &after}) {
    for (const RequestRule& rule : policy->http().rules()) {
      rules.push_back(&rule);
      hosts.push_back(&rule.host);
    }
  }
  for (const Host& host : host_classes(hosts)) {
    const HostRules about = rules_about(host, hosts, comparison.work);
    if (about.empty()) continue;
    for (const uint16_t port : port_classes(about)) {
      comparison.work.spend(hosts.size());
      const Endpoint target{host, port};
      // A host that was out of reach is a finding already.
      if (before.http().restricting(target) == nullptr || !after.endpoint(target).allowed() ||
          !before.endpoint(target).allowed()) {
        continue;
      }
      std::vector<const RequestRule*> bearing = rules;
      std::erase_if(bearing, [&](const RequestRule* rule) { return !rule->restricts(target); });
      for (const std::string& method : method_classes(bearing)) compare_method(comparison, target, method);
    }
  }
}

}  // namespace policyc::diff
