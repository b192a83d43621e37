#include "compiler/targets/kubernetes_policy.h"

#include <unistr.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/host_rule.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

constexpr std::string_view kPodKeys[] = {
    "filesystem.allow_write", "filesystem.deny_write", "filesystem.deny_read", "filesystem.allow_read",
    "filesystem.devices",     "filesystem.read_only",  "network.allow",        "network.deny",
    "network.listen",         "network.unix_sockets",  "network.http",         "credential",
    "commands.default",       "commands.allow",        "commands.ask",         "commands.deny",
    "commands.outside",       "commands.escalate",     "environment.allow",    "environment.deny",
    "environment.set",        "syscalls.allow",        "syscalls.deny",        "limits.timeout",
    "limits.memory",          "limits.processes",
};

Rules rules_for_pod(const Settings& settings) {
  const FileSettings& files = settings.filesystem;
  const NetworkSettings& network = settings.network;
  const CommandSettings& commands = settings.commands;
  Rules rules;
  for (const Rules* list : {&files.allow_write,
                            &files.deny_write,
                            &files.deny_read,
                            &files.allow_read,
                            &files.devices,
                            &network.allow,
                            &network.deny,
                            &network.listen,
                            &network.unix_sockets,
                            &network.http,
                            &network.credentials,
                            &commands.allow,
                            &commands.ask,
                            &commands.deny,
                            &commands.outside,
                            &settings.environment.allow,
                            &settings.environment.deny,
                            &settings.environment.set,
                            &settings.syscalls.allow,
                            &settings.syscalls.deny}) {
    rules.insert(rules.end(), list->begin(), list->end());
  }
  if (files.read_only) rules.push_back({"filesystem.read_only", "true", *files.read_only});
  if (commands.ask_by_default) rules.push_back({"commands.default", "ask", *commands.ask_by_default});
  if (commands.no_escalation) rules.push_back({"commands.escalate", "false", *commands.no_escalation});
  if (settings.limits.timeout) rules.push_back(*settings.limits.timeout);
  std::erase_if(rules, [](const Rule& rule) { return rule.origin.layer == Layer::kDefaults; });
  return rules;
}

/// The workspace and the home folder lie elsewhere in a pod, so a path in one of them is written from there.
std::string path_in_pod(const std::string& text, const Places& places) {
  const std::string home = escape_wildcards(places.home);
  const std::string workspace = escape_wildcards(places.workspace);
  if (!text.starts_with('/') && !text.starts_with('~')) return text;
  const std::string path = clean_path(text.starts_with('~') ? cat(home, '/', text.substr(1)) : text);
  const bool is_in_home = home != "/" && is_within(path, home);
  const bool means_home = is_in_home && is_within(home, workspace) && (home != workspace || text.starts_with('~'));
  if (is_within(path, workspace) && !means_home) return '.' + path.substr(workspace.size());
  return is_in_home && text.starts_with('/') ? '~' + path.substr(home.size()) : text;
}

PathPattern pattern_among(const std::string& text, const std::string& home, const std::string& workspace) {
  if (text.starts_with('~'))
    return PathPattern("/", clean_path(cat(escape_wildcards(home), '/', text.substr(1))).substr(1));
  if (text.starts_with("**/")) return PathPattern("/", text);
  return PathPattern("/",
                     clean_path(text.starts_with('/') ? text : cat(escape_wildcards(workspace), '/', text)).substr(1));
}

PathPattern pattern_in_pod(const std::string& text) { return pattern_among(text, "/home/agent", "/workspace"); }

/// Whether a path such as "~/**/*.pem" reaches the workspace only because of where that lies on this machine.
bool loses_the_workspace(const std::string& text, const Places& places) {
  const auto reaches = [](const PathPattern& pattern, std::string_view folder) {
    return pattern.covers(folder) || pattern.reaches_beneath(folder);
  };
  return reaches(pattern_among(text, places.home, places.workspace), places.workspace) &&
         !reaches(pattern_in_pod(text), "/workspace");
}

