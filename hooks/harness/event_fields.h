// Reads the members of a hook's event. Each throws on a wrong type, and on a NUL, which would cut a text short later.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace policyc {

/// Empty if it is absent.
std::string text_field(const nlohmann::json& object, const char* name);
std::string needed_field(const nlohmann::json& object, const char* name);

const nlohmann::json& tool_input_of(const nlohmann::json& event);
/// The event's `cwd`, which is absolute.
std::string folder_of(const nlohmann::json& event);

}  // namespace policyc
