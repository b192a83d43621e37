// A choice of agent, then the event that its hook gets.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "hooks/harness/harness.h"
#include "state/log.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

/// The sample policy, and one session in the scratch folder.
class SampleContext final : public HookContext {
 public:
  const Environment& environment() const override { return environment_; }
  std::string own_folder() const override { return sample_places().workspace; }
  const PolicyView& policy() override { return sample_view(); }
  std::vector<std::string> notices() override { return {}; }

  const Session& open_session(std::string_view /*agents_own_id*/, const std::string& folder) override {
    if (!session_) session_ = Session::create(home_, Session::id_for("agent", "id", folder), {{"folder", folder}});
    is_in_use_ = true;
    return *session_;
  }

  void log(std::string_view kind, std::string_view target, const Verdict& verdict) override {
    const LogEntry entry{.kind = cat(kind), .target = cat(target), .rule = verdict.rule, .source = verdict.source};
    require(nlohmann::json::accept(as_json_line(entry)), "a line of the log is JSON");
  }

  /// So that one input does not bear on the next.
  void forget_values() {
    if (!std::exchange(is_in_use_, false)) return;
    const std::string folder = cat(agent_state_folder(home_), "/sessions/", session_->id());
    std::error_code ended;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ended)) {
      if (entry.path().filename() != "record") std::filesystem::remove(entry);
    }
    if (ended) session_.reset();
  }

 private:
  std::string home_ = scratch_path("home");
  Environment environment_ = {{"CLAUDE_ENV_FILE", scratch_path("env")}};
  std::optional<Session> session_;
  bool is_in_use_ = false;
};

void check_hook_answer(const std::string& answer) {
  require(answer.find('\n') == answer.size() - 1, "an answer is one line");
  const nlohmann::json json = nlohmann::json::parse(answer, nullptr, false);
  require(json.is_object(), "an answer is a JSON object");
  const nlohmann::json output = json.value("hookSpecificOutput", nlohmann::json::object());
  for (const char* key : {"permissionDecisionReason", "additionalContext", "reason", "systemMessage"}) {
    require_printable(output.value(key, ""));
    require_printable(json.value(key, ""));
  }
}

}  // namespace

void fuzz_hook(std::string_view input) {
  static SampleContext context;
  const ReplacedDisk replaced(sample_files());
  const Harness& harness = *harnesses()[take_choice(input, harnesses().size())];
  const std::string answer = answer_event(harness, input, context);
  context.forget_values();
  if (!answer.empty()) check_hook_answer(answer);
  if (answer.find("\"deny\"") == std::string::npos)
    require(nlohmann::json::accept(input), "what is not JSON is denied");
}

}  // namespace policyc::fuzz
