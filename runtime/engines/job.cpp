#include "runtime/engines/job.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/environment_policy.h"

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

}  // namespace

void prepare_private_folder(const Places& places) {
  claim_folder(std::string(parent_of(places.private_folder)));
  claim_folder(places.private_folder);
  mkdir(private_temporary_folder(places).c_str(), 0700);  // Whatever a command has put in its place is its own affair.
}

Environment command_environment(const Policy& policy, uint16_t proxy_port) {
  Environment given = policy.places.environment;
  given["TMPDIR"] = private_temporary_folder(policy.places);
  for (const char* name : {"TMP", "TEMP"}) {
    if (given.contains(name)) given[name] = given["TMPDIR"];
  }
  Environment environment = filter_environment(policy.settings.environment, given);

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
