#include "hooks/harness/file_tools.h"

#include <algorithm>
#include <vector>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

std::string_view log_kind(ToolAction action) {
  if (action == ToolAction::kFetch) return "network";
  return action == ToolAction::kWrite ? "write" : "read";
}

bool lies_in(std::string_view path, const std::string& root, std::initializer_list<std::string_view> names) {
  const std::string real_root = resolve_path(disk(), root).path;
  if (!is_within(path, real_root)) return false;
  const std::vector<std::string_view> parts = split(relative_to(path, real_root), '/');
  return parts.size() >= names.size() && std::equal(names.begin(), names.end(), parts.begin(),
                                                    [](auto name, auto part) { return name == "*" || name == part; });
}

Judgement judge_tool_path(const PolicyView& policy, ToolAction action, const std::string& path, std::string_view glob,
                          const std::function<bool(const std::string&)>& is_models_own) {
  Judgement judgement = action == ToolAction::kWrite    ? judge_write(policy, path, "/")
                        : action == ToolAction::kSearch ? judge_search(policy, path, glob, "/")
                                                        : judge_read(policy, path, "/");
  if (judgement.verdict.allowed() || !judgement.verdict.source.starts_with("built-in ")) return judgement;
  const ResolvedPath resolved = resolve_path(disk(), path);
  // A link in /proc leads elsewhere for the agent than for the hook.
  const bool is_certain =
      std::ranges::none_of(resolved.links, [](const std::string& link) { return is_within(link, "/proc"); });
  if (is_certain && is_models_own(resolved.path)) {
    return {{Decision::kAllow, "the model's own notes", std::string(kBuiltIn)}};
  }
  return judgement;
}

}  // namespace policyc
