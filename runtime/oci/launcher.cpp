#include "runtime/oci/launcher.h"

#include "base/error.h"

namespace policyc {

int launch_container(const Job&, Report&) { throw Error("the container engine is not built yet"); }
int launch_gvisor(const Job&, Report&) { throw Error("the gvisor engine is not built yet"); }

std::vector<HostCheck> check_container() { throw Error("the container engine is not built yet"); }
std::vector<HostCheck> check_gvisor() { throw Error("the gvisor engine is not built yet"); }

void run_oci_guest(const std::vector<std::string>&) { throw Error("this guest is not built yet"); }

}  // namespace policyc
