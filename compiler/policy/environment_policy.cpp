#include "compiler/policy/environment_policy.h"

#include <algorithm>

#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

bool holds_url_password(std::string_view value) {
  for (size_t at = 0; (at = value.find("://", at)) != std::string_view::npos;) {
    at += 3;
    const std::string_view authority = value.substr(at, value.find_first_of("/ \t\n", at) - at);
    const size_t user_end = authority.rfind('@');
    const size_t colon = authority.find(':');
    if (user_end != std::string_view::npos && colon < user_end && colon + 1 < user_end) return true;
  }
  return false;
}

/// A pattern of the defaults is a word with an optional star at each end. There are dozens to try on every variable at
/// start-up, so the general matcher runs only once the word is known to be there.
bool default_name_matches(std::string_view pattern, std::string_view name) {
  const std::string_view rest = pattern.substr(pattern.starts_with('*') ? 1 : 0);
  return name.find(rest.substr(0, rest.find('*'))) != std::string_view::npos && name_matches(pattern, name);
}

bool passes_variable(const EnvironmentSettings& settings, const std::string& name, std::string_view value) {
  std::string capitals = name;
  for (char& letter : capitals) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  bool looks_secret = false;
  for (const Rule& rule : settings.deny) {
    if (rule.origin.layer == Layer::kDefaults) {
      looks_secret = looks_secret || default_name_matches(rule.text, capitals);
    } else if (name_matches(rule.text, name)) {
      return false;
    }
  }
  const bool has_password = holds_url_password(value);
  if (!looks_secret && !has_password) return true;
  return std::ranges::any_of(settings.allow, [&](const Rule& rule) {
    return name_matches(rule.text, name) && !(has_password && rule.origin.layer == Layer::kDefaults);
  });
}

}  // namespace

Environment filter_environment(const EnvironmentSettings& settings, const Environment& environment) {
  Environment result;
  bool git_config_has_gap = false;
  for (const auto& [name, value] : environment) {
    if (passes_variable(settings, name, value)) {
      result.emplace_hint(result.end(), name, value);
    } else if (name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_")) {
      git_config_has_gap = true;
    }
  }
  if (git_config_has_gap) result.erase("GIT_CONFIG_COUNT");  // Git refuses to start if a counted pair is missing.

  for (const Rule& rule : settings.set) {
    const size_t equals = rule.text.find('=');
    const std::string name = rule.text.substr(0, equals);
    const auto forbids = [&](const Rule& deny) {
      return deny.origin.layer == Layer::kAdministrator && name_matches(deny.text, name);
    };
    if (rule.origin.layer == Layer::kAdministrator || std::ranges::none_of(settings.deny, forbids)) {
      result[name] = rule.text.substr(equals + 1);
    }
  }
  return result;
}

std::optional<std::string> variable_pattern_problem(std::string_view text) {
  if (text.empty()) return "a variable's name cannot be empty";
  if (text.size() > 256) return "a variable's name can have at most 256 bytes";
  if (text.starts_with('$')) return "write the name without \"$\"";
  if (text.find('=') != std::string_view::npos) return "write only the name; environment.set gives a variable a value";
  if (std::ranges::any_of(text, [](unsigned char letter) { return letter <= ' ' || letter == ','; })) {
    return "a variable's name cannot hold spaces, commas or control characters; write one entry for each name";
  }
  return std::nullopt;
}

std::optional<std::string> assignment_problem(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('='));
  if (name.find_first_of("*?[") != std::string_view::npos) return "a name to set cannot hold wildcards";
  if (text.find('\0') != std::string_view::npos) return "a variable cannot hold a NUL character";
  return variable_pattern_problem(name);
}

}  // namespace policyc
