// `policyc install`: adds policyc's hooks to an agent's settings, or takes them out.
#include "base/text.h"
#include "cli/agents.h"
#include "cli/output.h"
#include "hooks/install/changes.h"
#include "runtime/engines/host_probe.h"

namespace policyc {

int install_command(const InstallOptions& options) {
  const Harness& harness = find_harness(options.agent);
  if (inside_a_sandbox())
    throw Error("an agent's settings cannot be changed from inside the sandbox; a person must run this");
  const InstallContext context = install_context();
  const std::vector<FileChange> changes =
      pending_changes((options.remove ? harness.uninstall : harness.install)(context));
  for (const FileChange& change : changes) {
    print(describe_change(change));
    if (!options.dry_run) apply_change(change);
  }
  if (changes.empty()) {
    print(options.remove ? "Nothing to remove.\n" : "Already installed.\n");
  } else if (options.dry_run) {
    print("Nothing was changed, because of --dry-run.\n");
  } else {
    print(cat(options.remove ? "Removed" : "Installed", ". It takes effect when ", harness.name, " next starts.\n"));
  }
  if (options.remove || options.dry_run) return 0;
  for (const HookFinding& finding : harness.diagnose(context).findings) {
    tell(cat(finding.problem, "\n  to fix it: ", finding.fix));
  }
  return 0;
}

}  // namespace policyc
