// Turns the command line into one subcommand's options, and calls that subcommand.
#pragma once

#include <string>
#include <vector>

namespace policyc {

/// `words` follow the program's name. Returns the exit status. Throws on a usage error.
int run_command_line(std::vector<std::string> words);

}  // namespace policyc
