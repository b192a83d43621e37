#include "base/placeholder.h"

#include <utility>

#include "base/paths.h"

namespace policyc {

std::string_view placeholder_text(std::string_view name) {
  constexpr std::string_view kComment = "# policyc placeholder 1\n";
  // Bash reads only the first of its login files that exists.
  constexpr std::string_view kProfile = "# policyc placeholder 1\n[ ! -f ~/.profile ] || . ~/.profile\n";
  constexpr std::string_view kLogin = "# policyc placeholder 1\n[ ! -f ~/.bash_login ] || . ~/.bash_login\n";
  constexpr std::pair<std::string_view, std::string_view> kTexts[] = {
      {"commondir", "./././.\n"},  // The git folder itself, as nobody else spells it.
      {"config", kComment},        {"config.worktree", kComment},
      {".gitconfig", kComment},    {".profile", kComment},
      {".bash_profile", kLogin},   {".bash_login", kProfile},
      {".bashrc", kComment},       {".bash_logout", kComment},
      {".bash_aliases", kComment}, {".claude.json", "{\"policycPlaceholder\": 1}\n"},
  };
  for (const auto& [known, text] : kTexts) {
    if (known == name) return text;
  }
  return {};
}

bool is_placeholder_folder(const FileView& files, const std::string& path) {
  const Result<std::string> mark = files.read(join_path(path, kPlaceholderMark), kPlaceholderMarkText.size());
  if (!mark || *mark != kPlaceholderMarkText) return false;
  const Result<FileType> type = files.type_of(path);
  const Result<std::vector<FolderEntry>> entries = files.list(path);
  return type && *type == FileType::kFolder && entries && entries->size() == 1;
}

bool is_vacant_folder(const FileView& files, const std::string& path) {
  const Result<std::vector<FolderEntry>> entries = files.list(path);
  if (!entries) return entries.error() == ENOENT;
  return entries->empty() || (entries->size() == 1 && entries->front().name == kPlaceholderMark);
}

}  // namespace policyc
