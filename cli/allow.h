// `policyc allow`: approves a host for a workspace, withdraws an approval, or lists them.
#pragma once

#include "cli/options.h"
#include "hooks/approval.h"

namespace policyc {

struct AllowOptions {
  PolicyOptions policy;
  ApprovalRequest request;  ///< Its host is as it was typed.
  bool list = false;
  bool json = false;
};
int allow_command(const AllowOptions& options);

}  // namespace policyc
