#include "hooks/harness/gemini_files.h"

#include <algorithm>
#include <cerrno>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "hooks/install/node_paths.h"

namespace policyc {
namespace {

constexpr std::string_view kGeminiSystemFolder = "/etc/gemini-cli";

void add_gemini_document(std::vector<GeminiDocument>& found, const std::string& path, GeminiTier tier) {
  if (std::ranges::count(found, path, &GeminiDocument::path) != 0) return;
  const Result<std::string> text = disk().read(path, kMaxDocumentBytes);
  if (!text && text.error() != ENOENT && text.error() != ENOTDIR) fail_to(cat("read ", path), text.error());
  if (!text || trim(*text).empty()) return;
  found.push_back({path, path.ends_with(".toml") ? parse_toml(*text, path) : parse_json(*text, path), tier});
}

std::vector<std::string> gemini_paths_in(const std::string& folder) {
  std::vector<std::string> paths;
  if (const Result<std::vector<FolderEntry>> entries = disk().list(folder)) {
    for (const FolderEntry& entry : *entries) paths.push_back(join_path(folder, entry.name));
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::string gemini_user_folder(const std::string& home, const Environment& environment) {
  const std::string moved = variable(environment, "GEMINI_CLI_HOME");
  return clean_path(join_path(moved.starts_with('/') ? moved : home, ".gemini"));
}

GeminiFiles::GeminiFiles(const std::string& home, const std::string& folder, const Environment& environment)
    : folder_(folder), home_(home), user_folder_(gemini_user_folder(home, environment)) {
  const auto add_system = [&](std::string_view moved_by, std::string_view name) {
    const std::string moved = variable(environment, moved_by);
    add_gemini_document(settings_, moved.starts_with('/') ? moved : join_path(kGeminiSystemFolder, name),
                        GeminiTier::kAdmin);
  };
  add_system("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "system-defaults.json");
  add_gemini_document(settings_, join_path(user_folder_, "settings.json"), GeminiTier::kUser);
  add_gemini_document(settings_, join_path(folder, ".gemini/settings.json"), GeminiTier::kWorkspace);
  add_system("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "settings.json");
}

GeminiSetting GeminiFiles::effective(std::initializer_list<std::string_view> path) const {
  GeminiSetting setting;
  for (const GeminiDocument& file : settings_) {
    if (const Node* value = member_at(&file.root, path))
      setting = {value, cat(printable(file.path), ':', value->position.line)};
  }
  return setting;
}

std::vector<GeminiDocument> GeminiFiles::read_policies() const {
  const std::string ours = join_path(user_folder_, kGeminiPolicyFile);
  std::vector<GeminiDocument> found;
  const auto add = [&](const std::string& place, GeminiTier tier) {
    for (const std::string& path : place.ends_with(".toml") ? std::vector{place} : gemini_paths_in(place)) {
      if (path.ends_with(".toml") && path != ours) add_gemini_document(found, path, tier);
    }
  };
  add(join_path(kGeminiSystemFolder, "policies"), GeminiTier::kAdmin);
  add(join_path(user_folder_, "policies"), GeminiTier::kUser);
  for (const GeminiDocument& file : settings_) {
    for (const auto& [key, tier] :
         {std::pair("adminPolicyPaths", GeminiTier::kAdmin), std::pair("policyPaths", GeminiTier::kUser)}) {
      for (const Node& place : items_at(file.root, {key})) {
        add(place.text.starts_with("~/") ? home_ + place.text.substr(1) : join_path(folder_, place.text),
            file.tier == GeminiTier::kWorkspace ? file.tier : tier);
      }
    }
  }
  for (const std::string& extension : gemini_paths_in(join_path(user_folder_, "extensions"))) {
    add(join_path(extension, "policies"), GeminiTier::kExtension);
  }
  return found;
}

}  // namespace policyc
