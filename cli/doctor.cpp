// `policyc doctor`: tries the kernel's features, and says which guarantees hold on this machine.
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.h"
#include "cli/agents.h"
#include "cli/output.h"
#include "runtime/engines/host_probe.h"
#include "runtime/sandbox/namespaces.h"

namespace policyc {
namespace {

struct Guarantee {
  std::string_view name;
  std::string_view promise;
  std::string_view held_by;
};

/// Where this kernel's Landlock stops short, seccomp and the supervisor take over.
std::vector<Guarantee> guarantees_on(const HostFacts& host) {
  const auto by = [&host](std::string_view full, std::string_view supervisor) {
    return host.lacks_namespaces ? supervisor : full;
  };
  return {
      {"writes", "only the writable folders change", by("Landlock, read-only mounts", "Landlock, supervisor")},
      {"protected_paths", "agents' settings and git hooks cannot change",
       host.landlock_covers_truncation() ? "Landlock, supervisor" : "Landlock, supervisor (truncation too)"},
      {"reads", "hidden paths cannot be read", by("mount namespace", "Landlock")},
      {"network", "only allowed hosts are reachable",
       by("network namespace, proxy", "supervisor, proxy; UDP is refused")},
      {"unix_sockets", "the machine's Unix sockets are out of reach",
       host.landlock_covers_unix_sockets() ? "Landlock, supervisor" : "supervisor; Unix datagrams are refused"},
      {"signals", "other processes cannot be signalled or traced",
       host.landlock_scopes_signals() ? by("PID namespace, Landlock", "Landlock")
                                      : by("PID namespace, supervisor", "supervisor")},
      {"lifetime", "no process outlives the run",
       by("PID namespace", "supervisor, unless it and policyc are killed at once")},
      {"syscalls", "only listed system calls are available", "seccomp"},
  };
}

struct Diagnosis {
  std::string kernel;
  HostFacts host;
  std::vector<HostCheck> checks;
  std::vector<std::pair<std::string_view, HookStatus>> agents;

  bool can_run() const {
    return std::ranges::all_of(checks,
                               [](const HostCheck& check) { return check.problem.empty() || check.is_optional; });
  }
  std::string_view engine() const { return host.lacks_namespaces ? "supervisor" : "full"; }
};

Diagnosis diagnose_host() {
  utsname system{};
  must(uname(&system), "ask for the kernel's version");
  Diagnosis diagnosis{cat(system.sysname, ' ', system.release, ' ', system.machine), host_facts(), check_host()};
  diagnosis.host.lacks_namespaces = !Namespaces().are_usable();
  for (const Harness* harness : harnesses()) {
    try {
      diagnosis.agents.emplace_back(harness->name, harness->diagnose(install_context()));
    } catch (const Error& error) {
      diagnosis.agents.push_back({harness->name, {false, {{error.what(), "mend that file"}}}});
    }
  }
  return diagnosis;
}

std::string agents_as_json(const Diagnosis& diagnosis) {
  std::vector<std::string> agents;
  for (const auto& [name, status] : diagnosis.agents) {
    std::vector<std::string> findings;
    findings.reserve(status.findings.size());
    for (const auto& [problem, fix] : status.findings) {
      findings.push_back(cat(R"({"problem": )", in_quotes(problem), R"(, "fix": )", in_quotes(fix), '}'));
    }
    agents.push_back(cat(R"({"name": )", in_quotes(name), R"(, "installed": )", status.installed ? "true" : "false",
                         R"(, "findings": [)", join(findings, ", "), "]}"));
  }
  return join(agents, ", ");
}

std::string agents_as_text(const Diagnosis& diagnosis) {
  std::string text = "\nAgents:\n";
  for (const auto& [name, status] : diagnosis.agents) {
    if (status.findings.empty()) {
      text += status.installed ? cat("  ok       ", name, '\n')
                               : cat("  -        ", name, ": not installed (policyc install ", name, ")\n");
    }
    for (const auto& [problem, fix] : status.findings)
      text += cat("  problem  ", name, ": ", problem, "\n           to fix it: ", fix, '\n');
  }
  return text;
}

std::string diagnosis_as_json(const Diagnosis& diagnosis) {
  const bool runs = diagnosis.can_run();
  std::vector<std::string> checks;
  checks.reserve(diagnosis.checks.size());
  for (const HostCheck& check : diagnosis.checks) {
    const std::string failure =
        cat(R"(false, "problem": )", in_quotes(check.problem), R"(, "fix": )", in_quotes(check.fix));
    checks.push_back(
        cat(R"({"feature": )", in_quotes(check.feature), R"(, "ok": )", check.problem.empty() ? "true" : failure, '}'));
  }
  std::vector<std::string> guarantees;
  for (const Guarantee& guarantee : guarantees_on(diagnosis.host)) {
    guarantees.push_back(cat(R"({"name": )", in_quotes(guarantee.name), R"(, "promise": )",
                             in_quotes(guarantee.promise), R"(, "holds": )",
                             runs ? cat(R"(true, "by": )", in_quotes(guarantee.held_by)) : "false", '}'));
  }
  return cat(R"({"version": 1, "kernel": )", in_quotes(diagnosis.kernel), R"(, "landlock_abi": )",
             diagnosis.host.landlock_abi, R"(, "engine": )", runs ? in_quotes(diagnosis.engine()) : "null",
             R"(, "checks": [)", join(checks, ", "), R"(], "guarantees": [)", join(guarantees, ", "),
             R"(], "agents": [)", agents_as_json(diagnosis), "]}\n");
}

std::string diagnosis_as_text(const Diagnosis& diagnosis) {
  const bool runs = diagnosis.can_run();
  const int abi = diagnosis.host.landlock_abi;
  std::string text =
      cat("Kernel:   ", printable(diagnosis.kernel), "\nLandlock: ", abi > 0 ? cat("ABI ", abi) : "none",
          "\nEngine:   ", runs ? diagnosis.engine() : "none, so `policyc run` refuses to start", "\n\nFeatures:\n");
  for (const HostCheck& check : diagnosis.checks) {
    text += check.problem.empty() ? cat("  ok       ", check.feature, '\n')
                                  : cat("  missing  ", check.feature, ": ", check.problem, '\n');
    if (!check.problem.empty() && !check.fix.empty()) text += cat("           to fix it: ", check.fix, '\n');
  }
  text += "\nGuarantees:\n";
  for (const Guarantee& guarantee : guarantees_on(diagnosis.host)) {
    text += runs ? cat("  holds    ", guarantee.promise, " (", guarantee.held_by, ")\n")
                 : cat("  no       ", guarantee.promise, '\n');
  }
  return text + agents_as_text(diagnosis);
}

}  // namespace

int doctor_command(const DoctorOptions& options) {
  const Diagnosis diagnosis = diagnose_host();
  print(options.json ? diagnosis_as_json(diagnosis) : diagnosis_as_text(diagnosis));
  return diagnosis.can_run() ? 0 : 1;
}

}  // namespace policyc
