#include "cli/agents.h"

#include <unistd.h>

#include "base/descriptor_room.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/sources/defaults.h"

namespace policyc {
namespace {

constexpr std::string_view kVariableField = "env.";
constexpr std::pair<const char*, std::string Places::*> kPlaceFields[] = {
    {"workspace", &Places::workspace}, {"home", &Places::home},     {"private", &Places::private_folder},
    {"state", &Places::state},         {"config", &Places::config}, {"cache", &Places::cache_folder},
};

/// The variables that can move a settings file or a program. A secret can start with a slash too, so a value has to
/// name something that exists, or else look like a path in every way.
Environment path_variables(const Places& places) {
  EnvironmentSettings defaults;
  for (Entry& entry : default_entries(places)) {
    if (entry.rule.key == "environment.deny") defaults.deny.push_back(std::move(entry.rule));
  }
  const Environment harmless = filter_environment(defaults, places.environment);
  const auto exists = [](const std::string& path) { return access(path.c_str(), F_OK) == 0; };
  Environment paths;
  for (const auto& [name, value] : places.environment) {
    if (!value.starts_with('/') || name.ends_with("PATH")) continue;
    const bool has_options = value.find(" -") != std::string::npos;
    if (exists(value) || (harmless.contains(name) && !has_options && exists(value.substr(0, value.find('/', 1))))) {
      paths[name] = value;
    }
  }
  return paths;
}

}  // namespace

Environment session_fields(std::string_view agent, const std::string& folder) {
  if (chdir(folder.c_str()) < 0) fail_to(cat("enter ", folder));
  const Places places = find_places("");
  Environment fields = {{"agent", std::string(agent)}, {"folder", current_folder()}};
  for (const auto& [name, place] : kPlaceFields) fields[name] = places.*place;
  for (const auto& [name, value] : path_variables(places)) fields[cat(kVariableField, name)] = value;
  return fields;
}

PolicyOptions session_policy(const Session& session) {
  require_descriptor_room();
  Places places{.executable = own_executable()};
  for (const auto& [name, place] : kPlaceFields) {
    places.*place = session.field(name);
    if (!(places.*place).starts_with('/')) throw Error(cat("the session's record has no ", name));
  }
  for (const auto& [name, value] : session.fields()) {
    if (name.starts_with(kVariableField)) places.environment[name.substr(kVariableField.size())] = value;
  }
  PolicyOptions options;
  options.agent = session.field("agent");
  options.agent_folder = session.field("folder");
  options.places = std::move(places);
  return options;
}

InstallContext install_context() { return {find_home(), own_executable(), current_folder(), current_environment()}; }

}  // namespace policyc
