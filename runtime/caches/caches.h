// A workspace's private package caches. What a command puts in the user's own caches would later run unsandboxed, so
// the tools are pointed at these instead, and find the user's configuration and downloads there through links.
#pragma once

#include "base/environment.h"
#include "compiler/policy/policy.h"

namespace policyc {

/// Makes the cache folder if it can. Call it before lowering, since only an existing one is mounted.
void make_cache_folder(const Places& places);

/// Brings the caches up to date and points `environment` at them. They are in the private folder if the cache folder
/// cannot be used. A tool whose own cache the policy makes writable keeps it.
void use_private_caches(const Policy& policy, Environment& environment);

}  // namespace policyc
