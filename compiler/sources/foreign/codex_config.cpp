#include "compiler/sources/foreign/codex_config.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"
#include "compiler/sources/foreign/codex_profile.h"

namespace policyc {
namespace {

constexpr std::string_view kCoreVariables[] = {"HOME",     "LOGNAME", "PATH", "SHELL", "USER",
                                               "USERNAME", "TMPDIR",  "TEMP", "TMP"};

/// Codex matches a variable's name in any case.
std::string in_any_case(std::string_view pattern) {
  std::string result;
  for (const char letter : ascii_lower(pattern)) {
    result +=
        letter >= 'a' && letter <= 'z' ? cat('[', static_cast<char>(letter - 'a' + 'A'), letter, ']') : cat(letter);
  }
  return result;
}

/// A policy has no "all but", so each other variable that is set gets a deny. Under a hook, Codex has removed them.
void keep_only_variables(Translation& out, const std::vector<std::string>& patterns, const Node& at) {
  if (out.context().layer == Layer::kAgent) return;
  for (const auto& [name, value] : out.context().places.environment) {
    const std::string lower = ascii_lower(name);
    const auto keeps = [&](const std::string& pattern) { return name_matches(ascii_lower(pattern), lower); };
    if (std::ranges::any_of(patterns, keeps)) continue;
    std::string pattern = name;
    std::ranges::replace_if(
        pattern, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, '?');
    out.add("environment.deny", std::move(pattern), at);
  }
}

void read_inherit(Translation& out, const Node& value) {
  if (value.text == "all") return;
  std::vector<std::string> kept;
  if (value.text == "core") kept.assign(std::begin(kCoreVariables), std::end(kCoreVariables));
  keep_only_variables(out, kept, value);
}

void read_include_only(Translation& out, const Node& list) {
  std::vector<std::string> kept;
  for (const Node* item : out.strings(list, "environment.deny")) kept.push_back(item->text);
  if (!kept.empty()) keep_only_variables(out, kept, list);
}

void read_exclude(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "environment.deny"))
    out.add("environment.deny", in_any_case(item->text), *item);
}

void read_filters(Translation& out, const Node& table) {
  if (table.kind != Node::Kind::kTable) return out.reject("environment.deny", table, "it must be a table");
  std::vector<std::string> kept;
  for (const Node& filter : table.children) {
    if (filter.text == "include") {
      kept.push_back(filter.key);
    } else {
      out.add("environment.deny", in_any_case(filter.key), filter);
    }
  }
  if (!kept.empty()) keep_only_variables(out, kept, table);
}

void read_set(Translation& out, const Node& table) {
  for (const Node& member : table.children) {
    if (member.key.empty() || member.key.find('=') != std::string::npos) continue;
    out.add("environment.set", cat(member.key, '=', member.text), {.position = member.position});
  }
}

void read_default_excludes(Translation& out, const Node& value) {
  if (value.is_true()) return out.skip(value, "variables that look like secrets are removed; see environment.allow");
  for (const char* pattern : {"*KEY*", "*SECRET*", "*TOKEN*"}) out.add("environment.deny", in_any_case(pattern), value);
}

void leave_to_codex(Translation& out, const Node& value) { out.skip_if_set(value, kLeftToAgent); }

void read_network_access(Translation& out, const Node& value) {
  out.skip_if_set(value, "commands reach only the hosts that are listed");
}

void read_temporary_folders(Translation& out, const Node& value) {
  out.skip_if_set(value, "commands keep a temporary folder of their own");
}

void read_allowed_modes(Translation& out, const Node& list) {
  const auto writes = [](const Node& mode) {
    return mode.text == "workspace-write" || mode.text == "danger-full-access";
  };
  if (std::ranges::none_of(list.children, writes)) out.add("filesystem.read_only", "true", list);
}

void read_required_denies(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "filesystem.deny_read")) {
    out.add_path("filesystem.deny_read", std::string(parent_of(out.context().file)), item->text, *item);
    // Whether a relative path starts at the file or at the workspace is not documented.
    if (item->text.find_first_of("/~") != 0)
      out.add_path("filesystem.deny_read", out.context().places.workspace, item->text, *item);
  }
}

void read_required_hosts(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "network.allow")) out.add_host("network.allow", item->text, *item);
}

void read_forbidden_hosts(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "network.deny")) out.add_host("network.deny", item->text, *item);
}

void read_required_domains(Translation& out, const Node& table) { read_codex_domains(out, table, true); }

void read_only_required_hosts(Translation& out, const Node& value) {
  if (value.is_true()) out.override_lower("network.allow");
}

