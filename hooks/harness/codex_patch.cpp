#include "hooks/harness/codex_patch.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"
#include "hooks/harness/unicode_spaces.h"

namespace policyc {
namespace {

constexpr std::array<std::string_view, 4> kPatchMarkers = {
    "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "};

/// Removes `token`, and the blanks before it, from the start of `text` if it is there.
bool take_patch_token(std::string_view& text, std::string_view token) {
  const std::string_view rest = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  if (!rest.starts_with(token)) return false;
  text = rest.substr(token.size());
  return true;
}

/// Removes one word in which a shell would expand nothing. Empty if there is none.
std::string_view take_plain_word(std::string_view& text) {
  take_patch_token(text, "");
  const bool quoted = text.starts_with('\'') || text.starts_with('"');
  const size_t end = quoted ? text.find(text[0], 1) : text.find_first_of(" \t\n&");
  if (end == std::string_view::npos) return {};
  const std::string_view word = quoted ? text.substr(1, end - 1) : text.substr(0, end);
  if (quoted ? word.find_first_of("$`\\\n") != std::string_view::npos : shell_word(word) != word) return {};
  text.remove_prefix(end + (quoted ? 1 : 0));
  return word;
}

bool has_patch_line(std::string_view patch, std::string_view line) {
  return cat('\n', patch, '\n').find(cat('\n', line, '\n')) != std::string::npos;
}

}  // namespace

std::vector<std::string> paths_in_patch(std::string_view patch) {
  std::set<std::string_view> paths;
  for (std::string_view line : split(patch, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = without_leading_spaces(line);
    for (const std::string_view marker : kPatchMarkers) {
      if (!line.starts_with(marker)) continue;
      const std::string_view path = line.substr(marker.size());
      paths.insert({path, without_trailing_spaces(path), without_leading_spaces(without_trailing_spaces(path))});
    }
    if (paths.size() > kMaxPatchPaths)
      throw Error(cat("the patch names more than ", kMaxPatchPaths, " files; split it"));
  }
  paths.erase("");
  return {paths.begin(), paths.end()};
}

std::string ShellPatch::script() const {
  std::string end = "EOF";
  if (has_patch_line(patch, end)) end += sha256_hex(patch);
  return cat(folder.empty() ? "" : cat("cd ", shell_word(folder), " && "), "apply_patch <<'", end, "'\n", patch, '\n',
             end);
}

std::optional<ShellPatch> as_shell_patch(std::string_view script) {
  script = trim(script);
  ShellPatch result;
  if (take_patch_token(script, "cd ")) {
    result.folder = take_plain_word(script);
    if (result.folder.empty() || result.folder.starts_with('-') || !take_patch_token(script, "&&")) return std::nullopt;
  }
  if (!take_patch_token(script, "apply_patch") && !take_patch_token(script, "applypatch")) return std::nullopt;
  if (!take_patch_token(script, "<<")) return std::nullopt;
  const std::string_view end = take_plain_word(script);
  if (end.empty() || !take_patch_token(script, "\n") || !script.ends_with(cat('\n', end))) return std::nullopt;
  result.patch = script.substr(0, script.size() - end.size() - 1);
  if (has_patch_line(result.patch, end)) return std::nullopt;
  return result;
}

}  // namespace policyc
