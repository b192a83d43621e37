#include "hooks/harness/harness.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "hooks/harness/claude.h"
#include "hooks/harness/codex.h"
#include "hooks/harness/gemini.h"

namespace policyc {
namespace {

/// Copying or printing a JSON value recurses, so depth is checked before there is one.
bool nests_too_deeply(std::string_view input) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < input.size(); ++at) {
    const char c = input[at];
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if ((c == '[' || c == '{') && ++depth > kMaxEventDepth) {
      return true;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
  return false;
}

nlohmann::json parse_event(std::string_view input) {
  if (input.size() > kMaxEventBytes) throw Error(cat("the event is larger than ", kMaxEventBytes >> 20, " MiB"));
  if (nests_too_deeply(input)) throw Error(cat("the event nests more than ", kMaxEventDepth, " deep"));
  nlohmann::json event = nlohmann::json::parse(input, nullptr, false);
  if (!event.is_object()) throw Error(input.empty() ? "the event is empty" : "the event is not a whole JSON object");
  return event;
}

}  // namespace

std::span<const Harness* const> harnesses() {
  static const std::vector<const Harness*> all = {&claude_harness(), &kCodexHarness, &kGeminiHarness};
  return all;
}

const Harness& find_harness(std::string_view name) {
  std::vector<std::string> names;
  for (const Harness* harness : harnesses()) {
    if (harness->name == name) return *harness;
    names.emplace_back(harness->name);
  }
  throw Error(cat("unknown agent ", in_quotes(name), "; choose from ", join(names, ", ")));
}

std::string answer_event(const Harness& harness, std::string_view input, HookContext& context) {
  std::string event_name;
  try {
    const nlohmann::json event = parse_event(input);
    event_name = event.value("hook_event_name", "");
    return harness.answer(event, context);
  } catch (const Error& error) {
    return harness.refusal(event_name, cat("policyc: ", error.what()));
  } catch (const std::exception& error) {
    return harness.refusal(event_name, cat("policyc: cannot judge this event: ", printable(error.what())));
  }
}

}  // namespace policyc
