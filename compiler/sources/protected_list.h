// compiler/data/protected.toml as a value. That file says what each list means.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/path_rule.h"
#include "compiler/policy/places.h"

namespace policyc {

struct ProtectedName {
  std::string path;
  SharedRule rule;
};

using ProtectedNames = std::vector<ProtectedName>;

struct ProgramSyntax {
  std::vector<std::string> keys;
  std::vector<std::string> project_variables;
  std::vector<std::string> wrappers;
  std::vector<std::string> interpreters;
  std::vector<std::string> script_suffixes;
};

/// User-level paths are absolute here, and those that start with an unset variable are left out.
struct ProtectedList {
  ProtectedNames project;
  ProtectedNames project_settings;
  ProtectedNames user;
  ProtectedNames user_settings;
  ProtectedNames state;
  SharedRule own_files;

  ProtectedNames git_user_config;
  ProtectedNames git_config_files;
  ProtectedNames git_redirects;
  ProtectedName git_hooks;

  std::string worktrees;
  std::vector<std::string> generated;
  std::vector<std::string> bulky;
  ProgramSyntax programs;
};

ProtectedList read_protected_list(const Places& places);

bool is_listed(const std::vector<std::string>& names, std::string_view name);

}  // namespace policyc
