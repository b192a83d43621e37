#include "compiler/sources/passing_faults.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/text.h"

namespace policyc {

void refuse_passing_fault(int error, std::string_view path) {
  constexpr int kPassingFaults[] = {EMFILE, ENFILE, ENOMEM, EINTR, EIO};
  if (error == EWOULDBLOCK)
    throw Error(cat("cannot read ", printable(path), ": another program holds a lease on it; try again"));
  if (std::ranges::count(kPassingFaults, error) > 0) fail_to(cat("read ", path), error);
}

}  // namespace policyc
