#include "cli/confine.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "compiler/targets/socket_grants.h"
#include "hooks/harness/codex_wrapper.h"
#include "hooks/hidden_paths.h"
#include "runtime/engines/choice.h"
#include "runtime/engines/host_probe.h"
#include "runtime/engines/launcher.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/descriptors.h"
#include "state/log.h"

namespace policyc {
namespace {

void refuse_planted_links(std::string_view flag, const ResolvedPath& resolved, const Policy& policy) {
  for (const std::string& link : resolved.links) {
    const auto grants_it = [&](const PathRule& rule) {
      return rule.effect == PathEffect::kAllowWrite && rule.pattern.covers(link);
    };
    if (is_within(link, policy.places.workspace) || std::ranges::any_of(policy.files.rules(), grants_it)) {
      throw Error(cat(flag, " would follow the link ", printable(link), ", which a command could have made"));
    }
  }
}

/// The file is protected during the run, but an earlier command may have left a link at its name.
UniqueFd open_report_file(const std::string& path, const Policy& policy, const std::string& working_folder) {
  if (path.empty()) return {};
  const ResolvedPath resolved = resolve_path(disk(), join_path(working_folder, path));
  refuse_planted_links("--report", resolved, policy);
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NONBLOCK;
  UniqueFd file = resolved.links.empty() ? open_without_links(AT_FDCWD, resolved.path, kFlags, 0666)
                                         : UniqueFd(open(path.c_str(), kFlags, 0666));
  if (!file) fail_to(cat("write ", path));
  return file;
}

std::string root_file_system(const std::string& folder, bool has_guest, const Policy& policy) {
  if (folder.empty()) return {};
  if (!has_guest) throw Error("--rootfs needs --engine container, gvisor, microvm or firecracker");
  if (!UniqueFd(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)))
    fail_to(cat("use ", printable(folder), " as the root file system"));
  ResolvedPath resolved = resolve_path(disk(), absolute_path(folder));
  refuse_planted_links("--rootfs", resolved, policy);
  return std::move(resolved.path);
}

void name_hidden_paths(const Job& job, Report& report) {
  const std::vector<CountedDenial> known = report.denials();
  for (const Denial& denial :
       hidden_paths_named_in(join(job.argv, "\n"), job.policy.places, job.policy.files, job.working_folder)) {
    const auto is_same = [&](const CountedDenial& other) { return other.denial.target == denial.target; };
    if (std::ranges::none_of(known, is_same)) report.add(denial);
  }
}

void log_denials(const Report& report, const Places& places, const std::string& agent) {
  std::vector<LogEntry> entries;
  for (const auto& [denial, count] : report.denials()) {
    if (entries.size() == Report::kMaxShown) break;
    entries.push_back({"", places.workspace, agent, std::string(to_string(denial.kind)), "blocked", denial.target,
                       denial.rule, denial.source});
  }
  append_to_log(places.home, entries);
}

void advise_on_approval(const std::vector<Denial>& denials, std::string_view agent) {
  for (const Denial& denial : denials) {
    const std::string command = approval_command(denial);
    if (command.empty()) continue;
    return tell(cat("To ask the user for a host, send this as a command of its own",
                    agent == kCodexName ? cat(", with ", kCodexPromptParameters) : "", ": ", command));
  }
}

}  // namespace

void refuse_if_nested() {
  if (inside_a_sandbox()) {
    throw Error("already inside a policyc sandbox, where another cannot be made; run the command directly");
  }
}

int run_command(const RunOptions& options) {
  refuse_if_nested();
  run_confined(options);
}

void run_confined(const RunOptions& options, const std::string& advice, const AfterRun& after) {
  const Engine* engine = engine_named(options.engine);
  const bool has_guest = engine != nullptr && engine->launch != nullptr;
  reserve_standard_streams();
  const bool has_listener = engine != nullptr || listener_is_free();  // Before a helper shares this process's memory.
  std::optional<Namespaces> namespaces;
  if (engine == nullptr || (engine->uses_namespaces && !has_guest)) namespaces.emplace();
  PolicyOptions policy_options = options.policy;
  if (!options.report_file.empty() && !options.report_file.starts_with("/dev/"))
    policy_options.own_files.push_back(absolute_path(options.report_file));
  LoadedSettings loaded = load_settings(policy_options);
  // An agent's user is told as the session starts, and whoever names the workspace means it.
  if (const auto notice = writable_home_notice(loaded);
      notice && !policy_options.places && policy_options.workspace.empty() && isatty(STDERR_FILENO) != 0)
    tell(*notice);
  const bool takes_approvals = !loaded.approvals_barred;
  Policy policy = compile_policy(std::move(loaded));
  const std::string rootfs = root_file_system(options.rootfs, has_guest, policy);
  if (engine == nullptr) engine = best_engine(namespaces->are_usable(), has_listener);
  if (engine == nullptr) refuse_to_run("a sandbox needs either user namespaces or the seccomp listener");
  if (!engine->uses_namespaces) namespaces.reset();
  if (!engine->uses_listener && options.trace) {
    throw Error(cat("--trace and learn need the seccomp listener, as the ", engine->name,
                    " engine does not see a command's calls; `policyc explain` answers for a path or a host"));
  }
  if (const auto folders = engine->uses_namespaces ? std::vector<std::string>() : other_device_folders();
      !folders.empty()) {
    std::ranges::transform(folders, std::back_inserter(policy_options.deny_read), escape_wildcards);
    policy = load_policy(policy_options);
  }
  if (policy_options.places) policy.places.environment = current_environment();  // The command's, not the session's.
  prepare_private_folder(policy.places);

  const HostFacts host = host_facts_for(*engine);
  if (host.lacks_namespaces)
    policy.files.share_folder("/dev/shm", {});  // It is the host's, so it is treated as /tmp is.
  Plan plan = lower(policy, host, disk(), {.notify_reads = options.trace});
  if (host.lacks_listener && !has_guest) grant_listed_sockets(policy, disk(), plan);
  const Job job{policy, plan, options.command, current_folder(), takes_approvals, rootfs};
  const UniqueFd report_file = open_report_file(options.report_file, policy, job.working_folder);

  Report report(takes_approvals);
  const int status = has_guest ? engine->launch(job, report) : launch(namespaces ? &*namespaces : nullptr, job, report);
  if (status != 0 && !options.trace) name_hidden_paths(job, report);
  report.finish();
  std::vector<Denial> denials;
  for (CountedDenial& counted : report.denials()) denials.push_back(std::move(counted.denial));
  // The advice is to retry outside the sandbox, which is no answer to a limit.
  const bool was_refused =
      std::ranges::any_of(denials, [](const Denial& denial) { return denial.kind != DenialKind::kLimit; });
  if (!advice.empty() && !policy.settings.commands.no_escalation) {
    if (takes_approvals) advise_on_approval(denials, options.policy.agent);
    if (was_refused) {
      tell(advice);
    } else if (status != 0 && !engine->uses_listener) {
      tell(cat("file denials are not itemised here; they show as \"Read-only file system\". ", advice));
    }
  }
  log_denials(report, policy.places, options.policy.agent);
  if (report_file && !write_all(report_file.get(), as_json_lines(report.denials()))) {
    fail_to(cat("write ", options.report_file));
  }
  end_like_command(after ? after(policy, denials, status) : status);
}

}  // namespace policyc
