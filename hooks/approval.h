// `policyc allow HOST` as a model sends it. The hook puts it to a person in one fixed spelling, and the wrapper then
// carries it out for the session's workspace with no shell, so that prompt can approve nothing else.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

struct ApprovalRequest {
  std::string host;  ///< In its normal form.
  std::string save;  ///< "user", "project" or empty.
  bool revoke = false;

  std::string command() const;
};

/// The normal form of a host that can be approved. Throws if `text` is not one.
std::string approvable_host(std::string_view text);

/// Whether `outer` matches every host that `inner` does, ports aside.
bool covers_hosts(const HostRule& outer, const HostRule& inner);

/// Which deny rule would make an approval of `host` useless, as a sentence; nothing if none would.
std::optional<std::string> why_approval_is_void(const NetworkSettings& network, const std::string& host);

/// Nothing unless `script` is one such command, of literal words. `--workspace` is passed over. Throws on a bad host.
std::optional<ApprovalRequest> read_approval(std::string_view script, std::string_view executable);

/// Asks or denies.
Judgement judge_approval(const PolicyView& policy, const ApprovalRequest& request);

}  // namespace policyc
