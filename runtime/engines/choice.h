// The engines by name, and which of them `auto` takes on a host.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "compiler/targets/host_facts.h"

namespace policyc {

class Report;
struct HostCheck;
struct Job;

struct Engine {
  std::string_view name;
  bool uses_namespaces;
  bool uses_listener;
  /// Set for the engines that drive another runtime, which `auto` never takes. Their plan is the `namespaces` engine's.
  int (*launch)(const Job& job, Report& report) = nullptr;
  std::vector<HostCheck> (*check)() = nullptr;
};

/// In the order that `auto` prefers them.
std::span<const Engine> engines();

/// Null for "auto". Throws for a name that no engine has.
const Engine* engine_named(std::string_view name);

/// What `auto` takes on a host with these features. Null if no engine can run there.
const Engine* best_engine(bool has_namespaces, bool has_listener);

/// Whether this process may add a seccomp listener. Costs one system call unless it is already under a filter.
bool listener_is_free();

/// This host, as `engine` uses it.
HostFacts host_facts_for(const Engine& engine);

}  // namespace policyc
