#include <exception>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/options.h"

int main(int argc, char** argv) {
  using namespace policyc;
  try {
    return run_command_line({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const Error& error) {
    tell(error.what());
  } catch (const std::exception& error) {
    tell(cat("internal error: ", printable(error.what())));
  }
  return kOwnFailure;
}
