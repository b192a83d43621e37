#include "base/error.h"

#include <system_error>

#include "base/text.h"

namespace policyc {

std::string describe_errno(int code) { return std::generic_category().message(code); }

void fail_to(std::string_view action, int code) {
  throw Error(cat("cannot ", printable(action), ": ", describe_errno(code)));
}

}  // namespace policyc
