#include "compiler/sources/foreign/claude_settings.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"
#include "compiler/sources/foreign/claude_permissions.h"

namespace policyc {
namespace {

template <Decision decision>
void read_rule_list(Translation& out, const Node& list) {
  read_permission_rules(out, list, decision);
}

void read_more_folders(Translation& out, const Node& list) {
  const ForeignContext& context = out.context();
  for (const Node* item : out.strings(list, "filesystem.allow_write")) {
    const std::string path = escape_wildcards(item->text);
    if (is_within(out.base_of(context.start, path), context.places.workspace)) continue;
    out.add_path("filesystem.allow_write", context.start, path, *item);
  }
}

void read_default_mode(Translation& out, const Node& mode) {
  if (mode.text != "default") out.skip(mode, mode.text == "bypassPermissions" ? kStaysConfined : kLeftToAgent);
}

void leave_to_agent(Translation& out, const Node& value) { out.skip_if_set(value, kLeftToAgent); }
void stay_confined(Translation& out, const Node& value) { out.skip_if_set(value, kStaysConfined); }

void read_enabled(Translation& out, const Node& value) {
  if (!value.is_true()) out.skip(value, kStaysConfined);
}

void read_unsandboxed(Translation& out, const Node& value) {
  out.add("commands.escalate", value.is_true() ? "true" : "false", value);
}

void read_auto_allow(Translation& out, const Node& value) {
  if (!value.is_true()) out.skip(value, R"(set commands.default = "ask" to be asked about unmatched commands)");
}

void read_excluded_commands(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "commands.outside")) out.add("commands.outside", item->text, *item);
}

void add_sandbox_paths(Translation& out, const Node& list, std::string_view key) {
  for (const Node* item : out.strings(list, key)) out.add_path(key, out.context().root, item->text, *item);
}

void read_deny_read(Translation& out, const Node& list) { add_sandbox_paths(out, list, "filesystem.deny_read"); }
void read_deny_write(Translation& out, const Node& list) { add_sandbox_paths(out, list, "filesystem.deny_write"); }
void read_allow_read(Translation& out, const Node& list) { add_sandbox_paths(out, list, "filesystem.allow_read"); }

bool has_inner_wildcard(std::string_view path) {
  if (path.ends_with("/**")) path.remove_suffix(3);
  return path.find_first_of("*?[") != std::string_view::npos;
}

void add_write_grants(Translation& out, const Node& list, bool workspace_is_writable) {
  const ForeignContext& context = out.context();
  for (const Node* item : out.strings(list, "filesystem.allow_write")) {
    if (has_inner_wildcard(item->text)) {
      out.skip(*item, "a grant with a wildcard has no effect on Linux");
    } else if (!workspace_is_writable || !is_within(out.base_of(context.root, item->text), context.places.workspace)) {
      out.add_path("filesystem.allow_write", context.root, item->text, *item);
    }
  }
}

void read_allow_write(Translation& out, const Node& list) { add_write_grants(out, list, true); }

/// sandbox-runtime lets a command write only what is listed, and that goes for the workspace too.
void read_only_writable(Translation& out, const Node& list) {
  const ForeignContext& context = out.context();
  const bool has_workspace = std::ranges::any_of(list.children, [&](const Node& item) {
    return item.kind == Node::Kind::kString && !item.text.empty() && !has_inner_wildcard(item.text) &&
           is_within(context.places.workspace, out.base_of(context.root, item.text));
  });
  if (!has_workspace) out.add("filesystem.read_only", "true", list);
  add_write_grants(out, list, has_workspace);
}

/// Gives `take` each item of a list of denies with its text: the item itself, or its member `field`.
template <typename Take>
void each_deny(Translation& out, const Node& list, std::string_view field, Take take) {
  constexpr std::string_view kAnyDeny = "filesystem.deny_read";
  if (list.kind != Node::Kind::kList) return out.reject(kAnyDeny, list, "it must be a list");
  for (const Node& item : list.children) {
    const Node* text = item.kind == Node::Kind::kTable ? item.find(field) : &item;
    if (text == nullptr || text->kind != Node::Kind::kString) {
      out.reject(kAnyDeny, item, cat("an entry must be a string, or a table with a string ", in_quotes(field)));
      continue;
    }
    if (const Node* mode = item.find("mode"); mode != nullptr && mode->text == "mask") {
      out.skip(*text, "it is withheld, not masked");
    }
    take(item, *text);
  }
}

/// Also serves `ask`, since nobody can be asked while a command runs.
void read_denied_paths(Translation& out, const Node& list) {
  each_deny(out, list, "path", [&](const Node& item, const Node& path) {
    const Node* access = item.find("access");
    const bool only_write = access != nullptr && access->text == "write";
    out.add_path(only_write ? "filesystem.deny_write" : "filesystem.deny_read", out.context().root, path.text, path);
  });
}

void read_denied_variables(Translation& out, const Node& list) {
  each_deny(out, list, "name",
            [&](const Node& /*item*/, const Node& name) { out.add("environment.deny", name.text, name); });
}

