// `policyc init`: writes a starter policy that fits the project.
#pragma once

#include "cli/options.h"

namespace policyc {

struct InitOptions {
  PolicyOptions policy;
  bool dry_run = false;
};
int init_command(const InitOptions& options);

}  // namespace policyc
