#include "cli/guest.h"

#include <unistd.h>

#include "base/error.h"
#include "runtime/oci/launcher.h"
#include "runtime/vm/launcher.h"

namespace policyc {

void guest_command(const std::vector<std::string>& words) {
  // A guest signals every process that it can see, and may mount or power off.
  if (words.size() >= 2 && getpid() == 1) {
    const std::vector<std::string> arguments(words.begin() + 2, words.end());
    if (words[1] == "oci") run_oci_guest(arguments);
    if (words[1] == "vm") run_vm_guest(arguments);
  }
  throw Error("only an engine starts `policyc guest`, as process 1; use policyc run --engine NAME");
}

}  // namespace policyc
