#include "hooks/harness/gemini_instructions.h"

#include <algorithm>
#include <cerrno>
#include <set>
#include <string_view>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr size_t kMostGeminiImports = 10000;
constexpr size_t kLargestGeminiImport = size_t{16} << 20;

void add_gemini_imports(std::string_view text, std::string_view file, std::vector<std::string>& paths) {
  constexpr std::string_view kSpaces = " \t\n\r";
  for (size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@', at + 1)) {
    if (at > 0 && kSpaces.find(text[at - 1]) == std::string_view::npos) continue;
    const std::string_view name = text.substr(at + 1, text.find_first_of(kSpaces, at) - at - 1);
    if (!name.empty()) paths.push_back(clean_path(join_path(parent_of(file), name)));
  }
}

/// Gemini may mend what it takes for needless escapes in a text that it writes.
std::string without_gemini_escapes(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') continue;
    const bool is_space = at > 0 && text[at - 1] == '\\' && (text[at] == 'n' || text[at] == 't' || text[at] == 'r');
    plain += is_space ? ' ' : text[at];
  }
  return plain;
}

std::vector<std::string> gemini_instructions_above(const PolicyView& policy, const std::string& path,
                                                   const std::vector<std::string>& names) {
  std::vector<std::string> files;
  for (const std::string& start : {path, resolve_path(disk(), path).path}) {
    for (std::string folder = start; folder != "/"; folder.resize(parent_of(folder).size())) {
      // Gemini's own folder is hidden, as a whole home may be, and no command can plant a file there.
      if (!judge_read(policy, folder, "/").verdict.allowed()) continue;
      for (const std::string& name : names) files.push_back(clean_path(join_path(folder, name)));
      if (folder == policy.places.workspace) break;
    }
  }
  return files;
}

}  // namespace

std::optional<Judgement> judge_gemini_instructions(const PolicyView& policy, const GeminiAccess& access,
                                                   const std::vector<std::string>& names) {
  const std::string written = access.writes ? resolve_path(disk(), access.path).path : "";
  std::set<std::string> seen;
  for (const std::string& instructions : gemini_instructions_above(policy, access.path, names)) {
    const auto fail = [&](std::string_view why) {
      throw Error(cat("denied: Gemini CLI would also load ", shown_briefly(instructions), ", and ", why));
    };
    for (std::vector<std::string> pending{instructions}; !pending.empty();) {
      const std::string file = std::move(pending.back());
      pending.pop_back();
      if (!seen.insert(file).second) continue;
      if (seen.size() > kMostGeminiImports) fail("it imports too many files to check");
      const ResolvedPath route = resolve_path(disk(), file);
      if (route.path == written) {
        if (!access.new_text) fail("the result of this edit cannot be told; give old_string exactly");
        add_gemini_imports(access.new_text.value_or(""), file, pending);
        add_gemini_imports(without_gemini_escapes(access.new_text.value_or("")), file, pending);
        continue;
      }
      // A link in /proc leads elsewhere for Gemini than for the hook.
      if (std::ranges::any_of(route.links, [](const std::string& link) { return is_within(link, "/proc"); }))
        fail("it leads through /proc");
      const Result<FileType> type = disk().type_of(route.path);
      if (!type || *type == FileType::kFolder) continue;
      if (Judgement judgement = judge_read(policy, file, "/"); !judgement.verdict.allowed()) {
        judgement.message = cat("Gemini CLI would also load ", shown_briefly(instructions), ", which leads to ",
                                shown_briefly(route.path), ". That is hidden by ", cite(judgement.verdict), '.');
        return judgement;
      }
      const Result<std::string> text = disk().read(route.path, kLargestGeminiImport);
      if (!text && text.error() != EACCES) fail(cat(shown_briefly(file), " cannot be checked for imports"));
      if (text) add_gemini_imports(*text, file, pending);
    }
  }
  return std::nullopt;
}

}  // namespace policyc
