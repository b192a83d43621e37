#include "compiler/sources/defaults.h"

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"
#include "compiler/sources/flat_document.h"
#include "compiler/sources/policy_file.h"

namespace policyc {
namespace {

struct MovableStore {
  std::string_view variable;
  std::string_view usual;
  std::string_view within = {};  ///< Where the store lies in the folder that the variable names.
};

constexpr MovableStore kMovableStores[] = {
    {"XDG_CONFIG_HOME", "~/.config"},
    {"XDG_DATA_HOME", "~/.local/share"},
    {"CLAUDE_CONFIG_DIR", "~/.claude"},
    {"CODEX_HOME", "~/.codex"},
    {"GNUPGHOME", "~/.gnupg"},
    {"PASSWORD_STORE_DIR", "~/.password-store"},
    {"DOCKER_CONFIG", "~/.docker"},
    {"GH_CONFIG_DIR", "~/.config/gh"},
    {"CLOUDSDK_CONFIG", "~/.config/gcloud"},
    {"AZURE_CONFIG_DIR", "~/.azure"},
    {"CARGO_HOME", "~/.cargo"},
    {"NETRC", "~/.netrc"},
    {"GEMINI_CLI_HOME", "~/.gemini", "/.gemini"},
};

}  // namespace

std::vector<Entry> default_entries(const Places& places) {
  PolicyFile file = read_policy_document(built_in_document("defaults.toml"), std::string(kBuiltIn), Layer::kDefaults);
  if (!file.problems.empty()) throw DocumentError(file.problems.front());
  std::vector<Entry>& entries = file.entries;
  // Users do not have the file, so its line numbers would tell them nothing.
  for (Entry& entry : entries) entry.rule.origin.line = 0;

  const size_t usual_count = entries.size();
  for (const auto& [name, usual, within] : kMovableStores) {
    const std::string value = variable(places.environment, name);
    if (!value.starts_with('/') || is_within(clean_path(value), "/dev")) continue;
    const std::string moved = clean_path(cat(value, within));
    if (moved == join_path(places.home, usual.substr(2))) continue;
    for (size_t i = 0; i < usual_count; ++i) {
      if (!is_within(entries[i].rule.text, usual)) continue;
      const std::string rest = entries[i].rule.text.substr(usual.size());
      if (rest.empty() && is_within(places.home, moved)) continue;  // That would hide the whole home folder.
      Entry copy = entries[i];
      copy.rule.text = escape_wildcards(moved) + rest;
      entries.push_back(std::move(copy));
    }
  }
  return std::move(entries);
}

}  // namespace policyc
