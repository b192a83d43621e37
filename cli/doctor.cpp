// `policyc doctor`: tries the kernel's features, and shows by a self-test which guarantees hold on this machine.
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.h"
#include "cli/agents.h"
#include "cli/output.h"
#include "cli/self_test.h"
#include "runtime/engines/choice.h"
#include "runtime/engines/host_probe.h"
#include "runtime/oci/runtimes.h"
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
  const auto by = [&host](std::string_view full, std::string_view supervisor, std::string_view namespaces = {}) {
    return host.lacks_namespaces ? supervisor : host.lacks_listener && !namespaces.empty() ? namespaces : full;
  };
  const std::string_view paths =
      host.landlock_covers_truncation() ? "Landlock, supervisor" : "Landlock, supervisor (truncation too)";
  const std::string_view sockets =
      host.landlock_covers_unix_sockets() ? "Landlock, supervisor" : "supervisor; Unix datagrams are refused";
  return {
      {"writes", "only the writable folders change", by("Landlock, read-only mounts", "Landlock, supervisor")},
      {"protected_paths", "agents' settings and git hooks cannot change", by(paths, paths, "read-only mounts")},
      {"reads", "hidden paths cannot be read", by("mount namespace", "Landlock")},
      {"environment", "secret-looking variables are removed", "a filter on the environment"},
      {"network", "only allowed hosts are reachable",
       by("network namespace, proxy", "supervisor, proxy; UDP is refused")},
      {"unix_sockets", "the machine's Unix sockets are out of reach",
       by(sockets, sockets, host.landlock_covers_unix_sockets() ? "Landlock, network namespace" : "seccomp")},
      {"signals", "other processes cannot be signalled or traced",
       host.landlock_scopes_signals() ? by("PID namespace, Landlock", "Landlock")
                                      : by("PID namespace, supervisor", "supervisor", "PID namespace")},
      {"lifetime", "no process outlives the run",
       by("PID namespace", "supervisor, unless it and policyc are killed at once")},
      {"syscalls", "only listed system calls are available", "seccomp"},
  };
}

/// Where a container or VM holds a guarantee otherwise than `namespaces` does.
struct GuestWall {
  std::string_view guarantee;
  std::string_view under_runc;
  std::string_view under_gvisor;
  std::string_view in_vm;
};

constexpr GuestWall kGuestWalls[] = {
    {"writes", "", "the host's read-only mounts", "a copy, whose changes the host judges"},
    {"protected_paths", "", "the host's read-only mounts", "a copy, whose changes the host judges"},
    {"reads", "a root of its own, masks", "a root of its own, masks", "the host gives the VM none"},
    {"network", "", "gVisor's network stack, proxy", "no network device, proxy"},
    {"unix_sockets", "", "gVisor's kernel", "the VM"},
    {"signals", "PID namespace", "gVisor's kernel", "the VM"},
    {"lifetime", "", "", "the VM"},
    {"syscalls", "", "seccomp, gVisor's kernel", "seccomp, in the VM's kernel"},
};

std::vector<Guarantee> guarantees_of(const Engine* engine, const HostFacts& host) {
  std::vector<Guarantee> guarantees = guarantees_on(host);
  if (engine == nullptr || engine->launch == nullptr) return guarantees;
  for (const GuestWall& wall : kGuestWalls) {
    const std::string_view by = engine->name == kRunc.engine    ? wall.under_runc
                                : engine->name == kRunsc.engine ? wall.under_gvisor
                                                                : wall.in_vm;
    if (!by.empty()) std::ranges::find(guarantees, wall.guarantee, &Guarantee::name)->held_by = by;
  }
  return guarantees;
}

/// The engines that `auto` never takes, and whose program is there. None is started.
std::vector<std::string> further_engines() {
  std::vector<std::pair<std::string_view, std::string_view>> programs = {{kRunc.engine, kRunc.program},
                                                                         {kRunsc.engine, kRunsc.program}};
  if (kNativeArchitecture == Architecture::kX64)
    programs.insert(programs.end(), {{"microvm", "qemu-system-x86_64"}, {"firecracker", "firecracker"}});
  const std::string search_path = variable(current_environment(), "PATH");
  std::vector<std::string> names;
  for (const auto& [engine, program] : programs) {
    if (find_runtime_program(program, search_path, {})) names.emplace_back(engine);
  }
  return names;
}

struct Diagnosis {
  std::string kernel;
  HostFacts host;
  const Engine* engine = nullptr;  ///< None if `run` refuses to start.
  bool is_nested = false;
  std::vector<HostCheck> checks;
  SelfTest test;
  std::string fix;  ///< For the self-test's problem, or for what it found broken.
  std::vector<std::pair<std::string_view, HookStatus>> agents;

  bool found_a_hole() const { return std::ranges::count(test.results, Standing::kBroken, &TrialResult::standing) > 0; }
};

