#include "compiler/lint/lone_policy.h"

#include "base/paths.h"
#include "compiler/sources/defaults.h"

namespace policyc {

std::function<bool(const std::string&)> lies_beside(const FileView& files, const std::string& path) {
  return [folder = resolve_path(files, parent_of(path)).path](const std::string& other) {
    return is_within(other, folder);
  };
}

LonePolicy read_lone_policy(const FileView& files, const std::string& path, const Places& places, bool administrator,
                            bool is_shown) {
  administrator = administrator || clean_path(path) == kAdministratorFile;
  LonePolicy policy{read_policy_chain(
      files, path,
      {administrator ? Layer::kAdministrator : Layer::kCommandLine, places.home,
       lies_beside(files, is_shown ? resolve_path(files, path).path : path), administrator ? nullptr : &places})};
  const auto store = [&](const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
      if (entry.key->store != nullptr) entry.key->store(policy.settings, entry.rule);
    }
  };
  store(default_entries(places));
  store(policy.chain.entries);
  policy.settings.files = policy.chain.files;
  return policy;
}

std::string project_of_policy(const FileView& files, const std::string& path, const std::string& home) {
  const std::string clean = clean_path(path);
  std::string_view folder = parent_of(clean);
  if (name_of(folder) == ".claude" || name_of(folder) == ".codex") {
    folder = parent_of(folder);
  } else if (name_of(clean) != "policyc.toml" && name_of(clean) != "policyc.json") {
    return {};
  }
  std::string project = resolve_path(files, folder).path;
  return is_within(home, project) ? "" : project;
}

Places with_usual_folders(Places places) {
  if (places.state.empty()) places.state = join_path(places.home, ".local/state/policyc");
  if (places.config.empty()) places.config = join_path(places.home, ".config/policyc");
  if (places.private_folder.empty()) places.private_folder = "/tmp/policyc-user/workspace";
  if (places.executable.empty()) places.executable = "/usr/bin/policyc";
  return places;
}

}  // namespace policyc
