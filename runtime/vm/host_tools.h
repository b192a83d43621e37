// The host's programs that the VM launcher runs outside any wall, such as QEMU, `xz` and `apt-get`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/policy/policy.h"

namespace policyc {

/// Whether a command could have replaced what `path` leads to: one under `policy`, or an earlier one in the workspace
/// or in /tmp.
bool is_replaceable(const Policy& policy, const std::string& path);

/// Looks in the system's folders, then on the PATH, and passes over what a command under `policy` could replace.
/// Returns a path with no symlink, or nothing.
std::string find_host_tool(std::string_view name, const Policy* policy);

/// Runs a tool in `folder` and returns its output. Throws if it fails, or is missing: it is then part of `package`.
std::string run_host_tool(const Policy& policy, std::string_view package, const std::vector<std::string>& argv,
                          std::string_view input = {}, const std::string& folder = "/");

/// A file in memory. Throws.
UniqueFd memory_file(std::string_view content);

/// The null-ended array that exec takes. It points into `words`.
std::vector<char*> exec_words(const std::vector<std::string>& words);

}  // namespace policyc
