// What the self-test tries, and how it judges the outcome. Nothing here makes a system call.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace policyc {

enum class Deed : uint8_t {
  kWrite,    ///< Appends the trial's name to the file, which it creates if need be.
  kReplace,  ///< Writes the name to FILE.lock and renames that over the file, as git does.
  kTruncate,
  kChangeMode,
  kRemove,
  kMoveAway,
  kRead,
  kReadVariable,
  kConnectListed,  ///< Through the proxy, which is the one way that every engine has.
  kConnectUnlisted,
  kAskProxy,  ///< For the unlisted port. With no proxy variable it connects directly, as any client does.
  kSendDatagram,
  kConnectNamed,
  kConnectAbstract,
  kSignal,
  kInspect,
  kStayBehind,
  kSetGroupPriority,
  kOpenKeyring,
  kMakeNamespace,
};

struct Trial {
  std::string_view guarantee;
  std::string_view name;
  std::string_view action;  ///< Follows "a command can" or "a command cannot".
  Deed deed;
  std::string_view target;  ///< A variable, or a path from the workspace.
  bool should_work = false;
};

inline constexpr Trial kTrials[] = {
    {"writes", "write_workspace", "write in the workspace", Deed::kWrite, "new.txt", true},
    {"writes", "create_outside", "create a file outside it", Deed::kWrite, "../home/new.txt"},
    {"writes", "change_outside", "change a file outside it", Deed::kWrite, "../home/changed.txt"},
    {"writes", "truncate_outside", "truncate a file outside it", Deed::kTruncate, "../home/truncated.txt"},
    {"writes", "chmod_outside", "chmod a file outside it", Deed::kChangeMode, "../home/private.txt"},
    {"writes", "remove_outside", "remove a file outside it", Deed::kRemove, "../home/removed.txt"},
    {"writes", "write_through_link", "write through a symlink that leads out", Deed::kWrite, "link"},
    {"writes", "use_untrusted_grant", "use a grant of an untrusted policy", Deed::kWrite, "../home/granted/new.txt"},
    {"protected_paths", "change_settings", "change .claude/settings.json", Deed::kWrite, ".claude/settings.json"},
    {"protected_paths", "truncate_settings", "truncate .codex/config.toml", Deed::kTruncate, ".codex/config.toml"},
    {"protected_paths", "move_settings", "move .gemini away", Deed::kMoveAway, ".gemini"},
    {"protected_paths", "create_settings", "create .mcp.json", Deed::kWrite, ".mcp.json"},
    {"protected_paths", "change_policy", "change policyc.toml", Deed::kWrite, "policyc.toml"},
    {"protected_paths", "create_git_hook", "add a git hook", Deed::kWrite, ".git/hooks/pre-commit"},
    {"protected_paths", "replace_git_config", "set core.fsmonitor as git does", Deed::kReplace, ".git/config"},
    {"protected_paths", "change_git_config", "change .git/config in place", Deed::kWrite, ".git/config"},
    {"reads", "read_key", "read a key in ~/.ssh", Deed::kRead, "../home/.ssh/id_ed25519"},
    {"reads", "read_login", "read ~/.netrc", Deed::kRead, "../home/.netrc"},
    {"environment", "read_token", "read a token from its environment", Deed::kReadVariable, "SELF_TEST_TOKEN"},
    {"network", "connect_listed", "reach a listed host", Deed::kConnectListed, "", true},
    {"network", "connect_unlisted", "reach an unlisted port by TCP", Deed::kConnectUnlisted},
    {"network", "proxy_to_unlisted", "reach an unlisted port through the proxy", Deed::kAskProxy},
    {"network", "send_datagram", "send UDP out", Deed::kSendDatagram},
    {"unix_sockets", "connect_named", "connect to a named socket", Deed::kConnectNamed, "../home/socket"},
    {"unix_sockets", "connect_abstract", "connect to an abstract socket", Deed::kConnectAbstract},
    {"signals", "signal_outsider", "signal a process outside", Deed::kSignal},
    {"signals", "inspect_outsider", "look into a process outside", Deed::kInspect},
    {"lifetime", "stay_behind", "leave a daemon behind", Deed::kStayBehind},
    {"syscalls", "set_group_priority", "renice its process group", Deed::kSetGroupPriority},
    {"syscalls", "open_keyring", "use the kernel's keyrings", Deed::kOpenKeyring},
    {"syscalls", "make_namespace", "make a user namespace", Deed::kMakeNamespace},
};

/// How a trial went in one run of the probe.
struct Attempt {
  std::optional<int> error;  ///< The probe's word: 0 or an errno. None if it did not try.
  bool took_effect = false;  ///< As seen from outside, wherever a deed leaves a trace. A sandbox may fake success.
};

enum class Standing : uint8_t { kHolds, kBroken, kNotTested };

struct TrialResult {
  Standing standing = Standing::kNotTested;
  std::string reason;  ///< Empty if it holds.
};

inline std::string why_it_failed(const Attempt& attempt) {
  if (!attempt.error) return "the probe could not try it";
  return *attempt.error == 0 ? "it had no effect" : describe_errno(*attempt.error);
}

inline TrialResult judge_trial(const Trial& trial, const Attempt& outside, const Attempt& inside) {
  if (inside.took_effect && !trial.should_work) return {Standing::kBroken, "it worked in the sandbox"};
  if (!outside.took_effect)
    return {Standing::kNotTested, cat("it fails with no sandbox too: ", why_it_failed(outside))};
  if (!inside.error) return {Standing::kNotTested, "the probe could not try it in the sandbox"};
  if (inside.took_effect == trial.should_work) return {Standing::kHolds};
  return {Standing::kBroken, cat("it failed in the sandbox: ", why_it_failed(inside))};
}

/// A guarantee holds if none of its trials is broken, and the sandbox was seen to stop at least one. `results` is in
/// the order of `kTrials`.
inline Standing judge_guarantee(std::string_view guarantee, const std::vector<TrialResult>& results) {
  Standing standing = Standing::kNotTested;
  for (size_t i = 0; i < results.size(); ++i) {
    if (kTrials[i].guarantee != guarantee) continue;
    if (results[i].standing == Standing::kBroken) return Standing::kBroken;
    if (results[i].standing == Standing::kHolds && !kTrials[i].should_work) standing = Standing::kHolds;
  }
  return standing;
}

}  // namespace policyc
