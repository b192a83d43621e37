#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "runtime/engines/host_probe.h"
#include "runtime/engines/launcher.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/descriptors.h"

namespace policyc {
namespace {

/// The file is protected during the run, but an earlier command may have left a link at its name.
UniqueFd open_report_file(const std::string& path, const Policy& policy, const std::string& working_folder) {
  if (path.empty()) return {};
  const ResolvedPath resolved = resolve_path(disk(), join_path(working_folder, path));
  for (const std::string& link : resolved.links) {
    const auto grants_it = [&](const PathRule& rule) {
      return rule.effect == PathEffect::kAllowWrite && rule.pattern.covers(link);
    };
    if (is_within(link, policy.places.workspace) || std::ranges::any_of(policy.files.rules(), grants_it)) {
      throw Error(cat("--report would follow the link ", printable(link), ", which a command could have made"));
    }
  }
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NONBLOCK;
  UniqueFd file = resolved.links.empty() ? open_without_links(AT_FDCWD, resolved.path, kFlags, 0666)
                                         : UniqueFd(open(path.c_str(), kFlags, 0666));
  if (!file) fail_to(cat("write ", path));
  return file;
}

void name_hidden_paths(const Job& job, Report& report) {
  const std::vector<CountedDenial> known = report.denials();
  for (const Denial& denial :
       hidden_paths_named_in(join(job.argv, "\n"), job.policy.places, job.policy.files, job.working_folder)) {
    const auto is_same = [&](const CountedDenial& other) { return other.denial.target == denial.target; };
    if (std::ranges::none_of(known, is_same)) report.add(denial);
  }
}

}  // namespace

int run_command(const RunOptions& options) {
  if (inside_a_sandbox()) {
    throw Error("already inside a policyc sandbox, where another cannot be made; run the command directly");
  }
  if (options.engine != "auto" && options.engine != "full") {
    throw Error(cat("unknown engine ", in_quotes(options.engine), "; the engines are auto and full"));
  }
  reserve_standard_streams();
  Namespaces namespaces;
  PolicyOptions policy_options = options.policy;
  if (!options.report_file.empty() && !options.report_file.starts_with("/dev/"))
    policy_options.own_files.push_back(absolute_path(options.report_file));
  const Policy policy = load_policy(policy_options);
  prepare_private_folder(policy.places);
  const Plan plan = lower(policy, host_facts(), disk(), {.notify_reads = options.trace});
  const Job job{policy, plan, options.command, current_folder()};
  const UniqueFd report_file = open_report_file(options.report_file, policy, job.working_folder);

  Report report;
  const int status = launch(namespaces, job, report);
  if (status != 0 && !options.trace) name_hidden_paths(job, report);
  report.finish();
  if (report_file && !write_all(report_file.get(), as_json_lines(report.denials()))) {
    fail_to(cat("write ", options.report_file));
  }
  end_like_command(status);
}

}  // namespace policyc
