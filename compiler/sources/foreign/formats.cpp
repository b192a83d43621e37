#include "compiler/sources/foreign/formats.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/foreign/claude_settings.h"
#include "compiler/sources/foreign/codex_rules.h"

namespace policyc {
namespace {

constexpr std::string_view kClaudeMarks[] = {
    "permissions", "sandbox",    "hooks",          "env",
    "model",       "statusLine", "enabledPlugins", "allowManagedPermissionRulesOnly",
};
constexpr std::string_view kSandboxRuntimeMarks[] = {
    "filesystem.allowWrite", "filesystem.denyWrite",   "filesystem.denyRead",
    "filesystem.allowRead",  "network.allowedDomains", "network.deniedDomains",
};
constexpr std::string_view kCodexMarks[] = {
    "sandbox_mode",
    "sandbox_workspace_write",
    "approval_policy",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "model",
    "model_provider",
    "features",
    "mcp_servers",
    "projects",
    "profiles",
    "hooks",
    "rules.prefix_rules",
    "allowed_sandbox_modes",
    "allowed_approval_policies",
    "experimental_network",
};
constexpr std::string_view kRulesMarks[] = {"prefix_rule(", "network_rule(", "host_executable("};
constexpr std::string_view kOwnFileNames[] = {"policyc.toml", "policyc.json"};

bool has_any_key(const Node& root, std::span<const std::string_view> paths) {
  return std::ranges::any_of(paths, [&](std::string_view path) { return find_dotted(root, path) != nullptr; });
}

bool has_own_key(const Node& root) {
  return std::ranges::any_of(
      policy_keys(), [&](const Key& key) { return key.name != "$schema" && find_dotted(root, key.name) != nullptr; });
}

Node parse_foreign_json(std::string_view bytes, const std::string& file) {
  if (bytes.find_first_not_of(" \t\r\n") == std::string_view::npos) return {.kind = Node::Kind::kTable};
  return parse_json(bytes, file, RepeatedKeys::kKeep);
}

}  // namespace

std::optional<ForeignFormat> find_foreign_format(std::string_view bytes, const std::string& file) {
  if (std::ranges::count(kOwnFileNames, name_of(file)) > 0) return std::nullopt;
  if (file.ends_with(".rules")) return ForeignFormat::kCodexRules;
  try {
    const bool json = is_json(bytes, file);
    const Node root = json ? parse_foreign_json(bytes, file) : parse_toml(bytes, file);
    if (has_own_key(root)) return std::nullopt;
    if (json && has_any_key(root, kSandboxRuntimeMarks)) return ForeignFormat::kSandboxRuntime;
    // These two sections are ours even when every key in them is misspelt.
    if (root.find("filesystem") != nullptr || root.find("network") != nullptr) return std::nullopt;
    if (json && has_any_key(root, kClaudeMarks)) return ForeignFormat::kClaudeSettings;
    if (!json && has_any_key(root, kCodexMarks)) return ForeignFormat::kCodexConfig;
  } catch (const DocumentError&) {
    const auto is_in_file = [&](std::string_view mark) { return bytes.find(mark) != std::string_view::npos; };
    if (std::ranges::any_of(kRulesMarks, is_in_file)) return ForeignFormat::kCodexRules;
  }
  return std::nullopt;
}

ForeignFile read_foreign_file(ForeignFormat format, std::string_view bytes, const ForeignContext& context,
                              std::vector<CodexDocument>& codex_documents) {
  try {
    if (format == ForeignFormat::kCodexRules) return {read_codex_rules(bytes, context.file, context.layer)};
    if (format == ForeignFormat::kCodexConfig) {
      codex_documents.push_back({context.file, parse_toml(bytes, context.file)});
      return read_codex_config(codex_documents, context);
    }
    const Node root = parse_foreign_json(bytes, context.file);
    return format == ForeignFormat::kClaudeSettings ? read_claude_settings(root, context)
                                                    : read_sandbox_runtime_settings(root, context);
  } catch (const DocumentError& error) {
    return {{.problems = {error.problem()}}};
  }
}

}  // namespace policyc
