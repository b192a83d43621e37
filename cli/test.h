// `policyc test`: puts a policy's `[[test]]` expectations to that policy.
#pragma once

#include <string>

#include "cli/options.h"

namespace policyc {

struct TestOptions {
  PolicyOptions policy;
  std::string file;  ///< Empty for the workspace's.
  bool json = false;
};
int test_command(const TestOptions& options);

}  // namespace policyc
