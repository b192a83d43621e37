#include "runtime/vm/launcher.h"

#include "base/error.h"

namespace policyc {

int launch_microvm(const Job&, Report&) { throw Error("the microvm engine is not built yet"); }
int launch_firecracker(const Job&, Report&) { throw Error("the firecracker engine is not built yet"); }

std::vector<HostCheck> check_microvm() { throw Error("the microvm engine is not built yet"); }
std::vector<HostCheck> check_firecracker() { throw Error("the firecracker engine is not built yet"); }

void run_vm_guest(const std::vector<std::string>&) { throw Error("this guest is not built yet"); }

}  // namespace policyc
