// Tab completion scripts, written from the description of the command line.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/manual.h"

namespace policyc {

/// `shell` is bash, zsh or fish.
std::string completion_script(std::string_view shell, std::span<const CommandHelp> commands);

}  // namespace policyc
