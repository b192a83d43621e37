// Reads as much of Codex's patch format as the policy needs: which files a patch names.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

inline constexpr size_t kMaxPatchPaths = 10'000;

/// Every path that `patch` could add, change, delete or move to, without repeats. Where Codex might read a line in two
/// ways, both paths are given. Throws past `kMaxPatchPaths`.
std::vector<std::string> paths_in_patch(std::string_view patch);

/// A shell command that only hands a patch to Codex: `[cd FOLDER &&] apply_patch <<EOF ... EOF`.
struct ShellPatch {
  std::string folder;  ///< Empty without the `cd`.
  std::string patch;

  /// The command, spelled so that a shell expands nothing in it, should Codex not take it for a patch.
  std::string script() const;
};

std::optional<ShellPatch> as_shell_patch(std::string_view script);

}  // namespace policyc
