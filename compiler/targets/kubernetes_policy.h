// Flattens merged layers into one policy file for another machine. Its grants are never wider than theirs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/places.h"
#include "compiler/sources/keys.h"

namespace policyc {

/// The rules of `settings` without the defaults, which the pod's policyc has itself, and without the limits that only
/// the cluster can hold. Adds a line to `differences` for each rule that is left out. Throws if that would loosen.
Rules flatten_for_pod(const Settings& settings, const Places& places, const std::vector<Entry>& written,
                      std::vector<std::string>& differences);

/// TOML, with one line for each key or entry.
std::string pod_policy_text(const Rules& rules);

/// A string that TOML and YAML read alike, and that stays on one line in both. Throws unless `text` is UTF-8.
std::string manifest_string(std::string_view text);
std::string manifest_list(const std::vector<std::string>& texts);
/// Escapes the printable characters that YAML takes for line breaks, or does not accept even in a comment.
std::string escape_for_yaml(std::string text);

/// The rule with its file and line, without a variable's value. A file is given by its name alone.
std::string cite_for_pod(const Rule& rule);

}  // namespace policyc
