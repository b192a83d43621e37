// Answers whether a Unix socket of the host may be reached, by `network.unix_sockets`.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/policy.h"

namespace policyc {

/// `path` has had its symlinks followed. Those in the rules are followed now, as a service may start after the run.
Verdict judge_host_socket(const Policy& policy, const FileView& files, const std::string& path);

/// What `judge_host_socket` allows among the special files that exist now. Looks in at most 256 folders for a rule.
std::vector<std::string> listed_host_sockets(const Policy& policy, const FileView& files);

/// Where the runs of a workspace put the sockets through which they reach each other's servers.
std::string door_folder(const Places& places);

}  // namespace policyc
