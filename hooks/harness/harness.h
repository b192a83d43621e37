// One adapter for each agent. It speaks that agent's hook contract and knows its settings; the rest is shared.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hooks/judge.h"
#include "state/session.h"

namespace policyc {

/// What an adapter can ask for while it answers one event. Each part is loaded on first use, and may throw.
class HookContext {
 public:
  virtual ~HookContext() = default;

  /// Of the hook's own process.
  virtual const Environment& environment() const = 0;
  virtual std::string own_folder() const = 0;

  /// Finds the session, or records it with the workspace that `folder`, where the agent started, belongs to.
  /// The others need it to have been called.
  virtual const Session& open_session(std::string_view agents_own_id, const std::string& folder) = 0;
  virtual const PolicyView& policy() = 0;
  /// What the person should be told of the policy, such as grants that wait for `policyc trust`.
  virtual std::vector<std::string> notices() = 0;
  /// `kind` is as in `LogEntry`.
  virtual void log(std::string_view kind, std::string_view target, const Verdict& verdict) = 0;
};

/// What `exec` is to do with the command that it was given.
struct Execution {
  std::vector<std::string> argv;
  bool outside = false;  ///< A person has approved running it with no sandbox.
  std::string shown;     ///< With `outside`, the command that they approved, for the log.
};

struct FileChange {
  std::string path;
  std::optional<std::string> content;  ///< Nothing to remove the file.
};

struct InstallContext {
  std::string home;
  std::string executable;
  std::string folder;  ///< The current one.
  Environment environment;
};

struct HookFinding {
  std::string problem;
  std::string fix;
};

struct HookStatus {
  bool installed = false;
  std::vector<HookFinding> findings;  ///< Why the hook would not take effect.
};

struct Harness {
  std::string_view name;
  /// Answers one event, with the text for standard output. What it throws becomes a refusal.
  std::string (*answer)(const nlohmann::json& event, HookContext& context);
  /// The well-formed answer that blocks an event. `event_name` is empty if the input could not be read.
  std::string (*refusal)(std::string_view event_name, const std::string& reason);

  /// Throws to refuse.
  Execution (*prepare_exec)(const Session& session, std::vector<std::string> argv, const Environment& environment);
  /// Follows the denials of a command, and tells the model how to retry it outside the sandbox.
  std::string (*retry_advice)(const Places& places);
  /// Follows the refusal of an `ask` or `escalate` that no person was asked about.
  std::string_view prompt_advice = "See policyc doctor";

  /// The files as they should be. Those that are so already are left alone, so both can be run twice.
  std::vector<FileChange> (*install)(const InstallContext& context);
  std::vector<FileChange> (*uninstall)(const InstallContext& context);
  HookStatus (*diagnose)(const InstallContext& context);
};

std::span<const Harness* const> harnesses();
/// Throws, naming the known agents, if there is none.
const Harness& find_harness(std::string_view name);

inline constexpr size_t kMaxEventBytes = size_t{16} << 20;
inline constexpr size_t kMaxEventDepth = 64;

/// Gives a well-formed answer to any input, whatever fails on the way.
std::string answer_event(const Harness& harness, std::string_view input, HookContext& context);

}  // namespace policyc
