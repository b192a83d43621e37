#include "compiler/targets/oci_root.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::array kOciSystemFolders = {"/usr", "/etc",   "/opt",   "/bin",    "/sbin",
                                          "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"};
constexpr const char* kOciResolverFile = "/etc/resolv.conf";
constexpr size_t kMaxRootEntries = 5000;

class OciRootBuilder {
 public:
  OciRootBuilder(const Policy& policy, const MountPlan& mounts, const FileView& files)
      : policy_(policy), mounts_(mounts), files_(files) {}

  OciRoot build(const std::string& rootfs, const std::vector<RootEntry>& links) {
    const std::set<std::string> own = own_paths();
    std::set<std::string> gaps = rootfs.empty() ? std::set<std::string>() : own;
    for (const RootEntry& link : links) {
      gaps.insert(link.path);
      entries_[link.path] = link;
    }
    if (rootfs.empty()) {
      add_system_folders(std::move(gaps));
    } else {
      add_image(rootfs, std::move(gaps));
    }
    for (const std::string& path : own) add(path, RootEntry::Kind::kHostTree, path);
    for (const std::string_view path : {kOciOwnFolder, std::string_view(policy_.places.home)}) add_empty_folder(path);
    for (const char* path : {"/dev", "/proc", "/sys", "/tmp"}) add_empty_folder(path);

    OciRoot root;
    for (const auto& [path, entry] : entries_) {
      if (!is_covered(path)) root.entries.push_back(entry);
    }
    return root;
  }

 private:
  using Kind = RootEntry::Kind;

  /// The runtime makes these.
  static bool is_kernel_folder(std::string_view path) {
    return is_within(path, "/proc") || is_within(path, "/sys") || is_within(path, kOciOwnFolder) ||
           (is_within(path, "/dev") && !path.starts_with("/dev/shm/"));
  }

  bool is_readable(const std::string& path) const { return policy_.files.read(path).allowed(); }

  bool is_covered(std::string_view path) const {
    while ((path = parent_of(path)) != "/") {
      const auto above = entries_.find(path);
      if (above != entries_.end() && above->second.kind != Kind::kEmptyFolder) return true;
    }
    return false;
  }

  std::set<std::string> own_paths() const {
    if (policy_.places.workspace == "/")
      throw Error("this engine cannot have / as its workspace; run it in a project's folder");
    std::set<std::string> paths(mounts_.writable.begin(), mounts_.writable.end());
    paths.insert(policy_.places.workspace);
    for (const PathRule& rule : policy_.files.rules()) {
      // The built-in exceptions are for an agent on its user's own machine.
      const bool adds = rule.effect == PathEffect::kAllowRead && rule.rule->origin.layer != Layer::kDefaults;
      if ((adds || rule.effect == PathEffect::kAllowWrite) && rule.pattern.covers("/")) {
        throw Error(cat("this engine cannot hold ", rule.rule->str(), " (", rule.rule->origin.str(),
                        "): the root is not the host's; name the folders instead"));
      }
      if (!adds) continue;
      if (rule.pattern.is_literal()) paths.insert(rule.pattern.base());
      for (const std::string& path : policy_.files.read_boundaries()) {
        if (rule.pattern.covers(path)) paths.insert(path);
      }
    }
    std::erase_if(paths, [&](const std::string& path) {
      return is_kernel_folder(path) || path == mounts_.tmp.path || !is_readable(path);
    });
    return paths;
  }

  void add_empty_folder(std::string_view path) {
    if (path != "/") entries_.try_emplace(std::string(path), RootEntry{std::string(path)});
  }

  void add(const std::string& path, Kind kind, const std::string& source) {
    const Result<FileType> type = files_.type_of(source);
    if (!type) return;
    if (*type != FileType::kLink) {
      entries_[path] = {path, kind, source, *type == FileType::kFolder};
    } else if (const Result<std::string> text = files_.read_link(source); text && parent_of(path) != mounts_.tmp.path) {
      entries_[path] = {path, Kind::kLink, *text, false};
    }
    if (entries_.size() > kMaxRootEntries)
      throw Error(cat("the root would need more than ", kMaxRootEntries, " mounts, such as one on ", printable(path),
                      "; use fewer or wider rules"));
  }

