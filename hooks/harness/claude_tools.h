// Puts Claude Code's file, search and fetch tools to the policy. They run in its own process, outside the sandbox.
#pragma once

#include <string>
#include <string_view>

#include "hooks/harness/file_tools.h"

namespace policyc {

struct ClaudeTool {
  std::string_view name;
  ToolAction action;
  const char* target_field;
  const char* pattern_field = nullptr;  ///< A tool that has one may leave the target out, to mean the current folder.
};

/// Null for a tool that is none of these.
const ClaudeTool* find_claude_tool(std::string_view name);

struct ToolUse {
  ToolAction action;
  std::string target;
  std::string pattern;
  std::string folder;
  std::string claude_session;  ///< Claude Code's own id.
};

Judgement judge_tool_use(const PolicyView& policy, const ToolUse& use);

/// For a worktree made from `folder`. Claude Code copies into it the ignored files that `.worktreeinclude` names.
Judgement judge_new_worktree(const PolicyView& policy, const std::string& folder);

}  // namespace policyc
