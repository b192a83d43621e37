#include "compiler/sources/socket_rules.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::string_view kDoorFolderSuffix = ".doors";

/// Any workspace's, under any temporary folder.
bool is_door(std::string_view path) {
  const std::string_view folder = parent_of(path);
  return folder.ends_with(kDoorFolderSuffix) && name_of(parent_of(folder)).starts_with("policyc-");
}

PathPattern anchor_socket_rule(const Places& places, std::string_view text) {
  if (text == "~" || text.starts_with("~/")) return PathPattern(places.home, text.substr(1));
  return PathPattern(text.starts_with('/') ? "/" : places.workspace, text);
}

/// Whether some command could have made `link`: an earlier one with fewer denies, or in /tmp one of another workspace.
bool is_plantable_link(const Policy& policy, const std::string& link) {
  const auto grants_it = [&](const PathRule& rule) {
    return rule.effect == PathEffect::kAllowWrite && rule.pattern.covers(link);
  };
  return is_within(link, policy.places.workspace) || is_within(parent_of(link), "/tmp") ||
         policy.files.write(link).allowed() || std::ranges::any_of(policy.files.rules(), grants_it);
}

std::string socket_rule_text(const Places& places, std::string_view path) {
  if (places.home == "/" || !is_within(path, places.home)) return escape_wildcards(path);
  return cat('~', escape_wildcards(path.substr(places.home.size())));
}

}  // namespace

Verdict judge_host_socket(const Policy& policy, const FileView& files, const std::string& path) {
  if (is_door(path)) return {Decision::kDeny, "it is one of policyc's own", std::string(kBuiltIn)};
  std::string reason = "the socket belongs to a process outside the sandbox";
  for (const Rule& rule : policy.settings.network.unix_sockets) {
    const PathPattern written = anchor_socket_rule(policy.places, rule.text);
    const ResolvedPath base = resolve_path(files, written.base());
    if (!PathPattern(base.path, written.glob()).covers(path)) continue;
    const auto planted =
        std::ranges::find_if(base.links, [&](const std::string& link) { return is_plantable_link(policy, link); });
    if (planted == base.links.end()) return {Decision::kAllow, rule.str(), rule.origin.str()};
    reason = cat("it is listed only through the link ", printable(*planted), ", which a command could have made");
  }
  return {Decision::kDeny, std::move(reason), std::string(kBuiltIn),
          policy_line("network.unix_sockets", socket_rule_text(policy.places, path))};
}

std::vector<std::string> listed_host_sockets(const Policy& policy, const FileView& files) {
  constexpr size_t kMaxFolders = 256;
  std::vector<std::string> sockets;
  for (const Rule& rule : policy.settings.network.unix_sockets) {
    const PathPattern written = anchor_socket_rule(policy.places, rule.text);
    const PathPattern pattern(resolve_path(files, written.base()).path, written.glob());
    std::vector<std::string> folders;
    const auto consider = [&](std::string path, FileType type) {
      if (type == FileType::kOther && pattern.covers(path) && judge_host_socket(policy, files, path).allowed()) {
        sockets.push_back(std::move(path));
      } else if (type == FileType::kFolder && (pattern.covers(path) || pattern.reaches_beneath(path))) {
        folders.push_back(std::move(path));
      }
    };
    if (const Result<FileType> type = files.type_of(pattern.base())) consider(pattern.base(), *type);
    for (size_t next = 0; next < std::min(folders.size(), kMaxFolders); ++next) {
      const Result<std::vector<FolderEntry>> entries = files.list(folders[next]);
      if (!entries) continue;
      for (const FolderEntry& entry : *entries) consider(join_path(folders[next], entry.name), entry.type);
    }
  }
  return sockets;
}

std::string door_folder(const Places& places) { return cat(places.private_folder, kDoorFolderSuffix); }

}  // namespace policyc
