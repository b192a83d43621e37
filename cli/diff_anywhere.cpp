#include "cli/diff_anywhere.h"

#include <algorithm>

#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "compiler/lint/lone_policy.h"

namespace policyc {
namespace {

/// Holds the workspace and the home folder, both empty.
class BareDisk final : public FileView {
 public:
  explicit BareDisk(const Places& places) : places_(places) {}

  Result<FileType> type_of(const std::string& path) const override {
    if (is_within(places_.workspace, path) || is_within(places_.home, path)) return FileType::kFolder;
    return Errno{ENOENT};
  }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override {
    if (type_of(folder)) return std::vector<FolderEntry>();
    return Errno{ENOENT};
  }
  Result<std::string> read_link(const std::string& path) const override {
    return Errno{type_of(path) ? EINVAL : ENOENT};
  }
  Result<std::string> read(const std::string& path, size_t /*limit*/) const override {
    return Errno{type_of(path) ? EISDIR : ENOENT};
  }

 private:
  const Places& places_;
};

/// Named after a hash of the rules, and deeper than any of them.
Places unnameable_places(const diff::Side& before, const diff::Side& after) {
  constexpr ptrdiff_t kDeepest = 64;
  std::string rules;
  ptrdiff_t depth = 2;
  for (const diff::Side* side : {&before, &after}) {
    for (const Entry& entry : side->entries) {
      rules += entry.rule.text;
      depth = std::clamp(std::ranges::count(entry.rule.text, '/') + 1, depth, kDeepest);
    }
  }
  const auto folder = [&](std::string_view purpose) {
    const std::string name = sha256_hex(cat(purpose, rules)).substr(0, 12);
    return join(std::vector<std::string>(depth, '/' + name), "");
  };
  const std::string home = folder("home");
  return with_usual_folders({.workspace = folder("workspace"), .home = home, .environment = {{"HOME", home}}});
}

void call_folder(std::string& text, const std::string& folder, std::string_view name) {
  for (size_t at = text.find(folder); at != std::string::npos; at = text.find(folder, at)) {
    text.replace(at, folder.size(), name);
  }
}

}  // namespace

void require_portable_route(const std::string& path, const std::string& barred_folder) {
  ResolvedPath route = resolve_path(disk(), path);
  route.links.push_back(route.path);
  for (const std::string& step : route.links) {
    if (is_within(step, "/proc")) {
      throw Error(cat(printable(path), " leads through /proc, so it is another file elsewhere; use a relative path"));
    }
    if (!barred_folder.empty() && is_within(step, barred_folder)) {
      throw Error(cat("the old policy reads ", printable(step), ", which belongs to the new one; use a relative path"));
    }
  }
}

std::vector<diff::Finding> find_widenings_elsewhere(const diff::Side& before, const diff::Side& after,
                                                    const diff::ScriptJudge& judge) {
  const Places places = unnameable_places(before, after);
  const BareDisk files(places);
  std::vector<diff::Finding> findings =
      diff::find_widenings({before.entries, places, files}, {after.entries, places, files}, files, judge);
  for (diff::Finding& finding : findings) {
    for (std::string* text : {&finding.example, &finding.before.rule, &finding.after.rule}) {
      call_folder(*text, places.workspace, "WORKSPACE");
      call_folder(*text, places.home, "~");
    }
    finding.condition += finding.condition.empty() ? "on another machine" : ", on another machine";
  }
  return findings;
}

}  // namespace policyc