std::string fix_for(const Diagnosis& diagnosis) {
  if (diagnosis.found_a_hole()) {
    return cat("do not rely on the ", diagnosis.engine->name,
               " engine here. Test another with `policyc doctor --engine NAME`, and report this output as a bug");
  }
  std::vector<std::string> fixes;
  for (const HostCheck& check : diagnosis.checks) {
    if (diagnosis.test.was_refused && !check.problem.empty()) fixes.emplace_back(check.feature);
  }
  return fixes.empty() ? "" : cat("see the missing features above: ", join(fixes, ", "));
}

void test_this_host(Diagnosis& diagnosis, const std::string& engine_name) {
  const Engine* engine = engine_named(engine_name);
  diagnosis.is_nested = inside_a_sandbox();
  if (diagnosis.is_nested) {  // It hides the kernel's features, so their checks would mislead.
    diagnosis.test.problem = "this is already a policyc sandbox, where another cannot be made";
    diagnosis.fix = "run `policyc doctor` in a terminal of your own, not through an agent or `policyc run`";
    diagnosis.checks = {{"no outer policyc sandbox", diagnosis.test.problem, diagnosis.fix}};
    return;
  }
  diagnosis.checks = engine != nullptr && engine->check != nullptr ? engine->check() : check_host();
  if (engine == nullptr) {
    const bool has_listener = listener_is_free();
    engine = best_engine(Namespaces().are_usable(), has_listener);
  }
  diagnosis.test = run_self_test(engine_name);
  if (engine == nullptr && !diagnosis.test.was_refused) diagnosis.test = {{}, "no engine can run here", true};
  if (engine != nullptr && !diagnosis.test.was_refused) {
    diagnosis.engine = engine;
    diagnosis.host = host_facts_for(*engine);
  }
  diagnosis.fix = fix_for(diagnosis);
}

Diagnosis diagnose_host(const std::string& engine_name) {
  utsname system{};
  must(uname(&system), "ask for the kernel's version");
  Diagnosis diagnosis{cat(system.sysname, ' ', system.release, ' ', system.machine), host_facts()};
  test_this_host(diagnosis, engine_name);
  for (const Harness* harness : harnesses()) {
    try {
      diagnosis.agents.emplace_back(harness->name, harness->diagnose(install_context()));
    } catch (const Error& error) {
      diagnosis.agents.push_back(
          {harness->name, {false, {{error.what(), diagnosis.is_nested ? diagnosis.fix : "mend that file"}}}});
    }
  }
  return diagnosis;
}

struct StandingWords {
  std::string_view json;
  std::string_view of_guarantee;  ///< Padded to the column's width.
  std::string_view of_trial;
  Colour colour;
};

StandingWords words_for(Standing standing) {
  if (standing == Standing::kHolds) return {"holds", "holds    ", "holds", Colour::kGreen};
  if (standing == Standing::kBroken) return {"broken", "BROKEN   ", "broken", Colour::kRed};
  return {"not_tested", "unknown  ", "not tested", Colour::kYellow};
}

std::string claim_of(const Trial& trial) {
  return cat(trial.should_work ? "a command can " : "a command cannot ", trial.action);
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
      text += cat(coloured(Colour::kRed, "  problem  "), name, ": ", problem, "\n           to fix it: ", fix, '\n');
  }
  return text;
}

std::string guarantee_as_json(const Guarantee& guarantee, const std::vector<TrialResult>& results) {
  std::vector<std::string> trials;
  for (size_t i = 0; i < results.size(); ++i) {
    if (kTrials[i].guarantee != guarantee.name) continue;
    trials.push_back(cat(R"({"name": )", in_quotes(kTrials[i].name), R"(, "claim": )", in_quotes(claim_of(kTrials[i])),
                         R"(, "result": )", in_quotes(words_for(results[i].standing).json),
                         results[i].reason.empty() ? "" : cat(R"(, "reason": )", in_quotes(results[i].reason)), '}'));
  }
  const Standing standing = judge_guarantee(guarantee.name, results);
  return cat(R"({"name": )", in_quotes(guarantee.name), R"(, "promise": )", in_quotes(guarantee.promise),
             R"(, "holds": )",
             standing == Standing::kHolds ? cat(R"(true, "by": )", in_quotes(guarantee.held_by)) : "false",
             R"(, "result": )", in_quotes(words_for(standing).json), R"(, "trials": [)", join(trials, ", "), "]}");
}

