#include "compiler/policy/git_filter.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/policy/git_config.h"

namespace policyc {
namespace {

enum class GitValue : uint8_t {
  kAny,
  kWord,      ///< Letters, digits and dashes. Other values of such a key can name a program or a place.
  kUrl,       ///< One that starts no remote helper and cannot pass for an option.
  kWorkTree,  ///< Left to the caller.
};

struct HarmlessKeys {
  std::string_view section;  ///< Ends in ".*" if it has a subsection.
  std::string_view keys;     ///< Separated by spaces, or "*" for all.
  GitValue value = GitValue::kAny;
};

constexpr HarmlessKeys kHarmlessGitKeys[] = {
    {"core",
     "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode autocrlf eol "
     "safecrlf "
     "sparsecheckout sparsecheckoutcone quotepath untrackedcache commitgraph abbrev compression whitespace longpaths"},
    {"core", "worktree", GitValue::kWorkTree},
    {"extensions", "worktreeconfig objectformat refstorage relativeworktrees partialclone", GitValue::kWord},
    {"user", "name email"},
    {"remote.*", "url pushurl", GitValue::kUrl},
    {"remote.*", "fetch push tagopt prune mirror promisor partialclonefilter gh-resolved"},
    {"remote", "pushdefault", GitValue::kWord},
    {"branch.*", "remote pushremote", GitValue::kUrl},
    {"branch.*", "merge rebase description gh-merge-base vscode-merge-base"},
    {"branch", "autosetupmerge autosetuprebase sort"},
    {"submodule.*", "url", GitValue::kUrl},
    {"submodule.*", "active branch ignore shallow fetchrecursesubmodules"},
    {"submodule.*", "update", GitValue::kWord},
    {"submodule", "active"},
    {"index", "sparse"},
    {"init", "defaultbranch"},
    {"pull", "rebase ff"},
    {"push", "default autosetupremote followtags"},
    {"fetch", "prune prunetags"},
    {"merge", "ff conflictstyle"},
    {"rebase", "autostash autosquash updaterefs"},
    {"rerere", "enabled autoupdate"},
    {"diff", "renames algorithm"},
    {"commit", "gpgsign"},
    {"tag", "gpgsign"},
    {"gc", "auto autodetach"},
    {"maintenance", "auto"},
    {"lfs", "repositoryformatversion"},
    {"lfs.*", "access locksverify"},
    {"color", "ui"},
    {"advice", "*"},
};

bool is_plain_git_url(std::string_view url) {
  if (url.starts_with('-') || printable(url) != url) return false;
  const std::string_view before_path = url.substr(0, url.find_first_of("/["));
  if (before_path.find("::") != std::string_view::npos) return false;
  const size_t end = url.find("://");
  if (end == std::string_view::npos) return true;
  const std::string_view scheme = url.substr(0, end);
  const bool is_built_in =
      scheme == "https" || scheme == "http" || scheme == "ssh" || scheme == "git" || scheme == "file";
  return is_built_in && !url.substr(end + 3).starts_with('-');
}

bool is_harmless(const GitConfigEntry& entry, const WorkTreeCheck& work_tree) {
  const std::string section = entry.subsection ? entry.section + ".*" : entry.section;
  const auto* row = std::ranges::find_if(kHarmlessGitKeys, [&](const HarmlessKeys& candidate) {
    return candidate.section == section &&
           (candidate.keys == "*" || std::ranges::count(split(candidate.keys, ' '), entry.key) > 0);
  });
  if (row == std::end(kHarmlessGitKeys)) return false;
  const std::string value = entry.value.value_or("");
  switch (row->value) {
    case GitValue::kWord:
      return std::ranges::all_of(value, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; });
    case GitValue::kUrl:
      return is_plain_git_url(value);
    case GitValue::kWorkTree:
      return work_tree(value);
    default:
      return true;
  }
}

std::string full_git_key(const GitConfigEntry& entry) {
  return cat(entry.section, '.', entry.subsection ? *entry.subsection + '.' : "", entry.key);
}

std::string quoted_for_git(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '\n' ? "\\n" : c == '"' || c == '\\' ? cat('\\', c) : cat(c);
  return quoted + '"';
}

}  // namespace

std::optional<std::string> git_config_objection(std::string_view before, std::string_view after,
                                                const WorkTreeCheck& work_tree) {
  GitConfig old_config = parse_git_config(before);
  GitConfig new_config = parse_git_config(after);
  // Git acts on nothing past an error, but mending one could bring to life what follows it.
  if (new_config.bad_line != 0) return cat("line ", new_config.bad_line, " is not valid git config");
  if (after.find('\0') != std::string_view::npos) return "git's config cannot hold a NUL";

  const auto harmless = [&](const GitConfigEntry& entry) { return is_harmless(entry, work_tree); };
  std::erase_if(old_config.entries, harmless);
  std::erase_if(new_config.entries, harmless);
  const auto same = [](const GitConfigEntry& a, const GitConfigEntry& b) {
    return full_git_key(a) == full_git_key(b) && a.value == b.value;
  };
  const auto [gone, come] = std::ranges::mismatch(old_config.entries, new_config.entries, same);
  if (gone == old_config.entries.end() && come == new_config.entries.end()) return std::nullopt;
  const GitConfigEntry& changed = new_config.entries.size() < old_config.entries.size() ? *gone : *come;
  return cat(printable(full_git_key(changed).substr(0, 200)), " is not among the git keys that a command may change");
}

std::string harmless_git_config(std::string_view text, const WorkTreeCheck& work_tree) {
  std::string kept;
  for (const GitConfigEntry& entry : parse_git_config(text).entries) {
    if (!is_harmless(entry, work_tree)) continue;
    kept += cat('[', entry.section, entry.subsection ? ' ' + quoted_for_git(*entry.subsection) : "", "]\n\t", entry.key,
                entry.value ? " = " + quoted_for_git(*entry.value) : "", '\n');
  }
  return kept;
}

}  // namespace policyc
