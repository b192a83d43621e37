// A subcommand's answer, on standard output.
#pragma once

#include <unistd.h>

#include <string_view>

#include "base/files.h"

namespace policyc {

inline void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_to("write to standard output");
}

}  // namespace policyc