/// A rule about some requests denies their whole host.
void read_denied_requests(Translation& out, const Node& list) {
  each_deny(out, list, "domain", [&](const Node& /*item*/, const Node& rule) {
    const std::string_view text = trim(rule.text);
    out.add_host("network.deny", text.substr(text.rfind(' ') + 1), rule);
  });
}

void read_allowed_domains(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "network.allow")) out.add_host("network.allow", item->text, *item);
}

void read_denied_domains(Translation& out, const Node& list) {
  for (const Node* item : out.strings(list, "network.deny")) out.add_host("network.deny", item->text, *item);
}

void only_own_domains(Translation& out, const Node& value) {
  if (value.is_true()) out.override_lower("network.allow");
}

void only_own_read_paths(Translation& out, const Node& value) {
  if (value.is_true()) out.override_lower("filesystem.allow_read");
}

void only_own_exclusions(Translation& out, const Node& value) {
  if (value.is_true()) out.override_lower("commands.outside");
}

void only_own_rules(Translation& out, const Node& value) {
  if (!value.is_true()) return;
  for (const char* key : {"commands.allow", "filesystem.allow_write", "network.allow"}) out.override_lower(key);
}

constexpr Translation::Row kClaudeRows[] = {
    {"permissions.allow", read_rule_list<Decision::kAllow>},
    {"permissions.ask", read_rule_list<Decision::kAsk>},
    {"permissions.deny", read_rule_list<Decision::kDeny>},
    {"permissions.additionalDirectories", read_more_folders},
    {"permissions.defaultMode", read_default_mode},
    {"permissions.disableBypassPermissionsMode", leave_to_agent},
    {"permissions.disableAutoMode", leave_to_agent},
    {"allowManagedPermissionRulesOnly", only_own_rules},
    {"sandbox.enabled", read_enabled},
    {"sandbox.failIfUnavailable", nullptr},
    {"sandbox.autoAllowBashIfSandboxed", read_auto_allow},
    {"sandbox.allowUnsandboxedCommands", read_unsandboxed},
    {"sandbox.excludedCommands", read_excluded_commands},
    {"sandbox.allowManagedExcludedCommandsOnly", only_own_exclusions},
    {"sandbox.enableWeakerNestedSandbox", stay_confined},
    {"sandbox.filesystem.allowWrite", read_allow_write},
    {"sandbox.filesystem.allow", read_allow_write},
    {"sandbox.filesystem.denyWrite", read_deny_write},
    {"sandbox.filesystem.denyRead", read_deny_read},
    {"sandbox.filesystem.allowRead", read_allow_read},
    {"sandbox.filesystem.deny", read_denied_paths},
    {"sandbox.filesystem.ask", read_denied_paths},
    {"sandbox.filesystem.allowManagedReadPathsOnly", only_own_read_paths},
    {"sandbox.filesystem.disabled", stay_confined},
    {"sandbox.network.allowedDomains", read_allowed_domains},
    {"sandbox.network.deniedDomains", read_denied_domains},
    {"sandbox.network.deny", read_denied_requests},
    {"sandbox.network.strictAllowlist", nullptr},
    {"sandbox.network.allowManagedDomainsOnly", only_own_domains},
    {"sandbox.network.allowAllUnixSockets", stay_confined},
    {"sandbox.credentials.files", read_denied_paths},
    {"sandbox.credentials.envVars", read_denied_variables},
};

constexpr Translation::Row kSandboxRuntimeRows[] = {
    {"filesystem.allowWrite", read_only_writable},
    {"filesystem.denyWrite", read_deny_write},
    {"filesystem.denyRead", read_deny_read},
    {"filesystem.allowRead", read_allow_read},
    {"filesystem.disabled", stay_confined},
    {"network.allowedDomains", read_allowed_domains},
    {"network.deniedDomains", read_denied_domains},
    {"network.deniedResolvedAddresses", read_denied_domains},
    {"network.strictAllowlist", nullptr},
    {"network.allowAllUnixSockets", stay_confined},
    {"credentials.files", read_denied_paths},
    {"credentials.envVars", read_denied_variables},
    {"ignoreViolations", stay_confined},
    {"enableWeakerNestedSandbox", stay_confined},
    {"enableWeakerNetworkIsolation", stay_confined},
    {"allowAppleEvents", stay_confined},
    {"allowPty", stay_confined},
    {"seccomp", stay_confined},
    {"mandatoryDenySearchDepth", stay_confined},
};

ForeignFile read_json_settings(const Node& root, const ForeignContext& context,
                               std::span<const Translation::Row> rows) {
  if (root.kind != Node::Kind::kTable)
    return {{.problems = {{context.file, root.position, "settings must be a table"}}}};
  Translation out(context);
  out.read_table(root, rows);
  return out.finish();
}

}  // namespace

ForeignFile read_claude_settings(const Node& root, const ForeignContext& context) {
  return read_json_settings(root, context, kClaudeRows);
}

ForeignFile read_sandbox_runtime_settings(const Node& root, const ForeignContext& context) {
  ForeignContext from_start = context;
  from_start.root = context.start;
  return read_json_settings(root, from_start, kSandboxRuntimeRows);
}

}  // namespace policyc