/// The alternatives of `{token = "x"}` or `{any_of = ["x", "y"]}`. Empty if it is neither.
std::vector<std::string> pattern_word(const Node& word) {
  if (const Node* token = word.find("token"); token != nullptr && token->kind == Node::Kind::kString)
    return {token->text};
  std::vector<std::string> alternatives;
  if (const Node* any = word.find("any_of")) {
    std::ranges::transform(any->children, std::back_inserter(alternatives), &Node::text);
  }
  return alternatives;
}

void read_prefix_rule(Translation& out, const Node& rule) {
  CommandPrefix prefix;
  if (const Node* pattern = rule.find("pattern")) {
    std::ranges::transform(pattern->children, std::back_inserter(prefix.words), pattern_word);
  }
  if (prefix.words.empty() || std::ranges::any_of(prefix.words, &std::vector<std::string>::empty)) {
    return out.reject("commands.deny", rule,
                      R"(a rule needs a pattern such as [{ token = "git" }, { any_of = ["push"] }])");
  }
  const Node* decision = rule.find("decision");
  if (decision != nullptr && decision->text == "allow") return out.skip(*decision, "a requirement can only restrict");
  Rule* added =
      out.add(decision != nullptr && decision->text == "prompt" ? "commands.ask" : "commands.deny", "*", rule);
  added->text.clear();
  for (const std::vector<std::string>& word : prefix.words) {
    added->text += word.size() == 1 ? word[0] + ' ' : cat('{', join(word, ","), "} ");
  }
  added->text += '*';
  if (const Node* reason = rule.find("justification")) added->reason = reason->text;
  added->prefix = std::make_shared<CommandPrefix>(std::move(prefix));
}

void read_prefix_rules(Translation& out, const Node& list) {
  if (list.kind != Node::Kind::kList) return out.reject("commands.deny", list, "it must be a list");
  for (const Node& rule : list.children) read_prefix_rule(out, rule);
}

constexpr Translation::Row kCodexRows[] = {
    {"approval_policy", leave_to_codex},
    {"approvals_reviewer", leave_to_codex},
    {"sandbox_workspace_write.writable_roots", nullptr},  // It is read with the mode.
    {"sandbox_workspace_write.network_access", read_network_access},
    {"sandbox_workspace_write.exclude_slash_tmp", read_temporary_folders},
    {"sandbox_workspace_write.exclude_tmpdir_env_var", read_temporary_folders},
    {"shell_environment_policy.inherit", read_inherit},
    {"shell_environment_policy.include_only", read_include_only},
    {"shell_environment_policy.exclude", read_exclude},
    {"shell_environment_policy.filters", read_filters},
    {"shell_environment_policy.set", read_set},
    {"shell_environment_policy.ignore_default_excludes", read_default_excludes},
    {"allowed_sandbox_modes", read_allowed_modes},
    {"allowed_approval_policies", leave_to_codex},
    {"allowed_permission_profiles", leave_to_codex},
    {"allow_managed_hooks_only", leave_to_codex},
    {"deny_read", read_required_denies},
    {"rules.prefix_rules", read_prefix_rules},
    {"experimental_network.enabled", nullptr},
    {"experimental_network.domains", read_required_domains},
    {"experimental_network.allowed_domains", read_required_hosts},
    {"experimental_network.denied_domains", read_forbidden_hosts},
    {"experimental_network.managed_allowed_domains_only", read_only_required_hosts},
};

}  // namespace

const Node* find_dotted(const Node& root, std::string_view path) {
  const Node* node = &root;
  for (const std::string_view name : split(path, '.')) node = node != nullptr ? node->find(name) : nullptr;
  return node;
}

ForeignFile read_codex_config(std::span<const CodexDocument> documents, const ForeignContext& context) {
  const Node& root = documents.back().root;
  Translation out(context);
  const bool network_is_open = read_codex_sandbox(out, documents);
  out.read_table(root, kCodexRows);
  if (const Node* denies = find_dotted(root, "permissions.filesystem.deny_read")) {
    out.enter("permissions.filesystem.deny_read");
    read_required_denies(out, *denies);
  }
  if (const Node* proxy = find_dotted(root, "features.network_proxy")) {
    for (const Node& member : proxy->children) {
      out.enter("features.network_proxy." + member.key);
      if (member.key == "domains") {
        const Node* mode = proxy->find("mode");
        read_codex_domains(out, member, network_is_open && (mode == nullptr || mode->text == "full"));
      } else if (member.key != "enabled") {
        out.skip_if_set(member, "policyc has no such setting");
      }
    }
  }
  return out.finish();
}

}  // namespace policyc
