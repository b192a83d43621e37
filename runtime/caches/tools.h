// Where each package manager keeps its cache, and what of the user's own copy it needs to find in the private one.
#pragma once

#include <cstdint>
#include <string_view>

namespace policyc {

struct CacheTool {
  enum class Setting : uint8_t {
    kAlways,
    kIfSet,       ///< The tool follows another variable unless the user has set this one.
    kJavaOption,  ///< The variable holds options, and the path is one of them.
  };
  std::string_view name;  ///< Of its folder in the private cache.
  std::string_view variable;
  std::string_view usual;  ///< Where it is when the variable is not set. "~" is the home, "%" the user's cache folder.
  Setting setting = Setting::kAlways;
};

inline constexpr CacheTool kCacheTools[] = {
    {"xdg", "XDG_CACHE_HOME", "~/.cache"},
    {"npm", "npm_config_cache", "~/.npm"},
    {"npm", "NPM_CONFIG_CACHE", "~/.npm", CacheTool::Setting::kIfSet},
    {"pnpm", "PNPM_HOME", "~/.local/share/pnpm"},  // Npm warns of npm_config_store_dir, which pnpm would also take.
    {"yarn", "YARN_GLOBAL_FOLDER", "~/.yarn/berry"},
    {"yarn-cache", "YARN_CACHE_FOLDER", "%/yarn", CacheTool::Setting::kIfSet},  // It would bypass a committed cache.
    {"bun", "BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"},
    {"deno", "DENO_DIR", "%/deno", CacheTool::Setting::kIfSet},
    {"pip", "PIP_CACHE_DIR", "%/pip"},
    {"uv", "UV_CACHE_DIR", "%/uv"},
    {"poetry", "POETRY_CACHE_DIR", "%/pypoetry"},
    {"cargo", "CARGO_HOME", "~/.cargo"},
    {"go", "GOPATH", "~/go"},
    {"go-modules", "GOMODCACHE", "~/go/pkg/mod"},
    {"go-build", "GOCACHE", "%/go-build"},
    {"maven", "MAVEN_OPTS", "~/.m2/repository", CacheTool::Setting::kJavaOption},
    {"maven-wrapper", "MAVEN_USER_HOME", "~/.m2"},
    {"gradle", "GRADLE_USER_HOME", "~/.gradle"},
    {"ccache", "CCACHE_DIR", "%/ccache"},
    {"ccache-tmp", "CCACHE_TEMPDIR", "%/ccache/tmp"},  // Otherwise it is in $XDG_RUNTIME_DIR.
    {"sccache", "SCCACHE_DIR", "%/sccache", CacheTool::Setting::kIfSet},
    {"composer", "COMPOSER_CACHE_DIR", "%/composer"},
    {"chromium", "CHROME_CONFIG_HOME", "~/.config"},  // The user's own profile is hidden.
};

/// How files get from the user's cache to the private one. A link costs no space, but cannot be written through.
enum class Seeding : uint8_t {
  kLink,
  kCopyButGitObjects,
  kMavenRepository,  ///< Links to what was downloaded, and copies of what Maven rewrites.
  kNpmLockFile,      ///< Links to the archives that the workspace's lock file names.
};

inline constexpr int kEveryLevel = 24;

struct CacheSeed {
  std::string_view tool;
  std::string_view path;  ///< Within the tool's folder.
  int levels = 0;         ///< How many levels are real folders, in which the tool can add entries of its own.
  /// For a large seed: the file that marks a project of this tool, then others whose change calls for seeding again.
  std::string_view project_files = {};
  Seeding seeding = Seeding::kLink;
};

inline constexpr std::string_view kCargoFiles = "Cargo.toml Cargo.lock";

inline constexpr CacheSeed kCacheSeeds[] = {
    {"xdg", "ms-playwright", 1},
    {"xdg", "Cypress", 1},
    {"xdg", "node-gyp", 1},
    {"xdg", "node/corepack", 3},
    {"xdg", "huggingface", 2},
    {"xdg", "torch", 3},
    {"xdg", "pre-commit"},
    {"npm", "_cacache", 0, "package-lock.json", Seeding::kNpmLockFile},
    {"yarn", "cache", 1, "yarn.lock"},
    {"poetry", "virtualenvs", 1},
    {"cargo", "config.toml"},
    {"cargo", "config"},
    {"cargo", "credentials.toml"},
    {"cargo", "bin", 1},
    {"cargo", "registry/cache", 2, kCargoFiles},
    {"cargo", "registry/index", kEveryLevel, kCargoFiles, Seeding::kCopyButGitObjects},
    {"cargo", "git/db", kEveryLevel, kCargoFiles, Seeding::kCopyButGitObjects},
    {"go", "bin", 1},
    {"maven", "", kEveryLevel, "pom.xml target", Seeding::kMavenRepository},
    {"maven-wrapper", "wrapper/dists", 2},
    {"gradle", "gradle.properties"},
    {"gradle", "init.gradle"},
    {"gradle", "init.gradle.kts"},
    {"gradle", "init.d"},
    {"gradle", "jdks", 1},
    {"gradle", "wrapper/dists", 3},
    {"ccache", "ccache.conf"},
};

}  // namespace policyc
