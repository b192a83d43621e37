// What the adapters share for the tools that open files in the agent's own process, outside the sandbox.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

enum class ToolAction : uint8_t { kRead, kList, kSearch, kWrite, kFetch };

/// As in `LogEntry`.
std::string_view log_kind(ToolAction action);

/// Whether `path` is at or beneath `root`/`names`, where the name "*" stands for any.
bool lies_in(std::string_view path, const std::string& root, std::initializer_list<std::string_view> names);

/// `path` is absolute, and `glob` narrows a search. Built-in rules give way for a real path that `is_models_own`.
Judgement judge_tool_path(const PolicyView& policy, ToolAction action, const std::string& path, std::string_view glob,
                          const std::function<bool(const std::string&)>& is_models_own);

}  // namespace policyc
