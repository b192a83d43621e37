#include "hooks/harness/gemini_patterns.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr size_t kMostGeminiPatternEntries = 500000;

/// Braces and brackets can spell "..", as `.{.,}` and `[.][.]` do, or a leading slash, as `{,}/etc` does.
bool may_leave_its_folder(std::string_view pattern) {
  if (pattern.find_first_of(std::string_view("\\\0", 2)) != std::string_view::npos ||
      pattern.find("..") != std::string_view::npos) {
    return true;
  }
  const std::string_view first = pattern.substr(0, pattern.find('/'));
  if (first.starts_with('{') && std::ranges::any_of(std::initializer_list<std::string_view>{"{,", ",,", ",}"},
                                                    [&](auto gap) { return first.find(gap) != first.npos; })) {
    return true;
  }
  return std::ranges::any_of(split(pattern, '/'), [](std::string_view name) {
    int depth = 0;
    for (const char c : name) depth = std::max(0, depth + (c == '{' ? 1 : c == '}' ? -1 : 0));
    const size_t group = name.find_first_of("{[");
    // After any other first character, no choice can make the name "..".
    const bool may_be_dots = group != name.npos && name.find_first_not_of('.') == group && name.find('.') != name.npos;
    return depth != 0 || may_be_dots;
  });
}

/// Letters beyond ASCII all count as one, so that no table of cases is needed.
std::string without_case(std::string_view name) {
  std::string folded;
  for (const char c : ascii_lower(name)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0) != 0x80) folded += byte < 0x80 ? c : '\x80';
  }
  return folded;
}

/// The path as it is spelt, and those that exist and differ from it only in case.
std::vector<std::string> spellings_of(std::string_view plain, const std::string& folder) {
  std::vector<std::string> paths{plain.starts_with('/') ? "/" : folder};
  for (const std::string_view name : split(plain, '/')) {
    if (name == ".") continue;
    const std::string folded = without_case(name);
    std::vector<std::string> longer;
    for (const std::string& path : paths) {
      longer.push_back(join_path(path, name));
      const Result<std::vector<FolderEntry>> entries = disk().list(path);
      if (!entries) continue;
      for (const FolderEntry& entry : *entries) {
        if (entry.name != name && without_case(entry.name) == folded) longer.push_back(join_path(path, entry.name));
      }
    }
    paths = std::move(longer);
  }
  return paths;
}

}  // namespace

void visit_gemini_pattern(const std::string& pattern, const std::string& folder,
                          const std::function<bool(const std::string& path)>& accept) {
  if (may_leave_its_folder(pattern)) {
    throw Error(cat("denied: ", shown_briefly(pattern), " could lead anywhere; list plain paths, or use read_file"));
  }
  const size_t wildcard = pattern.find_first_of("*?[{(!");
  std::vector<std::string> pending = spellings_of(
      wildcard == std::string::npos ? pattern : pattern.substr(0, pattern.rfind('/', wildcard) + 1), folder);
  if (!std::ranges::all_of(pending, accept)) return;

  std::set<std::string> listed;
  size_t seen = 0;
  while (!pending.empty()) {
    const std::string real = resolve_path(disk(), pending.back()).path;
    pending.pop_back();
    if (!listed.insert(real).second) continue;
    const Result<std::vector<FolderEntry>> entries = disk().list(real);
    if (!entries) continue;
    seen += entries->size();
    if (seen > kMostGeminiPatternEntries) throw Error("denied: the folder is too large to check; name a subfolder");
    for (const FolderEntry& entry : *entries) {
      if (entry.type != FileType::kLink && entry.type != FileType::kFolder) continue;
      pending.push_back(join_path(real, entry.name));
      if (entry.type == FileType::kLink && !accept(pending.back())) return;
    }
  }
}

}  // namespace policyc