  /// A folder with a gap beneath it is added entry by entry. So mount points are made without writing to the source.
  void add_around(const std::set<std::string>& gaps, const std::string& path, Kind kind, const std::string& source) {
    if (gaps.contains(path)) return;
    if (std::ranges::none_of(gaps, [&](const std::string& gap) { return is_within(gap, path); }))
      return add(path, kind, source);
    const Result<FileType> type = files_.type_of(source);
    if (!type || *type != FileType::kFolder || !is_readable(source)) return;
    const Result<std::vector<FolderEntry>> inner = files_.list(source);
    if (!inner) fail_to(cat("list ", printable(source)), inner.error());
    for (const FolderEntry& entry : *inner)
      add_around(gaps, join_path(path, entry.name), kind, join_path(source, entry.name));
  }

  void add_system_folders(std::set<std::string> gaps) {
    const Places& places = policy_.places;
    std::vector<std::string> folders(kOciSystemFolders.begin(), kOciSystemFolders.end());
    const std::string search_path = variable(places.environment, "PATH");
    for (const std::string_view folder : split(search_path, ':')) {
      if (folder.starts_with('/')) folders.emplace_back(folder);
    }
    gaps.insert({places.home, places.state, std::string(parent_of(places.private_folder))});
    if (!places.cache_folder.empty()) gaps.emplace(parent_of(places.cache_folder));
    for (size_t i = 0; i < folders.size(); ++i) {
      const ResolvedPath real = resolve_path(files_, folders[i]);
      if (is_kernel_folder(real.path) || real.path == mounts_.tmp.path || !is_readable(real.path)) continue;
      if (i >= kOciSystemFolders.size() && (is_within(places.home, real.path) || is_steered(real))) continue;
      for (const std::string& link : real.links) add(link, Kind::kLink, link);
      add_around(gaps, real.path, Kind::kHostTree, real.path);
    }
  }

  /// A command could point a folder on PATH, such as node_modules/.bin, at what the next run should not see.
  bool is_steered(const ResolvedPath& folder) const {
    return std::ranges::any_of(folder.links, [&](const std::string& link) {
      const auto holds_it = [&](const std::string& root) { return is_within(link, root); };
      return holds_it(policy_.places.workspace) || std::ranges::any_of(mounts_.writable, holds_it) ||
             std::ranges::any_of(policy_.files.shared_folders(), holds_it);
    });
  }

  void add_image(const std::string& rootfs, std::set<std::string> gaps) {
    if (const Verdict verdict = policy_.files.read(rootfs); !verdict.allowed())
      throw Error(cat("the root file system is hidden by ", verdict.rule, " (", verdict.source, ')'));
    gaps.insert({"/dev", "/proc", "/sys", "/tmp", kOciResolverFile, std::string(kOciOwnFolder)});
    add_around(gaps, "/", Kind::kImageTree, rootfs);
    // The plan's mounts cover the host's with one that names the DNS stub.
    add(kOciResolverFile, Kind::kImageTree, resolve_path(files_, kOciResolverFile).path);
  }

  const Policy& policy_;
  const MountPlan& mounts_;
  const FileView& files_;
  std::map<std::string, RootEntry, std::less<>> entries_;
};

}  // namespace

bool OciRoot::shows(std::string_view path) const {
  return std::ranges::any_of(entries, [&](const RootEntry& entry) {
    return entry.kind == RootEntry::Kind::kHostTree && is_within(path, entry.path);
  });
}

OciRoot lower_oci_root(const Policy& policy, const MountPlan& mounts, const std::string& rootfs, const FileView& files,
                       const std::vector<RootEntry>& links) {
  return OciRootBuilder(policy, mounts, files).build(rootfs, links);
}

}  // namespace policyc
