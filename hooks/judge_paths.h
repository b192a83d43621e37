// How a path that an agent names becomes a question for the file policy.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hooks/judge.h"

namespace policyc {

/// `path` made absolute, with a leading `~` for the home folder.
std::string full_path(const Places& places, std::string_view path, const std::string& folder);

/// Where a tool's path may lead. A tool may take ".." by its spelling, where the kernel goes through a link first.
std::vector<ResolvedPath> destinations_of(const PolicyView& policy, std::string_view path, const std::string& folder);

/// Denies if the path, or a link on the way to it, is hidden.
Verdict read_verdict(const FilePolicy& hidden, const ResolvedPath& path);

}  // namespace policyc
