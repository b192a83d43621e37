#include "compiler/targets/mounts.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/targets/devices.h"

namespace policyc {
namespace {

bool is_existing_folder(const FileView& files, const std::string& path) {
  const Result<FileType> type = files.type_of(path);
  return type && *type == FileType::kFolder;
}

/// A grant on a file, or on what does not exist yet, needs the nearest folder to be mounted writable.
std::vector<std::string> writable_mounts(const FilePolicy& policy, const FileView& files) {
  std::set<std::string> folders;
  for (const PathRule& rule : policy.rules()) {
    if (rule.effect != PathEffect::kAllowWrite || is_device_grant(rule)) continue;
    std::string folder = rule.pattern.base();
    // A cache folder that could not be made is no reason to mount the home writable.
    if (rule.rule->key.empty() && !is_existing_folder(files, folder)) continue;
    while (folder != "/" && !is_existing_folder(files, folder)) folder.resize(parent_of(folder).size());
    folders.insert(std::move(folder));
  }
  for (const std::string& folder : policy.shared_folders()) {
    if (is_existing_folder(files, folder)) folders.insert(folder);
  }
  std::vector<std::string> outermost;
  for (const std::string& folder : folders) {
    const auto holds_it = [&](const std::string& outer) { return is_within(folder, outer); };
    if (std::ranges::none_of(outermost, holds_it)) outermost.push_back(folder);
  }
  return outermost;
}

class MaskBuilder {
 public:
  MaskBuilder(const FilePolicy& policy, const FileView& files) : policy_(policy), files_(files) {}

  std::vector<Mask> build() const {
    std::vector<Mask> masks;
    std::set<std::string> masked;
    for (std::string path : policy_.read_boundaries()) {
      Result<FileType> type = files_.type_of(path);
      const bool unreachable = !type && type.error() != ENOENT && type.error() != ENOTDIR;
      if ((!type && !unreachable) || !is_hidden(path) || (path != "/" && is_hidden(parent_of(path)))) continue;
      // A folder that cannot be searched now could be opened up later, so it is masked in place of what it holds.
      while (!type && path != "/") {
        path.resize(parent_of(path).size());
        type = files_.type_of(path);
      }
      if (path == "/") throw Error("filesystem.deny_read cannot hide \"/\": name the folders to hide");
      if (*type == FileType::kLink || !masked.insert(path).second) continue;
      add_hidden(masks.emplace_back(), path, *type == FileType::kFolder);
    }
    return masks;
  }

 private:
  bool is_hidden(std::string_view path) const { return !policy_.read(path).allowed(); }

  bool has_reopened_beneath(const std::string& folder) const {
    const std::string prefix = cat(folder, '/');
    auto boundary = std::ranges::lower_bound(policy_.read_boundaries(), prefix);
    for (; boundary != policy_.read_boundaries().end() && boundary->starts_with(prefix); ++boundary) {
      if (files_.type_of(*boundary) && !is_hidden(*boundary)) return true;
    }
    return false;
  }

  /// The neighbours of what is reopened get stand-ins too, so that they are refused and do not seem to be missing.
  void add_hidden(Mask& mask, const std::string& path, bool is_folder) const {
    const bool passage = is_folder && has_reopened_beneath(path);
    mask.push_back({path, is_folder, passage ? MaskEntry::Kind::kPassage : MaskEntry::Kind::kHidden});
    if (!passage) return;
    const Result<std::vector<FolderEntry>> entries = files_.list(path);
    if (!entries) return;
    for (const FolderEntry& entry : *entries) {
      const std::string child = join_path(path, entry.name);
      if (entry.type == FileType::kLink) {
        if (const auto target = files_.read_link(child))
          mask.push_back({child, false, MaskEntry::Kind::kLink, *target});
      } else if (is_hidden(child)) {
        add_hidden(mask, child, entry.type == FileType::kFolder);
      } else {
        mask.push_back({child, entry.type == FileType::kFolder, MaskEntry::Kind::kReopened});
      }
    }
  }

  const FilePolicy& policy_;
  const FileView& files_;
};

}  // namespace

std::vector<Mask> lower_masks(const FilePolicy& policy, const FileView& files) {
  return MaskBuilder(policy, files).build();
}

MountPlan lower_mounts(const FilePolicy& policy, const FileView& files) {
  return {writable_mounts(policy, files), lower_masks(policy, files)};
}

}  // namespace policyc
