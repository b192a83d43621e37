// `policyc compile`: prints what the policy compiles to, for one target.
#include "base/files.h"
#include "base/text.h"
#include "cli/compile_export.h"
#include "cli/load_policy.h"
#include "compiler/targets/oci_export.h"
#include "compiler/targets/plan.h"
#include "compiler/targets/proxy_table.h"
#include "runtime/engines/host_probe.h"

namespace policyc {
namespace {

HostFacts host_to_compile_for(const std::string& architecture) {
  HostFacts host = host_facts();
  if (architecture == "x86-64" || architecture == "x86_64") {
    host.architecture = Architecture::kX64;
  } else if (architecture == "arm64" || architecture == "aarch64") {
    host.architecture = Architecture::kArm64;
  } else if (!architecture.empty()) {
    throw Error(cat("unknown architecture ", in_quotes(architecture), "; write x86-64 or arm64"));
  }
  return host;
}

std::string oci_artefact(const Policy& policy, const HostFacts& host) {
  const OciConfig config = export_oci(policy, host.architecture, geteuid(), getegid(), disk());
  for (const std::string& gap : config.left_out) tell(cat("left out: ", gap));
  return oci_config_json(config);
}

std::string compiled_artefact(const CompileOptions& options, const Policy& policy) {
  if (options.target == "proxy") return proxy_table_json(policy.network);
  if (options.target == "oci") return oci_artefact(policy, host_to_compile_for(options.architecture));
  const Plan plan = lower(policy, host_to_compile_for(options.architecture), disk());
  if (options.target == "plan") return plan_json(policy, plan);
  if (options.target == "landlock") return landlock_json(plan.landlock);
  if (options.target != "seccomp") {
    throw Error(cat("unknown target ", in_quotes(options.target),
                    "; write plan, landlock, seccomp, proxy, oci, kubernetes, claude, codex, codex-rules or srt"));
  }
  if (options.output_file.empty() && isatty(STDOUT_FILENO) != 0) {
    throw Error("the seccomp target is raw BPF; send it to a file with -o");
  }
  const std::vector<sock_filter>& program = plan.seccomp.program();
  return {reinterpret_cast<const char*>(program.data()), program.size() * sizeof(sock_filter)};
}

}  // namespace

int compile_command(const CompileOptions& options) {
  if (const std::optional<ExportTarget> target = find_export_target(options.target)) {
    compile_export(*target, options);
    return 0;
  }
  const std::string artefact = compiled_artefact(options, load_policy(options.policy));
  if (!options.output_file.empty()) {
    write_file_atomically(options.output_file, artefact);
  } else if (!write_all(STDOUT_FILENO, artefact)) {
    fail_to("write to standard output");
  }
  return 0;
}

}  // namespace policyc
