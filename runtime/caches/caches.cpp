#include "runtime/caches/caches.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "runtime/caches/seed.h"

namespace policyc {
namespace {

constexpr std::string_view kMavenRepositoryOption = "-Dmaven.repo.local=";
constexpr std::string_view kDefaultGoProxy = "https://proxy.golang.org,direct";
constexpr size_t kMaxToolSettingsBytes = 1 << 20;
/// A link in the cache whose target is a version and a digest of what the last seeding saw.
constexpr const char* kSeedStamp = ".seeded";

/// Empty if nothing is at `path`.
std::string change_time_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) < 0 ? "" : cat(status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec, ' ');
}

/// What lies between the last `opening` and the next of `closers`.
std::string text_after(std::string_view text, std::string_view opening, std::string_view closers) {
  const size_t at = text.rfind(opening);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + opening.size());
  return std::string(trim(text.substr(0, text.find_first_of(closers))));
}

/// Only in a folder of the user's: under sudo, root must not leave one that locks the user out of their own home.
bool make_own_folder(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return S_ISDIR(status.st_mode) && status.st_uid == geteuid();
  return errno == ENOENT && make_own_folder(std::string(parent_of(path))) &&
         (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

class PrivateCaches {
 public:
  PrivateCaches(const Policy& policy, Environment& environment)
      : policy_(policy), places_(policy.places), environment_(environment), root_(places_.cache_folder) {
    for (const PathRule& rule : policy.files.rules()) {
      if (rule.effect == PathEffect::kAllowWrite) grants_.push_back(&rule.pattern);
    }
    // MAVEN_OPTS has no way to quote a space.
    if (root_.find_first_of(" \t\n") == std::string::npos && is_writable(root_)) folder_ = open_own_folder(root_);
    if (folder_) return;
    root_ = join_path(places_.private_folder, "cache");
    mkdir(root_.c_str(), 0700);
    folder_ = open_own_folder(root_);
  }

  void redirect() {
    for (const CacheTool& tool : kCacheTools) {
      std::string usual = users_folder(tool);
      const std::string name(tool.variable);
      if (is_writable(usual)) {
        if (tool.usual.starts_with('%') && redirected_.contains("xdg")) environment_[name] = std::move(usual);
        continue;
      }
      if (tool.setting == CacheTool::Setting::kIfSet && given(name).empty()) continue;
      const std::string own = join_path(root_, tool.name);
      environment_[name] = tool.setting == CacheTool::Setting::kJavaOption
                               ? cat(given(name), ' ', kMavenRepositoryOption, own, " -Dmaven.repo.local.tail=", usual)
                               : own;
      redirected_[tool.name] = std::move(usual);
    }
    offer_go_modules();
    offer_gradle_dependencies();
    keep_ccache_settings();
  }

  void seed() const {
    if (!folder_) return;
    const Result<std::string> stamp = read_link_at(folder_.get(), kSeedStamp);
    std::vector<DueSeed> due;
    std::string seen;
    for (const CacheSeed& seed : kCacheSeeds) {
      if (std::optional<DueSeed> found = examine(seed, !stamp, seen)) due.push_back(std::move(*found));
    }
    const std::string digest = cat("1-", sha256_hex(seen));
    if (stamp && *stamp == digest) return;
    for (const auto& [seed, source, project] : due) {
      const std::string real = resolve_path(disk(), source).path;
      // In /proc it would be this process's own files that were copied.
      if (is_within(real, "/proc") || !policy_.files.read(real).allowed()) continue;
      seed_cache(policy_.files, *seed, real, folder_.get(), cat(seed->tool, '/', seed->path), project);
    }
    unlinkat(folder_.get(), kSeedStamp, 0);
    if (symlinkat(digest.c_str(), folder_.get(), kSeedStamp) < 0) return;  // The next run seeds again.
  }

 private:
  struct DueSeed {
    const CacheSeed* seed;
    std::string source;
    std::string project;
  };

  static UniqueFd open_own_folder(const std::string& path) {
    UniqueFd folder = open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    const bool is_usable = belongs_to_this_user(folder) && faccessat(folder.get(), ".", W_OK, 0) == 0;
    return is_usable ? std::move(folder) : UniqueFd();
  }

  std::string given(std::string_view name) const { return variable(places_.environment, name); }

  std::string given_folder(std::string_view name, const std::string& otherwise) const {
    const std::string value = given(name);
    return value.starts_with('/') ? clean_path(value.substr(0, value.find(':'))) : otherwise;
  }

  std::string config_path(std::string_view relative) const {
    return join_path(given_folder("XDG_CONFIG_HOME", join_path(places_.home, ".config")), relative);
  }

  std::string read_settings(const std::string& path) const {
    if (access(path.c_str(), R_OK) < 0 || !policy_.files.read(resolve_path(disk(), path).path).allowed()) return {};
    const Result<std::string> text = read_file(path, kMaxToolSettingsBytes);
    return text ? cat('\n', *text) : "";
  }

  /// The grants are looked at first because they are few.
  bool is_writable(const std::string& path) const {
    return std::ranges::any_of(grants_, [&](const PathPattern* grant) { return grant->covers(path); }) &&
           policy_.files.write_folder(path).allowed();
  }

  /// Where the tool keeps its cache when it is not sandboxed.
  std::string users_folder(const CacheTool& tool) const {
    const std::string base =
        tool.usual.starts_with('~') ? places_.home : given_folder("XDG_CACHE_HOME", join_path(places_.home, ".cache"));
    std::string usual = join_path(base, tool.usual.substr(2));
    if (tool.name == "go-modules") usual = join_path(given_folder("GOPATH", join_path(places_.home, "go")), "pkg/mod");
    if (tool.name == "npm") usual = given_folder("NPM_CONFIG_CACHE", usual);
    if (tool.setting != CacheTool::Setting::kJavaOption) return given_folder(tool.variable, usual);

    std::string chosen = text_after(given(tool.variable), kMavenRepositoryOption, " ");
    if (chosen.empty())
      chosen = text_after(read_settings(join_path(places_.home, ".m2/settings.xml")), "<localRepository>", "<");
    if (constexpr std::string_view kHome = "${user.home}"; chosen.starts_with(kHome))
      chosen.replace(0, kHome.size(), places_.home);
    // Maven's sample settings name a made-up folder in a comment.
    return chosen.starts_with('/') && chosen.find(' ') == std::string::npos && disk().type_of(chosen)
               ? clean_path(chosen)
               : usual;
  }

  /// The path within the user's own folder of a tool that has been redirected, if something is there.
  std::optional<std::string> users_existing(std::string_view tool, std::string_view relative) const {
    const auto found = redirected_.find(tool);
    if (found == redirected_.end()) return std::nullopt;
    std::string path = join_path(found->second, relative);
    return access(path.c_str(), R_OK) == 0 ? std::optional(std::move(path)) : std::nullopt;
  }

  /// Go's downloads are laid out as a proxy's. They are not put before a proxy that can be reached, since they would
  /// also answer the question of which version is the latest.
  void offer_go_modules() {
    const std::optional<std::string> downloads = users_existing("go-modules", "cache/download");
    if (!downloads || downloads->find_first_of(",|%#?") != std::string::npos) return;
    std::string proxies = given("GOPROXY");
    if (proxies.empty()) proxies = text_after(read_settings(config_path("go/env")), "\nGOPROXY=", "\n");
    if (proxies.empty()) proxies = kDefaultGoProxy;
    const std::string host = text_after(proxies.substr(0, proxies.find_first_of(",|")), "://", "/");
    if (!host.empty() && policy_.network.host(host).allowed()) return;
    // A proxy with a password would get the whole variable removed.
    environment_["GOPROXY"] = cat("file://", *downloads, ',', proxies.find('@') == std::string::npos ? proxies : "off");
  }

  void offer_gradle_dependencies() {
    if (const std::optional<std::string> modules = users_existing("gradle", "caches/modules-2")) {
      environment_.try_emplace("GRADLE_RO_DEP_CACHE", parent_of(*modules));
    }
  }

  /// With CCACHE_DIR set, ccache would look for its settings only in there.
  void keep_ccache_settings() {
    if (!redirected_.contains("ccache") || !given("CCACHE_DIR").empty()) return;
    for (const std::string& path :
         {join_path(places_.home, ".ccache/ccache.conf"), config_path("ccache/ccache.conf")}) {
      if (access(path.c_str(), R_OK) == 0) environment_.try_emplace("CCACHE_CONFIGPATH", path);
    }
  }

  /// The folder that holds `marker`: the current one, the workspace, or with `look_deeper` one directly in it.
  std::optional<std::string> find_project(std::string_view marker, bool look_deeper) const {
    std::vector<std::string> folders = {".", places_.workspace};
    if (const auto entries = look_deeper ? disk().list(places_.workspace) : Errno{}) {
      for (const FolderEntry& entry : *entries) {
        if (entry.type == FileType::kFolder) folders.push_back(join_path(places_.workspace, entry.name));
      }
    }
    for (const std::string& folder : folders) {
      if (disk().type_of(join_path(folder, marker))) return folder;
    }
    return std::nullopt;
  }

  /// Whether the seed applies. Adds to `seen` what would change if it had to be made again.
  std::optional<DueSeed> examine(const CacheSeed& seed, bool is_first, std::string& seen) const {
    const auto tool = redirected_.find(seed.tool);
    if (tool == redirected_.end()) return std::nullopt;
    DueSeed due{&seed, join_path(tool->second, seed.path), {}};
    std::string times = change_time_of(due.source);
    if (times.empty()) return std::nullopt;
    // Cargo reads the .cargo of every folder above a project, and would apply the same flags twice.
    const bool is_cargo_config = seed.tool == "cargo" && seed.path.starts_with("config");
    if (is_cargo_config && name_of(tool->second) == ".cargo" && is_within(places_.workspace, parent_of(tool->second)))
      return std::nullopt;
    if (seed.levels == 0 && !policy_.files.read(due.source).allowed()) return std::nullopt;

    if (const std::vector<std::string_view> files = split(seed.project_files, ' '); !files.empty()) {
      const bool was_used =
          faccessat(folder_.get(), cat(seed.tool, '/', seed.path).c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
      const std::optional<std::string> project = find_project(files.front(), is_first || was_used);
      if (!project && !was_used) return std::nullopt;
      due.project = project.value_or(places_.workspace);
      for (const std::string_view file : files) times += change_time_of(join_path(due.project, file));
      // Downloads pass through these subfolders, and leave the time of the folder itself as it was.
      const bool has_few = seed.levels == 2 || seed.seeding == Seeding::kNpmLockFile;
      if (const auto entries = has_few ? disk().list(due.source) : Errno{}) {
        for (const FolderEntry& entry : *entries) times += change_time_of(join_path(due.source, entry.name));
      }
    }
    seen += cat(due.source, ' ', times);
    return due;
  }

  const Policy& policy_;
  const Places& places_;
  Environment& environment_;
  std::string root_;
  UniqueFd folder_;
  std::vector<const PathPattern*> grants_;
  std::map<std::string_view, std::string> redirected_;  ///< The user's own folder, by the tool's name.
};

}  // namespace

void make_cache_folder(const Places& places) {
  if (!places.cache_folder.empty()) make_own_folder(places.cache_folder);
}

void use_private_caches(const Policy& policy, Environment& environment) {
  PrivateCaches caches(policy, environment);
  caches.redirect();
  caches.seed();
}

}  // namespace policyc
