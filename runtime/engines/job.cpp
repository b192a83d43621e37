#include "runtime/engines/job.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/environment_policy.h"
#include "runtime/caches/caches.h"
#include "runtime/caches/workspace_folders.h"
#include "runtime/proxy/upstream_choice.h"
#include "state/ledger.h"

namespace policyc {
namespace {

std::string private_temporary_folder(const Places& places) { return join_path(places.private_folder, "tmp"); }

/// The parent is shared with other users, and a command may have been at the rest.
void claim_folder(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0) {
    make_folders(path);
    if (lstat(path.c_str(), &status) < 0) fail_to(cat("use ", path));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    throw Error(cat(printable(path), " is not a folder of yours; remove it, or set TMPDIR to another folder"));
  }
  if ((status.st_mode & 0777) != 0700 && chmod(path.c_str(), 0700) < 0) fail_to(cat("make ", path, " private"));
}

/// A mask has the size and time of its file. Git takes it for unchanged if it is told to look at no more than those.
bool masks_a_workspace_file(const Job& job) {
  return std::ranges::any_of(job.plan.mounts.masks, [&](const Mask& mask) {
    return is_within(mask.front().path, job.policy.places.workspace);
  });
}

void add_git_settings(Environment& environment, const Environment& settings) {
  long count = std::strtol(variable(environment, "GIT_CONFIG_COUNT").c_str(), nullptr, 10);
  for (const auto& [key, value] : settings) {
    environment[cat("GIT_CONFIG_KEY_", count)] = key;
    environment[cat("GIT_CONFIG_VALUE_", count++)] = value;
  }
  environment["GIT_CONFIG_COUNT"] = cat(count);
}

}  // namespace

void prepare_private_folder(const Places& places) {
  claim_folder(std::string(parent_of(places.private_folder)));
  claim_folder(places.private_folder);
  make_cache_folder(places);
  keep_workspace_folders(places);
  Ledger::of(places.private_folder).open_for_writing();
  mkdir(private_temporary_folder(places).c_str(), 0700);  // Whatever a command has put in its place is its own affair.
}

Environment command_environment(const Job& job, uint16_t proxy_port) {
  const Policy& policy = job.policy;
  Environment given = policy.places.environment;
  given["TMPDIR"] = private_temporary_folder(policy.places);
  for (const char* name : {"TMP", "TEMP"}) {
    if (given.contains(name)) given[name] = given["TMPDIR"];
  }
  use_private_caches(policy, given);
  drop_proxy_passwords(given);
  Environment environment = filter_environment(policy.settings.environment, given);

  if (masks_a_workspace_file(job))
    add_git_settings(environment, {{"core.checkStat", "minimal"}, {"core.trustCtime", "false"}});

  // There is no UDP without a network namespace, so the C library is told to look names up over TCP.
  if (job.plan.host.lacks_namespaces) {
    environment["RES_OPTIONS"] = "use-vc";
    environment["LOCALDOMAIN"] = "";  // The host's search list would have each denied name reported twice.
  }

  const auto set_in_both_cases = [&](const std::string& name, const std::string& value) {
    environment[name] = environment[ascii_lower(name)] = value;
  };
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY"}) set_in_both_cases(name, cat("http://127.0.0.1:", proxy_port));
  set_in_both_cases("NO_PROXY", "localhost,127.0.0.1,::1");
  // Some clients fail at a SOCKS address here unless an extra package is installed. The port speaks both.
  set_in_both_cases("ALL_PROXY", cat("http://127.0.0.1:", proxy_port));
  return environment;
}

}  // namespace policyc
