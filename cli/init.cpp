#include "cli/init.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/init_registries.h"
#include "cli/output.h"
#include "compiler/policy/git_config.h"
#include "compiler/sources/built_in.h"
#include "compiler/sources/git_layout.h"
#include "compiler/sources/schema.h"
#include "runtime/engines/host_probe.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/placeholders.h"

namespace policyc {
namespace {

struct Ecosystem {
  std::string_view preset;
  std::string_view markers;  ///< File names, between spaces.
};

constexpr Ecosystem kEcosystems[] = {
    {"node", "package.json"},
    {"python", "pyproject.toml requirements.txt setup.py Pipfile"},
    {"rust", "Cargo.toml"},
    {"go", "go.mod go.work"},
    {"java", "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts"},
    {"c++", "CMakeLists.txt meson.build conanfile.txt conanfile.py vcpkg.json"},
    {"github", "vcpkg.json"},
};

/// What is in these says nothing about the project itself.
constexpr std::string_view kOthersFolders[] = {"node_modules", "vendor", "third_party", "target",   "build",   "dist",
                                               "venv",         "test",   "tests",       "testdata", "examples"};
constexpr size_t kMarkerDepth = 2;
constexpr size_t kMaxMarkerFolders = 500;

constexpr std::string_view kStarterExamples = R"(
# [filesystem]
# allow_write = ["~/data"]
# deny_read = ["**/.env"]

# [commands]
# ask = ["git push *"]

# [limits]
# timeout = "30m"
)";

struct Starter {
  struct Preset {
    std::string name;
    std::string evidence;  ///< Safe to print.
  };
  std::vector<Preset> presets;
  std::vector<Registry> mirrors;
  std::vector<Registry> suggested;  ///< By the project, and so not allowed.
};

/// Relative paths, shallowest first. No link is followed.
std::vector<std::string> files_near_top(const std::string& workspace) {
  std::vector<std::string> files;
  std::vector<std::string> folders = {""};
  for (size_t i = 0; i < std::min(folders.size(), kMaxMarkerFolders); ++i) {
    const std::string folder = folders[i];
    Result<std::vector<FolderEntry>> entries = disk().list(cat(workspace, '/', folder));
    if (!entries) continue;
    std::ranges::sort(*entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : *entries) {
      if (entry.type != FileType::kFolder) {
        files.push_back(folder + entry.name);
      } else if (split(folder, '/').size() < kMarkerDepth && !entry.name.starts_with('.') &&
                 std::ranges::count(kOthersFolders, entry.name) == 0) {
        folders.push_back(cat(folder, entry.name, '/'));
      }
    }
  }
  return files;
}

/// Reads the files itself, as git would run what they name.
bool has_github_remote(const std::string& workspace) {
  const std::string git_folder = shared_git_folder(workspace, disk()).value_or(join_path(workspace, ".git"));
  for (const std::string& path : {join_path(git_folder, "config"), join_path(workspace, ".gitmodules")}) {
    const Result<std::string> text = read_file(path, kMaxGitConfigBytes);
    if (!text) continue;
    const GitConfig config = parse_git_config(*text);
    for (const GitConfigEntry& entry : config.entries) {
      const std::string url = entry.key == "url" ? entry.value.value_or("") : "";
      for (const char* spelling : {"//github.com/", "@github.com/", "@github.com:"}) {
        if (url.find(spelling) != std::string::npos) return true;
      }
    }
  }
  return false;
}

Starter survey_project(const Places& places) {
  Starter starter;
  const std::vector<std::string> files = files_near_top(places.workspace);
  for (const Ecosystem& ecosystem : kEcosystems) {
    const std::vector<std::string_view> markers = split(ecosystem.markers, ' ');
    const auto found = std::ranges::find_if(files, [&](const std::string& file) {
      return std::ranges::count(markers, file.substr(file.rfind('/') + 1)) > 0;
    });
    if (found != files.end()) {
      starter.presets.push_back({std::string(ecosystem.preset), printable(*found)});
    } else if (ecosystem.preset == "github" && has_github_remote(places.workspace)) {
      starter.presets.push_back({"github", "a git remote"});
    }
  }

  std::set<std::string> seen;
  const auto keep_new = [&](const std::vector<Registry>& registries, std::vector<Registry>& kept) {
    for (const Registry& registry : registries) {
      const bool is_in_preset = std::ranges::any_of(starter.presets, [&](const Starter::Preset& preset) {
        return built_in_file(cat("presets/", preset.name, ".toml")).find(in_quotes(registry.host)) != std::string::npos;
      });
      if (!is_in_preset && seen.insert(registry.host).second) kept.push_back(registry);
    }
  };
  for (const auto& preset : starter.presets) keep_new(users_registries(preset.name, places), starter.mirrors);
  for (const auto& preset : starter.presets) keep_new(projects_registries(preset.name, places), starter.suggested);
  return starter;
}

std::string starter_text(const Starter& starter, const std::string& schema) {
  std::string text =
      cat("#:schema ", printable(schema),
          "\n# Commands can write only to this project, cannot read your credentials, and reach only the "
          "hosts allowed here.\n# `policyc learn -- COMMAND` prints what else one needs. After an edit, run "
          "`policyc trust`.\nversion = 1\n");
  if (!starter.presets.empty()) {
    text += "\n# Each preset allows an ecosystem's public hosts.\nextends = [\n";
    for (const auto& [name, evidence] : starter.presets)
      text += cat("  \"preset:", name, "\",  # for ", evidence, '\n');
    text += "]\n";
  }
  if (starter.mirrors.empty() && starter.suggested.empty()) {
    text += "\n# [network]\n# allow = [\"api.example.com:443\"]\n";
  } else {
    text += "\n[network]\nallow = [\n";
    for (const auto& [host, source] : starter.mirrors) text += cat("  ", in_quotes(host), ",  # from ", source, '\n');
    for (const auto& [host, source] : starter.suggested) {
      text += cat("  # ", in_quotes(host), ",  # from ", source, "; uncomment it if you trust that host\n");
    }
    text += "]\n";
  }
  return cat(text, kStarterExamples);
}

/// The installed schema, or else a copy in the user's settings folder, which is made if `may_write`.
std::string schema_for_editors(const Places& places, bool may_write) {
  std::string installed =
      join_path(parent_of(parent_of(places.executable)), "share/policyc/schemas/policy.schema.json");
  if (disk().type_of(installed)) return installed;
  std::string copy = join_path(places.config, "policy.schema.json");
  try {
    if (may_write) {
      make_folders(places.config);
      write_file_atomically(copy, policy_schema());
    }
  } catch (const Error& error) {
    tell(cat("editors will not find the schema: ", error.what()));
  }
  return copy;
}

/// Whole or not at all, and never in place of a file that has appeared meanwhile.
void create_policy_file(const std::string& path, std::string_view text) {
  const std::string draft = cat(path, ".new-", getpid());
  write_file_atomically(draft, text);
  const bool placed = renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0 ||
                      (errno == EINVAL && link(draft.c_str(), path.c_str()) == 0);  // NFS lacks the flag.
  const int error = errno;
  unlink(draft.c_str());
  if (!placed) fail_to(cat("create ", path), error);
}

std::string starter_summary(const Starter& starter, const std::string& path) {
  std::string text = cat("Wrote ", printable(path), '\n');
  for (const auto& [name, evidence] : starter.presets) text += cat("  extends preset:", name, ", for ", evidence, '\n');
  for (const auto& [host, source] : starter.mirrors) text += cat("  allows ", host, ", from ", source, '\n');
  for (const auto& [host, source] : starter.suggested) {
    text += cat("  does not allow ", host, ", which only ", source, " names; it is there as a comment\n");
  }
  return text + (starter.presets.empty() ? "No preset fits, so it grants nothing and needs no trust yet.\n"
                                         : "Its grants apply once you have read it and run: policyc trust\n");
}

}  // namespace

int init_command(const InitOptions& options) {
  reserve_standard_streams();
  const Places places = find_places(options.policy.workspace);
  if (options.dry_run) {
    print(starter_text(survey_project(places), schema_for_editors(places, false)));
    return 0;
  }
  if (inside_a_sandbox()) throw Error("a policy cannot be written from inside the sandbox; a person must run this");
  clear_stale_placeholders(places.home);
  for (const char* name : {"policyc.toml", "policyc.json"}) {
    if (const std::string path = join_path(places.workspace, name); disk().type_of(path)) {
      if (is_placeholder_folder(disk(), path))
        throw Error(cat(printable(path), " is held for a sandboxed command; try again when that has ended"));
      throw Error(cat(printable(path), " exists already; policyc init --dry-run prints what a new one would hold"));
    }
  }
  const Starter starter = survey_project(places);
  const std::string path = join_path(places.workspace, "policyc.toml");
  create_policy_file(path, starter_text(starter, schema_for_editors(places, true)));
  print(starter_summary(starter, path));
  return 0;
}

}  // namespace policyc
