// How each sandbox is told the same policy, and started in the quickest way that it ships.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/bench/timing.h"
#include "tests/support/scratch.h"

namespace policyc::test {

/// All of them let a command write the workspace and a temporary folder, and nothing else.
enum class Rules : std::uint8_t {
  kNoNetwork,
  kOneHost,    ///< `kAllowedHost` can be reached.
  kEnvHidden,  ///< No network, and `**/.env` cannot be read.
};

inline constexpr const char* kAllowedHost = "allowed.test";

inline constexpr const char* kNoSandbox = "no sandbox";
inline constexpr const char* kPolicyc = "policyc";
inline constexpr const char* kPolicycNamespaces = "policyc --engine namespaces";
inline constexpr const char* kLandstrip = "landstrip";
inline constexpr const char* kCodex = "Codex";
inline constexpr const char* kSandboxRuntime = "sandbox-runtime";

struct SandboxRequest {
  const Scratch& scratch;  ///< Holds `home` and `tmp`, and takes the policy files.
  Rules rules;
  std::string workspace;
};

struct Sandbox {
  std::string name;
  Words prefix;          ///< What goes before the command.
  std::string obstacle;  ///< Why it cannot be used, if so.
  bool is_peer = true;
};

/// No sandbox, then policyc, then the peers.
std::vector<Sandbox> sandboxes_for(const SandboxRequest& request, bool also_namespaces_engine);

}  // namespace policyc::test