/// Within one file only specificity ranks `allow_read` and `deny_read`, so what their layers decided is settled here.
void settle_read_layers(Rules& rules, std::vector<std::string>& differences) {
  Rules denies;
  std::ranges::copy_if(rules, std::back_inserter(denies),
                       [](const Rule& rule) { return rule.key == "filesystem.deny_read"; });
  std::erase_if(rules, [&](const Rule& allow) {
    if (allow.key != "filesystem.allow_read") return false;
    const PathPattern opened = pattern_in_pod(allow.text);
    const auto outranks = std::ranges::find_if(denies, [&](const Rule& deny) {
      if (deny.origin.layer <= allow.origin.layer) return false;
      const PathPattern hidden = pattern_in_pod(deny.text);
      if (opened.is_literal()) return hidden.covers(opened.base());
      return is_within(opened.base(), hidden.base()) || is_within(hidden.base(), opened.base());
    });
    if (outranks == denies.end()) return false;
    differences.push_back(cat(cite_for_pod(allow), ": left out, since it must not reopen ", cite_for_pod(*outranks)));
    return true;
  });
  std::map<std::string, Layer> reopened;
  for (const Rule& rule : rules) {
    if (rule.key == "filesystem.allow_read") reopened[pattern_in_pod(rule.text).str()] = rule.origin.layer;
  }
  std::erase_if(rules, [&](const Rule& deny) {
    if (deny.key != "filesystem.deny_read") return false;
    const auto allow = reopened.find(pattern_in_pod(deny.text).str());
    return allow != reopened.end() && allow->second > deny.origin.layer;
  });
}

bool may_share_a_host(const HostRule& one, const HostRule& other) {
  if (one.name.empty() || other.name.empty()) return true;
  return cat('.', one.name).ends_with('.' + other.name) || cat('.', other.name).ends_with('.' + one.name);
}

/// In one file, request rules for a host add up. Those of different groups must all agree.
void refuse_mixed_request_groups(const Rules& http) {
  for (const Rule& one : http) {
    for (const Rule& other : http) {
      if (one.group >= other.group || !may_share_a_host(HostRule::compile(one), HostRule::compile(other))) continue;
      throw Error(cat("one policy file cannot hold both of these, since each narrows the other:\n  ", cite_for_pod(one),
                      "\n  ", cite_for_pod(other), "\n  keep the request rules for a host in one layer"));
    }
  }
}

/// Leaves the last value of each variable, unless the administrator forbids it.
void settle_variables(Rules& rules, const EnvironmentSettings& environment) {
  std::erase_if(rules, [](const Rule& rule) { return rule.key == "environment.set"; });
  std::map<std::string, const Rule*> values;
  for (const Rule& rule : environment.set) {
    const std::string name = rule.text.substr(0, rule.text.find('='));
    const auto forbids = [&](const Rule& deny) {
      return deny.origin.layer == Layer::kAdministrator && name_matches(deny.text, name);
    };
    if (rule.origin.layer == Layer::kDefaults) continue;
    if (rule.origin.layer == Layer::kAdministrator || std::ranges::none_of(environment.deny, forbids)) {
      values[name] = &rule;
    }
  }
  for (const auto& [name, rule] : values) rules.push_back(*rule);
}

std::string pod_entry_text(const Key& key, const Rule& rule) {
  if (key.type == ValueType::kBoolean || key.type == ValueType::kIntegerList) return rule.text;
  if (key.type == ValueType::kRuleList && !rule.reason.empty()) {
    return cat("{ pattern = ", manifest_string(rule.text), ", reason = ", manifest_string(rule.reason), " }");
  }
  if (key.type != ValueType::kTableList) return manifest_string(rule.text);
  std::vector<std::string> fields;
  fields.reserve(rule.fields.size());
  for (const RuleField& field : rule.fields) {
    fields.push_back(
        cat(field.name, " = ", field.is_list ? manifest_list(field.values) : manifest_string(field.values.front())));
  }
  return cat("{ ", join(fields, ", "), " }");
}

}  // namespace

