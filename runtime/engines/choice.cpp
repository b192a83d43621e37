#include "runtime/engines/choice.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "runtime/engines/host_probe.h"
#include "runtime/oci/launcher.h"
#include "runtime/sandbox/seccomp.h"
#include "runtime/vm/launcher.h"

namespace policyc {
namespace {

constexpr std::array<Engine, 7> kEngines{{
    {"full", true, true},
    {"supervisor", false, true},
    {"namespaces", true, false},
    {"container", true, false, launch_container, check_container},
    {"gvisor", true, false, launch_gvisor, check_gvisor},
    {"microvm", true, false, launch_microvm, check_microvm},
    {"firecracker", true, false, launch_firecracker, check_firecracker},
}};

struct ListenerProbe {
  std::vector<sock_filter> program{BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  bool succeeded = false;
};

int try_listener(void* argument) {
  ListenerProbe& probe = *static_cast<ListenerProbe*>(argument);
  probe.succeeded = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load_filter(probe.program) >= 0;
  return 0;
}

/// A filter cannot be taken off again, so a child tries. It shares this memory, which spares copying it. Inlined, its
/// stack would be touched by every run.
[[gnu::noinline]] bool child_gets_listener() {
  ListenerProbe probe;
  alignas(16) std::array<char, 16384> stack;
  const pid_t child = must(clone(try_listener, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &probe),
                           "probe for a seccomp listener");
  waitpid(child, nullptr, __WALL);
  return probe.succeeded;
}

}  // namespace

std::span<const Engine> engines() { return kEngines; }

const Engine* engine_named(std::string_view name) {
  if (name == "auto") return nullptr;
  std::string known = "auto";
  for (const Engine& engine : kEngines) {
    if (engine.name == name) return &engine;
    known += cat(&engine == &kEngines.back() ? " and " : ", ", engine.name);
  }
  throw Error(cat("unknown engine ", in_quotes(name), "; the engines are ", known));
}

const Engine* best_engine(bool has_namespaces, bool has_listener) {
  const auto found = std::ranges::find_if(kEngines, [&](const Engine& engine) {
    return engine.launch == nullptr && (has_namespaces || !engine.uses_namespaces) &&
           (has_listener || !engine.uses_listener);
  });
  return found == kEngines.end() ? nullptr : &*found;
}

bool listener_is_free() { return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED || child_gets_listener(); }

HostFacts host_facts_for(const Engine& engine) {
  HostFacts host = host_facts();
  host.lacks_namespaces = !engine.uses_namespaces;
  host.lacks_listener = !engine.uses_listener;
  host.is_root = geteuid() == 0;
  return host;
}

}  // namespace policyc
