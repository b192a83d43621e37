#include "compiler/sources/protected_list.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/flat_document.h"

namespace policyc {
namespace {

constexpr std::string_view kProtectedFile = "protected.toml";

const Node& protected_member(const Node& table, std::string_view key) {
  const Node* member = table.find(key);
  if (member == nullptr) throw Error(cat("the built-in ", kProtectedFile, " has no ", key));
  return *member;
}

std::vector<std::string> protected_strings(const Node& table, std::string_view key) {
  const std::vector<Node>& items = protected_member(table, key).children;
  std::vector<std::string> strings;
  strings.reserve(items.size());
  for (const Node& item : items) strings.push_back(item.text);
  return strings;
}

Rule protected_rule(std::string_view phrase, const Node& at) {
  return {{}, std::string(phrase), {"built-in protected.toml", at.position.line}};
}

void add_project_names(ProtectedNames& names, const Node* list, std::string_view phrase) {
  if (list == nullptr) return;
  for (const Node& item : list->children) names.push_back({item.text, protected_rule(phrase, item)});
}

void add_user_names(ProtectedNames& names, const Node* list, std::string_view phrase, const Node& moved_by,
                    const Places& places) {
  if (list == nullptr) return;
  for (const Node& item : list->children) {
    const std::string_view path = item.text;
    const auto add_at = [&](const std::string& start, size_t replaced) {
      if (start.empty()) return;
      names.push_back({cat(join_path(places.workspace, start), path.substr(replaced)), protected_rule(phrase, item)});
    };
    if (path.starts_with('$')) {
      const size_t end = std::min(path.find('/'), path.size());
      add_at(variable(places.environment, path.substr(1, end - 1)), end);
    } else {
      add_at(path.starts_with('~') ? places.home : "/", 1);
    }
    for (const Node& move : moved_by.children) {
      if (is_within(path, move.key)) add_at(variable(places.environment, move.text), move.key.size());
    }
  }
}

}  // namespace

ProtectedList read_protected_list(const Places& places) {
  const Node data = built_in_document(kProtectedFile);
  const Node& moved_by = protected_member(data, "moved_by");
  ProtectedList list;
  for (const Node& group : protected_member(data, "group").children) {
    const Node& name = protected_member(group, "name");
    if (list.own_files->text.empty()) list.own_files = protected_rule(name.text, name);
    add_project_names(list.project, group.find("project"), name.text);
    add_user_names(list.user, group.find("user"), name.text, moved_by, places);
    const std::string named = cat("a program named in ", name.text);
    add_project_names(list.project_settings, group.find("project_settings"), named);
    add_user_names(list.user_settings, group.find("user_settings"), named, moved_by, places);
  }
  add_user_names(list.state, data.find("state"), list.own_files->text, moved_by, places);

  const Node& git = protected_member(data, "git");
  add_user_names(list.git_user_config, git.find("config"), "git's config", moved_by, places);
  add_project_names(list.git_config_files, git.find("config_files"), "git's config");
  add_project_names(list.git_redirects, git.find("redirects"), "what sends git to other config");
  const Node& hooks = protected_member(git, "hooks");
  list.git_hooks = {hooks.text, protected_rule("git's hooks", hooks)};

  list.worktrees = protected_member(data, "worktrees").text;
  list.generated = protected_strings(data, "generated");
  list.bulky = protected_strings(data, "bulky");
  const Node& programs = protected_member(data, "programs");
  list.programs = {protected_strings(programs, "keys"), protected_strings(programs, "project_variables"),
                   protected_strings(programs, "wrappers"), protected_strings(programs, "interpreters"),
                   protected_strings(programs, "script_suffixes")};
  return list;
}

bool is_listed(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace policyc
