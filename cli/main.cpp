// Runs the command line, and turns any exception into a message and an exit status.
#include <csignal>
#include <exception>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/options.h"
#include "runtime/engines/host_probe.h"

int main(int argc, char** argv) {
  using namespace policyc;
  // A write past `ulimit -f` then fails, where it would have killed a hook. A handler is not passed on to a command.
  struct sigaction carry_on {};
  struct sigaction inherited {};
  carry_on.sa_handler = [](int) {};
  if (sigaction(SIGXFSZ, &carry_on, &inherited) == 0 && inherited.sa_handler == SIG_IGN) signal(SIGXFSZ, SIG_IGN);
  try {
    return run_command_line({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const Error& error) {
    tell(error.what());
    if (std::string_view(error.what()).find(describe_errno(EACCES)) != std::string_view::npos && inside_a_sandbox())
      tell("this is a policyc sandbox, which may be what refused; try a terminal of your own");
  } catch (const std::system_error& error) {
    tell(error.code() == std::errc::resource_unavailable_try_again
             ? "cannot start a thread; end some processes, or raise their limit with ulimit -u"
             : cat("internal error: ", printable(error.what())));
  } catch (const std::exception& error) {
    tell(cat("internal error: ", printable(error.what())));
  }
  return kOwnFailure;
}
