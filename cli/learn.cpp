#include "cli/learn.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/confine.h"
#include "runtime/report/additions.h"
#include "runtime/sandbox/descriptors.h"

namespace policyc {

int learn_command(RunOptions options) {
  refuse_if_nested();
  // Standard output carries only the policy, and the command cannot add to it.
  reserve_standard_streams();
  const UniqueFd answer(must(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "keep standard output"));
  must(dup2(STDERR_FILENO, STDOUT_FILENO), "send the command's output to standard error");

  options.trace = true;
  run_confined(options, {}, [&](const Policy& policy, const std::vector<Denial>& denials, int wait_status) {
    if (!write_all(answer.get(), policy_additions(denials, policy, disk()))) fail_to("write to standard output");
    if (wait_status == 0) return 0;
    if (denials.empty()) {
      tell("the command failed, but nothing was denied");
      return wait_status;
    }
    tell("the command failed, and may need more once it gets further: save this, and learn again with --policy FILE");
    return 0;
  });
}

}  // namespace policyc
