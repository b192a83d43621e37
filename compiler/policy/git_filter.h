// Which changes a command may make to a git config file. Git runs programs that its config names, outside the sandbox
// too, so only keys that cannot name one may change. compiler/policy/git_filter.cpp has the list.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

/// Whether a value of core.worktree, which moves where git writes, is acceptable for this file.
using WorkTreeCheck = std::function<bool(const std::string& value)>;

/// Why `after` may not replace `before`, naming the key; nothing if it may. Safe to print.
std::optional<std::string> git_config_objection(std::string_view before, std::string_view after,
                                                const WorkTreeCheck& work_tree);

/// A config with only the harmless entries of `text`.
std::string harmless_git_config(std::string_view text, const WorkTreeCheck& work_tree);

}  // namespace policyc
