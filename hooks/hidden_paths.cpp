#include "hooks/hidden_paths.h"

#include <set>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {

std::vector<Denial> hidden_paths_named_in(std::string_view text, const Places& places, const FilePolicy& files,
                                          const std::string& working_folder) {
  constexpr size_t kMaxWords = 2000;
  constexpr std::string_view kBreaks = "\t\r\n\"'`=:,;|&<>()";
  std::set<std::string_view> words;
  for (std::string_view rest = text; !rest.empty() && words.size() < kMaxWords;) {
    // A piece may be one path with spaces in it, or several words.
    const std::string_view piece = rest.substr(0, rest.find_first_of(kBreaks));
    rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
    words.insert(trim(piece));
    for (const std::string_view word : split(piece, ' ')) {
      if (words.size() < kMaxWords) words.insert(word);
    }
  }

  std::vector<Denial> denials;
  std::set<std::string> seen;
  for (const std::string_view word : words) {
    if (word.empty()) continue;
    std::string path = join_path(working_folder, word);
    for (const std::string_view home : {"~/", "$HOME/", "${HOME}/"}) {
      if (word.starts_with(home)) path = join_path(places.home, word.substr(home.size()));
    }
    path = resolve_path(disk(), path).path;
    if (path.find_first_of("*?") != std::string::npos) path.resize(parent_of(path).size());
    const Verdict verdict = files.read(path);
    if (verdict.allowed() || !disk().type_of(path) || !seen.insert(path).second) continue;
    denials.push_back({DenialKind::kRead, path, verdict.rule, verdict.source, verdict.remedy});
  }
  return denials;
}

}  // namespace policyc
