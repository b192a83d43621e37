#include "hooks/harness/event_fields.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace policyc {

std::string text_field(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return {};
  if (!found->is_string()) throw Error(cat("the event's ", name, " is not a string"));
  std::string text = found->get<std::string>();
  if (text.find('\0') != std::string::npos) throw Error(cat("the event's ", name, " holds a NUL character"));
  return text;
}

std::string needed_field(const nlohmann::json& object, const char* name) {
  std::string text = text_field(object, name);
  if (text.empty()) throw Error(cat("the event has no ", name));
  return text;
}

const nlohmann::json& tool_input_of(const nlohmann::json& event) {
  const auto found = event.find("tool_input");
  if (found == event.end() || !found->is_object()) throw Error("the event has no tool_input");
  return *found;
}

std::string folder_of(const nlohmann::json& event) {
  std::string cwd = needed_field(event, "cwd");
  if (!cwd.starts_with('/')) throw Error("the event's cwd is not an absolute path");
  return cwd;
}

}  // namespace policyc
