// What a folder holds, for tests that say that nothing changed or that nothing was left.
#pragma once

#include <map>
#include <string>

namespace policyc::test {

/// The mode and the content or target of everything beneath a folder, by relative path.
using Snapshot = std::map<std::string, std::string>;

Snapshot snapshot_of(const std::string& folder);

/// A line for each path that differs: "+ PATH" if it is new, "- PATH" if it has gone, and with `contents` "~ PATH".
std::string differences(const Snapshot& before, const Snapshot& after, bool contents = true);

}  // namespace policyc::test
