#include "compiler/sources/foreign/claude_permissions.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

struct PermissionRule {
  const Node& node;
  Decision decision;
  std::string content;  ///< What is between the parentheses. Empty for the whole tool.
};

std::string_view command_key_for(Decision decision) {
  constexpr std::string_view kKeys[] = {"commands.allow", "commands.ask", "commands.deny"};
  return kKeys[static_cast<size_t>(decision)];
}

/// Claude Code saves a parenthesis or a backslash with a backslash before it.
std::string unescape_rule(std::string_view text) {
  if (text.find('\\') == std::string_view::npos) return std::string(text);
  std::string plain;
  plain.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (text[at] == '\\' && (next == '(' || next == ')' || next == '\\')) ++at;
    plain += text[at];
  }
  return plain;
}

void read_bash_rule(Translation& out, const PermissionRule& rule) {
  // This names the tool's flag and no command. Leaving the sandbox takes a person anyway.
  if (rule.decision == Decision::kAsk && rule.content == "dangerouslyDisableSandbox:true") return;
  out.add(command_key_for(rule.decision), rule.content.empty() ? "*" : rule.content, rule.node);
}

/// As in .gitignore, a single name matches at any depth. So does "name/**" in a rule that restricts.
bool matches_at_any_depth(std::string_view path) {
  if (path.ends_with("/**")) path.remove_suffix(3);
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.find('/') == std::string_view::npos && path != "." && path != ".." && path != "~" && path != "**";
}

void read_path_rule(Translation& out, const PermissionRule& rule, std::string_view key) {
  const ForeignContext& context = out.context();
  std::string path = rule.content;
  std::string folder = context.start;
  if (rule.decision == Decision::kAsk)
    return out.skip(rule.node, "the agent asks before its own tools; commands are not stopped");
  if (path.starts_with('!')) return out.skip(rule.node, "an exception to a rule is not honoured");
  if (path.starts_with("//")) {
    path.erase(0, 1);
  } else if (path.starts_with('/')) {
    folder = context.root;
    path.insert(0, ".");
  } else if (rule.decision == Decision::kDeny && !path.starts_with("~/")) {
    const std::string_view bare = std::string_view(path).substr(path.starts_with("./") ? 2 : 0);
    if (!bare.empty() && matches_at_any_depth(bare)) path = cat("**/", bare);
    // Commands can leave the folder that the agent started in.
    if (path.starts_with("**/") && is_within(folder, context.places.workspace)) folder = context.places.workspace;
  }
  if (rule.decision == Decision::kAllow && is_within(out.base_of(folder, path), context.places.workspace)) return;
  out.add_path(key, folder, path, rule.node);
}

void read_read_rule(Translation& out, const PermissionRule& rule) {
  // An allow only spares a prompt. It never outranks a deny, so it reopens nothing.
  if (rule.decision != Decision::kAllow) read_path_rule(out, rule, "filesystem.deny_read");
}

void read_edit_rule(Translation& out, const PermissionRule& rule) {
  read_path_rule(out, rule, rule.decision == Decision::kAllow ? "filesystem.allow_write" : "filesystem.deny_write");
}

/// Claude Code ignores a path on these tools, but the author of a deny plainly wants it kept.
void read_write_rule(Translation& out, const PermissionRule& rule) {
  if (rule.decision != Decision::kAllow) return read_edit_rule(out, rule);
  out.skip(rule.node, "only an Edit rule grants a path");
}

void read_fetch_rule(Translation& out, const PermissionRule& rule) {
  constexpr std::string_view kDomain = "domain:";
  const bool is_domain = rule.content.starts_with(kDomain);
  const std::string_view host = trim(std::string_view(rule.content).substr(is_domain ? kDomain.size() : 0));
  if (rule.decision == Decision::kDeny) return out.add_host("network.deny", host, rule.node);
  if (rule.decision == Decision::kAsk) return out.skip(rule.node, kLeftToAgent);
  if (!is_domain) return out.skip(rule.node, "it does not start with \"domain:\"");
  if (host == "*") return out.skip(rule.node, "commands reach only the hosts that are listed");
  out.add_host("network.allow", host, rule.node);
}

struct ToolReader {
  std::string_view tool;
  void (*read)(Translation& out, const PermissionRule& rule);
};

constexpr ToolReader kToolReaders[] = {
    {"Bash", read_bash_rule},      {"Read", read_read_rule},       {"Edit", read_edit_rule},
    {"Write", read_write_rule},    {"MultiEdit", read_write_rule}, {"NotebookEdit", read_write_rule},
    {"WebFetch", read_fetch_rule},
};

bool could_name_tool(std::string_view name) {
  const bool is_mcp = name.starts_with("mcp__");
  return is_mcp || (!name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '*';
         }));
}

/// False if the rule is about something that only the agent can judge: another tool, or a whole tool.
bool read_permission_rule(Translation& out, const Node& node, Decision decision) {
  const std::string_view text = trim(node.text);
  const size_t open = text.find('(');
  const std::string_view tool = trim(text.substr(0, open));
  const bool is_closed = open == std::string_view::npos || text.ends_with(')');
  if (text.empty()) return true;
  if (!could_name_tool(tool) || (!is_closed && decision == Decision::kAllow)) {
    out.reject(command_key_for(decision), node, R"x(it is not a rule such as "Bash(git push *)" or "Read(./.env)")x");
    return true;
  }
  const auto* reader = std::ranges::find_if(kToolReaders, [&](const ToolReader& known) {
    return known.tool == tool || (decision != Decision::kAllow && ascii_lower(known.tool) == ascii_lower(tool));
  });
  if (reader == std::end(kToolReaders)) return false;

  PermissionRule rule{node, decision};
  if (open != std::string_view::npos) {
    rule.content = unescape_rule(trim(text.substr(open + 1, text.size() - open - (is_closed ? 2 : 1))));
  }
  const bool is_bash = reader->tool == "Bash";
  if (!is_bash && (rule.content.empty() || rule.content == "*")) return false;
  if (is_bash && !is_closed && !rule.content.ends_with('*')) rule.content += '*';
  reader->read(out, rule);
  return true;
}

}  // namespace

void read_permission_rules(Translation& out, const Node& list, Decision decision) {
  const Node* first = nullptr;
  size_t others = 0;
  for (const Node* node : out.strings(list, command_key_for(decision))) {
    if (!read_permission_rule(out, *node, decision) && others++ == 0) first = node;
  }
  if (first == nullptr) return;
  out.skip(*first, others == 1 ? std::string(kLeftToAgent)
                               : cat(kLeftToAgent, ", with ", others - 1, " more for whole tools or other tools"));
}

}  // namespace policyc