Rules flatten_for_pod(const Settings& settings, const Places& places, const std::vector<Entry>& written,
                      std::vector<std::string>& differences) {
  for (const Entry& entry : written) {
    if (entry.key->store == nullptr || std::ranges::count(kPodKeys, entry.key->name) > 0) continue;
    if (entry.key->effect == KeyEffect::kTightens)
      throw Error(cat(cite_for_pod(entry.rule), ": a Job cannot hold this"));
    differences.push_back(cat(cite_for_pod(entry.rule), ": left out, since the Job does not use it"));
  }
  refuse_mixed_request_groups(settings.network.http);
  Rules rules = rules_for_pod(settings);
  std::erase_if(rules, [&](const Rule& rule) {
    if (rule.prefix) differences.push_back(cat(cite_for_pod(rule), ": left out, since it is in Codex's form"));
    return rule.prefix != nullptr;
  });
  for (Rule& rule : rules) {
    const Key& key = *find_key(rule.key);
    const bool is_path = is_named_by(key, "filesystem") || key.name == "network.unix_sockets";
    if (is_path && key.type == ValueType::kStringList) rule.text = path_in_pod(rule.text, places);
    if (key.name.starts_with("filesystem.deny_") && loses_the_workspace(rule.text, places)) {
      differences.push_back(cat(cite_for_pod(rule), ": it reaches the workspace here, but not the pod's /workspace"));
    }
  }
  settle_read_layers(rules, differences);
  settle_variables(rules, settings.environment);
  return rules;
}

std::string pod_policy_text(const Rules& rules) {
  std::string text = "version = 1\n";
  for (const Key& key : policy_keys()) {
    std::string items;
    std::set<std::string> seen;
    for (const Rule& rule : rules) {
      if (rule.key != key.name) continue;
      if (key.type == ValueType::kStringTable) {
        const size_t equals = rule.text.find('=');
        text += cat(key.name, '.', manifest_string(rule.text.substr(0, equals)), " = ",
                    manifest_string(rule.text.substr(equals + 1)), '\n');
      } else if (key.type == ValueType::kString || key.type == ValueType::kBoolean) {
        text += cat(key.name, " = ", pod_entry_text(key, rule), '\n');
      } else if (const auto [item, is_new] = seen.insert(pod_entry_text(key, rule)); is_new) {
        items += cat("  ", *item, ",\n");
      }
    }
    if (!items.empty()) text += cat(key.name, " = [\n", items, "]\n");
  }
  return text;
}

std::string manifest_string(std::string_view text) {
  if (u8_check(reinterpret_cast<const uint8_t*>(text.data()), text.size()) != nullptr) {
    throw Error(cat("a manifest can hold only UTF-8, which this is not: ", printable(text)));
  }
  return escape_for_yaml(in_quotes(text));
}

std::string escape_for_yaml(std::string text) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {{"\u2028", "\\u2028"},
                                                                        {"\u2029", "\\u2029"},
                                                                        {"\uFEFF", "\\ufeff"},
                                                                        {"\uFFFE", "\\ufffe"},
                                                                        {"\uFFFF", "\\uffff"}};
  for (const auto& [raw, escaped] : kEscapes) {
    for (size_t at = 0; (at = text.find(raw, at)) != std::string::npos;) text.replace(at, raw.size(), escaped);
  }
  return text;
}

std::string manifest_list(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  std::ranges::transform(texts, std::back_inserter(items), manifest_string);
  return cat('[', join(items, ", "), ']');
}

std::string cite_for_pod(const Rule& rule) {
  Origin origin = rule.origin;
  origin.file = origin.file.substr(origin.file.rfind('/') + 1);
  const std::string shown = rule.key == "environment.set" ? rule.text.substr(0, rule.text.find('=')) : rule.text;
  return cat(rule.key, ' ', in_quotes(shown), " (", origin.str(), ')');
}

}  // namespace policyc
