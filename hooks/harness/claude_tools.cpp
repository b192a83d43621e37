#include "hooks/harness/claude_tools.h"

#include <unistd.h>

#include <algorithm>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "hooks/harness/claude_install.h"
#include "hooks/harness/unicode_spaces.h"

namespace policyc {
namespace {

constexpr ClaudeTool kClaudeTools[] = {
    {"Read", ToolAction::kRead, "file_path"},
    {"Glob", ToolAction::kList, "path", "pattern"},
    {"Grep", ToolAction::kSearch, "path", "glob"},
    {"Edit", ToolAction::kWrite, "file_path"},
    {"MultiEdit", ToolAction::kWrite, "file_path"},
    {"Write", ToolAction::kWrite, "file_path"},
    {"NotebookEdit", ToolAction::kWrite, "notebook_path"},
    {"WebFetch", ToolAction::kFetch, "url"},
};

/// Claude Code sends the model to these for its plans, notes and long outputs. Nothing in them is run.
bool is_models_own_file(const std::string& path, const Places& places, const std::string& claude_session) {
  const std::string config = claude_config_folder(places.home, places.environment);
  std::string temporary = variable(places.environment, "CLAUDE_CODE_TMPDIR");
  if (temporary.empty()) temporary = variable(places.environment, "TMPDIR");
  return lies_in(path, config, {"plans"}) || lies_in(path, config, {"projects", "*", "memory"}) ||
         lies_in(path, config, {"projects", "*", claude_session, "tool-results"}) ||
         lies_in(path, temporary.empty() ? "/tmp" : temporary,
                 {cat("claude-", getuid()), "*", claude_session, "scratchpad"});
}

/// The folder in which a listing starts: `path`, then the pattern up to its first wildcard.
std::string listed_folder(const std::string& path, std::string_view pattern) {
  const size_t slash = pattern.substr(0, pattern.find_first_of("*?[{")).rfind('/');
  if (slash == std::string_view::npos) return path;
  return pattern.starts_with("~/") ? std::string(pattern.substr(0, slash))
                                   : join_path(path, pattern.substr(0, slash + 1));
}

/// Claude Code trims spaces, expands "~" and drops ".." by spelling before it opens a path.
std::string tool_path(const ToolUse& use, const std::string& home) {
  std::string path(trimmed_as_javascript(use.target));
  if (path.empty()) path = ".";
  if (use.action == ToolAction::kList) path = listed_folder(path, use.pattern);
  if (path == "~" || path.starts_with("~/")) path = home + path.substr(1);
  path = clean_path(join_path(use.folder, path));
  // As with "secret /.". Some tools would trim it once more, and others not.
  if (trimmed_as_javascript(path) != path)
    throw Error(cat("the path ", in_quotes(path), " ends in a space; use the Bash tool"));
  return path;
}

}  // namespace

const ClaudeTool* find_claude_tool(std::string_view name) {
  const ClaudeTool* tool = std::ranges::find(kClaudeTools, name, &ClaudeTool::name);
  return tool == std::end(kClaudeTools) ? nullptr : tool;
}

Judgement judge_tool_use(const PolicyView& policy, const ToolUse& use) {
  if (use.action == ToolAction::kFetch) return judge_fetch(policy, use.target);
  const std::string path = tool_path(use, policy.places.home);
  return judge_tool_path(policy, use.action, path, use.pattern, [&](const std::string& real_path) {
    return is_models_own_file(real_path, policy.places, use.claude_session);
  });
}

Judgement judge_new_worktree(const PolicyView& policy, const std::string& folder) {
  // A command can make a repository of any folder on the way up.
  for (std::string top = resolve_path(disk(), folder).path; top != "/"; top.resize(parent_of(top).size())) {
    if (!disk().type_of(join_path(top, ".worktreeinclude"))) continue;
    Judgement judgement = judge_copy(policy, top, join_path(top, ".claude/worktrees/new"));
    if (judgement.verdict.allowed()) continue;
    judgement.message = "A new worktree gets the files that .worktreeinclude names. " + judgement.message;
    return judgement;
  }
  return {{Decision::kAllow, "it reveals no hidden file", std::string(kBuiltIn)}};
}

}  // namespace policyc