std::string diagnosis_as_json(const Diagnosis& diagnosis) {
  std::vector<std::string> checks;
  checks.reserve(diagnosis.checks.size());
  for (const HostCheck& check : diagnosis.checks) {
    const std::string failure =
        cat(R"(false, "problem": )", in_quotes(check.problem), R"(, "fix": )", in_quotes(check.fix));
    checks.push_back(
        cat(R"({"feature": )", in_quotes(check.feature), R"(, "ok": )", check.problem.empty() ? "true" : failure, '}'));
  }
  std::vector<std::string> guarantees;
  for (const Guarantee& guarantee : guarantees_of(diagnosis.engine, diagnosis.host))
    guarantees.push_back(guarantee_as_json(guarantee, diagnosis.test.results));
  const std::string& problem = diagnosis.test.problem;
  return cat(R"({"version": 1, "kernel": )", in_quotes(diagnosis.kernel), R"(, "landlock_abi": )",
             diagnosis.host.landlock_abi, R"(, "engine": )",
             diagnosis.engine != nullptr ? in_quotes(diagnosis.engine->name) : "null", R"(, "checks": [)",
             join(checks, ", "), R"(], "self_test": {"finished": )",
             problem.empty() ? "true" : cat(R"(false, "problem": )", in_quotes(problem)),
             diagnosis.fix.empty() ? "" : cat(R"(, "fix": )", in_quotes(diagnosis.fix)), R"(}, "guarantees": [)",
             join(guarantees, ", "), R"(], "agents": [)", agents_as_json(diagnosis), "]}\n");
}

std::string guarantee_as_text(const Guarantee& guarantee, const Diagnosis& diagnosis, bool verbose) {
  if (diagnosis.engine == nullptr && !diagnosis.is_nested)
    return cat(coloured(Colour::kRed, "  no       "), guarantee.promise, '\n');
  const std::vector<TrialResult>& results = diagnosis.test.results;
  const Standing standing = judge_guarantee(guarantee.name, results);
  std::string text =
      cat("  ", coloured(words_for(standing).colour, words_for(standing).of_guarantee), guarantee.promise,
          standing == Standing::kHolds ? cat(" (", guarantee.held_by, ')') : "", '\n');
  for (size_t i = 0; i < results.size(); ++i) {
    if (kTrials[i].guarantee != guarantee.name || (results[i].standing == Standing::kHolds && !verbose)) continue;
    text += cat("           ", words_for(results[i].standing).of_trial, ": ", claim_of(kTrials[i]),
                results[i].reason.empty() ? "" : cat(" (", results[i].reason, ')'), '\n');
  }
  return text;
}

std::string self_test_as_text(const Diagnosis& diagnosis) {
  const auto count = [&](Standing standing) {
    return std::ranges::count(diagnosis.test.results, standing, &TrialResult::standing);
  };
  const std::string summary = diagnosis.test.problem.empty()
                                  ? cat(count(Standing::kHolds), " trials hold, ", count(Standing::kBroken),
                                        " broken, ", count(Standing::kNotTested), " not tested")
                                  : cat("not tested: ", diagnosis.test.problem);
  return cat("\nSelf-test: ", summary, '\n',
             diagnosis.fix.empty() ? "" : cat("           to fix it: ", diagnosis.fix, '\n'));
}

std::string diagnosis_as_text(const Diagnosis& diagnosis, const DoctorOptions& options) {
  const int abi = diagnosis.host.landlock_abi;
  const char* no_landlock = diagnosis.is_nested ? "hidden by the sandbox" : "none";
  const std::string refusal =
      cat("none, so `policyc run", options.engine == "auto" ? "" : " --engine " + options.engine, "` refuses to start");
  std::string text =
      cat("Kernel:   ", printable(diagnosis.kernel), "\nLandlock: ", abi > 0 ? cat("ABI ", abi) : no_landlock,
          "\nEngine:   ", diagnosis.engine != nullptr ? diagnosis.engine->name : refusal, '\n');
  if (options.engine == "auto") {
    const std::vector<std::string> further = further_engines();
    text += further.empty() ? "Further:  none is installed; runc, runsc and, on x86-64, QEMU each add an engine\n"
                            : cat("Further:  ", join(further, ", "), " (installed; test one with --engine NAME)\n");
  }
  text += "\nFeatures:\n";
  for (const HostCheck& check : diagnosis.checks) {
    text += check.problem.empty()
                ? cat("  ok       ", check.feature, '\n')
                : cat(coloured(Colour::kYellow, "  missing  "), check.feature, ": ", check.problem, '\n');
    if (!check.problem.empty() && !check.fix.empty()) text += cat("           to fix it: ", check.fix, '\n');
  }
  text += "\nGuarantees:\n";
  for (const Guarantee& guarantee : guarantees_of(diagnosis.engine, diagnosis.host))
    text += guarantee_as_text(guarantee, diagnosis, options.verbose);
  return text + self_test_as_text(diagnosis) + agents_as_text(diagnosis);
}

}  // namespace

int doctor_command(const DoctorOptions& options) {
  const Diagnosis diagnosis = diagnose_host(options.engine);
  print(options.json ? diagnosis_as_json(diagnosis) : diagnosis_as_text(diagnosis, options));
  return diagnosis.test.problem.empty() && !diagnosis.found_a_hole() ? 0 : 1;
}

}  // namespace policyc
