#include "compiler/sources/foreign/agent_files.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

class AgentFileFinder {
 public:
  AgentFileFinder(const FileView& files, const Places& places, const AgentChoice& agent)
      : files_(files), places_(places), agent_(agent), start_(agent.start.empty() ? places.workspace : agent.start) {}

  std::vector<AgentFile> find() {
    if (agent_.name == "claude") find_claude();
    if (agent_.name == "codex") find_codex();
    return std::move(found_);
  }

 private:
  using Scope = AgentFile::Scope;

  /// A repository's settings can set variables, so a folder that one moves into the workspace is not the user's.
  std::pair<std::string, Scope> user_folder(std::string_view moved_by, std::string_view name) const {
    const std::string moved = variable(places_.environment, moved_by);
    if (!moved.starts_with('/')) return {join_path(places_.home, name), Scope::kUser};
    const bool is_in_workspace =
        is_within(resolve_path(files_, moved).path, places_.workspace) && !is_within(places_.home, places_.workspace);
    return {clean_path(moved), is_in_workspace ? Scope::kProject : Scope::kUser};
  }

  void add(std::string path, ForeignFormat format, Scope scope, const std::string& root) {
    if (std::ranges::count(found_, path, &AgentFile::path) == 0)
      found_.push_back({std::move(path), format, scope, root});
  }

  void add_each(const std::string& folder, std::string_view ending, ForeignFormat format, Scope scope) {
    Result<std::vector<FolderEntry>> entries = files_.list(folder);
    if (!entries) {
      // Reading it as a file fails aloud, where passing over it would drop its denies.
      if (entries.error() != ENOENT && entries.error() != ENOTDIR) add(folder, format, scope, folder);
      return;
    }
    std::ranges::sort(*entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : *entries) {
      if (!entry.name.ends_with(ending) || entry.type == FileType::kFolder) continue;
      if (entry.name == "policyc.rules" && scope == Scope::kUser) continue;
      add(join_path(folder, entry.name), format, scope, std::string(parent_of(folder)));
    }
  }

  void find_claude() {
    constexpr ForeignFormat kFormat = ForeignFormat::kClaudeSettings;
    const auto [home, scope] = user_folder("CLAUDE_CONFIG_DIR", ".claude");
    add(join_path(home, "settings.json"), kFormat, scope, home);
    add(join_path(start_, ".claude/settings.json"), kFormat, Scope::kProject, start_);
    add(join_path(start_, ".claude/settings.local.json"), kFormat, Scope::kLocal, start_);
    add(join_path(places_.workspace, ".claude/settings.local.json"), kFormat, Scope::kLocal, places_.workspace);
    const std::string managed = join_path(agent_.system_folder, "claude-code");
    if (is_absent(managed)) return;
    add(join_path(managed, "managed-settings.json"), kFormat, Scope::kManaged, managed);
    add_each(join_path(managed, "managed-settings.d"), ".json", kFormat, Scope::kManaged);
  }

  void add_codex_folder(const std::string& folder, Scope scope) {
    add(join_path(folder, "config.toml"), ForeignFormat::kCodexConfig, scope, folder);
    add_each(join_path(folder, "rules"), ".rules", ForeignFormat::kCodexRules, scope);
  }

  void find_codex() {
    const std::string system = join_path(agent_.system_folder, "codex");
    const bool has_system = !is_absent(system);
    if (has_system) add(join_path(system, "config.toml"), ForeignFormat::kCodexConfig, Scope::kUser, system);
    const auto [home, scope] = user_folder("CODEX_HOME", ".codex");
    add_codex_folder(home, scope);

    std::vector<std::string> folders = {start_};
    while (folders.back() != places_.workspace && is_within(folders.back(), places_.workspace)) {
      folders.emplace_back(std::string(parent_of(folders.back())));
    }
    std::ranges::reverse(folders);
    for (const std::string& folder : folders) {
      const std::string settings = join_path(folder, ".codex");
      if (settings != home && !is_absent(settings)) add_codex_folder(settings, Scope::kProject);
    }
    if (!has_system) return;
    for (const char* name : {"managed_config.toml", "requirements.toml"}) {
      add(join_path(system, name), ForeignFormat::kCodexConfig, Scope::kManaged, system);
    }
    add_each(join_path(system, "rules"), ".rules", ForeignFormat::kCodexRules, Scope::kManaged);
  }

  bool is_absent(const std::string& path) const {
    const Result<FileType> type = files_.type_of(path);
    return !type && (type.error() == ENOENT || type.error() == ENOTDIR);
  }

  const FileView& files_;
  const Places& places_;
  const AgentChoice& agent_;
  std::string start_;
  std::vector<AgentFile> found_;
};

}  // namespace

std::vector<AgentFile> find_agent_files(const FileView& files, const Places& places, const AgentChoice& agent) {
  return AgentFileFinder(files, places, agent).find();
}

}  // namespace policyc
