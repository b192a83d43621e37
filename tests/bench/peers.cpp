#include "tests/bench/peers.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <utility>

#include "base/text.h"
#include "tests/bench/options.h"

namespace policyc::test {
namespace {

std::string peer_file(std::string_view relative) {
  return source_path(cat(".cache/bench-peers/node_modules/", relative));
}

/// A file for each kind of rules, so that sandboxes with different ones can take turns.
std::string write_rules(const SandboxRequest& request, std::string_view name, std::string_view content) {
  return request.scratch.write(cat("rules", static_cast<int>(request.rules), '/', name), content);
}

Sandbox installed_peer(const char* name, const std::string& file, Words prefix) {
  return {name, std::move(prefix), access(file.c_str(), R_OK) == 0 ? "" : "it is not installed (scripts/setup bench)"};
}

Sandbox policyc_sandbox(const SandboxRequest& request, std::string name, const std::string& executable,
                        const Words& flags = {}) {
  Words prefix = {executable, "run"};
  prefix.insert(prefix.end(), flags.begin(), flags.end());
  if (request.rules != Rules::kNoNetwork) {
    const std::string rules = request.rules == Rules::kOneHost ? cat("[network]\nallow = [\"", kAllowedHost, "\"]\n")
                                                               : "[filesystem]\ndeny_read = [\"**/.env\"]\n";
    prefix.insert(prefix.end(), {"--policy", write_rules(request, "policyc.toml", "version = 1\n" + rules)});
  }
  prefix.emplace_back("--");
  return {.name = std::move(name), .prefix = prefix, .is_peer = false};
}

Sandbox bubblewrap_sandbox(const SandboxRequest& request) {
  const std::string tmp = request.scratch.path("tmp");
  const char* lack = request.rules == Rules::kOneHost ? "it has no proxy" : "it has no globs";
  return {"bubblewrap",
          {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind",
           request.workspace, request.workspace, "--bind", tmp, tmp},
          request.rules == Rules::kNoNetwork ? "" : lack};
}

Sandbox landstrip_sandbox(const SandboxRequest& request) {
  if (request.rules == Rules::kOneHost) return {kLandstrip, {}, "it has no proxy"};
  const std::string program = peer_file("@landstrip/landstrip-linux-x64/bin/landstrip");
  const std::string policy =
      cat(R"({"filesystem":{"allowWrite":[".","/dev/null",)", in_quotes(request.scratch.path("tmp")), ']',
          request.rules == Rules::kEnvHidden ? R"(,"denyRead":["**/.env"])" : "", "}}");
  return installed_peer(kLandstrip, program,
                        {program, "run", "-p", write_rules(request, "landstrip.json", policy), "--"});
}

Sandbox codex_sandbox(const SandboxRequest& request) {
  utsname system{};
  uname(&system);
  const std::string_view machine = system.machine;
  const std::string program = peer_file(cat("@openai/codex-linux-", machine == "x86_64" ? "x64" : "arm64", "/vendor/",
                                            machine, "-unknown-linux-musl/bin/codex"));
  request.scratch.write("home/.codex/config.toml", cat(R"(default_permissions = ":workspace"
[permissions.hidden]
extends = ":workspace"
filesystem.":workspace_roots"."**/.env" = "deny"
[permissions.host]
extends = ":workspace"
network.enabled = true
network.allow_local_binding = true # Or its proxy refuses the web server's address as private.
network.domains.")",
                                                       kAllowedHost, "\" = \"allow\"\n"));
  Words prefix = {program, "sandbox", "-P", ":workspace"};
  if (request.rules == Rules::kEnvHidden) prefix = {program, "sandbox", "-P", "hidden"};
  if (request.rules == Rules::kOneHost) prefix = {program, "sandbox", "-P", "host", "--enable", "network_proxy"};
  prefix.emplace_back("--");
  return installed_peer(kCodex, program, prefix);
}

Sandbox sandbox_runtime(const SandboxRequest& request) {
  const std::string script = peer_file("@anthropic-ai/sandbox-runtime/dist/cli.js");
  const std::string settings = cat(R"({"filesystem":{"allowWrite":["."],"denyWrite":[],"denyRead":[)",
                                   request.rules == Rules::kEnvHidden ? R"("**/.env")" : "",
                                   R"(]},"network":{"deniedDomains":[],"allowedDomains":[)",
                                   request.rules == Rules::kOneHost ? in_quotes(kAllowedHost) : "", "]}}");
  return installed_peer(kSandboxRuntime, script,
                        {bench_options().node, script, "--settings", write_rules(request, "srt.json", settings), "--"});
}

}  // namespace

std::vector<Sandbox> sandboxes_for(const SandboxRequest& request, bool also_namespaces_engine) {
  std::vector<Sandbox> sandboxes = {{.name = kNoSandbox, .is_peer = false}};
  const Words& executables = bench_options().executables;
  for (size_t i = 0; i < executables.size(); ++i) {
    sandboxes.push_back(policyc_sandbox(request, build_name(kPolicyc, i), executables[i]));
    if (!also_namespaces_engine) continue;
    sandboxes.push_back(
        policyc_sandbox(request, build_name(kPolicycNamespaces, i), executables[i], {"--engine", "namespaces"}));
  }
  if (bench_options().with_peers) {
    for (const auto peer : {bubblewrap_sandbox, landstrip_sandbox, codex_sandbox, sandbox_runtime}) {
      sandboxes.push_back(peer(request));
    }
  }
  return sandboxes;
}

}  // namespace policyc::test
