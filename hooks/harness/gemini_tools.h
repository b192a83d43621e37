// Puts Gemini CLI's file, search and fetch tools to the policy. They run in its own process, outside the sandbox.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "hooks/harness/file_tools.h"

namespace policyc {

struct GeminiTool {
  std::string_view name;
  ToolAction action;
  const char* path_field = nullptr;
  const char* glob_field = nullptr;  ///< A tool that has one may leave the path out, to mean the current folder.
};

/// Null for a tool that is none of these.
const GeminiTool* find_gemini_tool(std::string_view name);

struct GeminiToolUse {
  Judgement judgement;
  std::string target;
  nlohmann::json new_input;  ///< Null, unless a path must be spelt out so that Gemini opens the one that was judged.
};

GeminiToolUse judge_gemini_tool(const PolicyView& policy, const GeminiTool& tool, const nlohmann::json& input,
                                const std::string& folder, const Environment& environment);

}  // namespace policyc
