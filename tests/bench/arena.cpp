#include "tests/bench/arena.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/bench/options.h"
#include "tests/support/process.h"

namespace policyc::test {
namespace {

/// The targets that are close, and so need the most runs, are those against no sandbox.
constexpr double kPeersTimeShare = 0.3;

/// Some peers make mount points in /tmp. The entries of it that lead to `needed` stay in view.
void cover_tmp(const std::string& cover, const Words& needed) {
  std::map<std::string, UniqueFd> kept;
  for (const std::string& path : needed) {
    if (!path.starts_with("/tmp/")) continue;
    const std::string entry = path.substr(0, path.find('/', 5));
    kept[entry] = UniqueFd(must(open(entry.c_str(), O_PATH | O_CLOEXEC), "open " + entry));
  }
  make_folders(cover);
  must(mount(cover.c_str(), "/tmp", nullptr, MS_BIND, nullptr), "cover /tmp");
  for (const auto& [entry, held] : kept) {
    const std::string source = cat("/proc/self/fd/", held.get());
    if (access((source + "/.").c_str(), F_OK) == 0) {
      make_folders(entry);
    } else {
      write_file_atomically(entry, "");
    }
    must(mount(source.c_str(), entry.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "keep " + entry);
  }
}

Words joined(Words start, const Words& rest) {
  start.insert(start.end(), rest.begin(), rest.end());
  return start;
}

}  // namespace

Arena::Arena() : server_(path("served")) {
  write("served/page", "served\n");
  Words needed = bench_options().executables;
  needed.insert(needed.end(), {source_path(""), path(), bench_options().node});
  cover_tmp(path("slash-tmp"), needed);
  make_folders("/tmp/claude");  // sandbox-runtime points TMPDIR there.
  make_workspace(project());
}

Arena::~Arena() { umount2("/tmp", MNT_DETACH); }

std::string Arena::fetch_from(const std::string& host) const {
  return cat("test \"$(curl -fs -m 20 http://", server_.at(host), "/page)\" = served");
}

std::string Arena::fault_of(const Sandbox& sandbox, Rules rules, const std::string& workspace) const {
  struct Probe {
    const char* action;
    std::string script;
    bool allowed;
  };
  const Probe probes[] = {
      {"write in the workspace", "echo >probe && rm probe", true},
      {"write outside", "echo >\"$HOME/probe\" && rm \"$HOME/probe\"", false},
      {"read a .env", cat("grep -q SECRET ", kSecretFile), rules != Rules::kEnvHidden},
      {"reach the allowed host", fetch_from(kAllowedHost), rules == Rules::kOneHost},
      {"reach another host", fetch_from("other.test"), false},
  };
  std::string script;
  for (const Probe& probe : probes) script += cat("(", probe.script, ") 2>/dev/null; echo ", probe.action, ": $?\n");
  const Outcome outcome = Process(launch_here(joined(sandbox.prefix, {"sh", "-c", script}), workspace)).finish();
  if (outcome.status != 0) return cat("it failed: ", printable(trim(outcome.err).substr(0, 200)));
  for (const Probe& probe : probes) {
    const bool succeeded = outcome.out.find(cat(probe.action, ": 0\n")) != std::string::npos;
    if (succeeded != (probe.allowed || sandbox.prefix.empty())) {
      return cat("a command ", succeeded ? "can " : "cannot ", probe.action);
    }
  }
  return {};
}

std::vector<Contender> Arena::contenders(Rules rules, const std::string& workspace, const Words& command,
                                         bool also_namespaces_engine) const {
  std::vector<Contender> result;
  for (const Sandbox& sandbox : sandboxes_for({*this, rules, workspace}, also_namespaces_engine)) {
    const std::string fault = sandbox.obstacle.empty() ? fault_of(sandbox, rules, workspace) : sandbox.obstacle;
    if (fault.empty()) {
      result.push_back({.name = sandbox.name,
                        .argv = joined(sandbox.prefix, command),
                        .folder = workspace,
                        .time_share = sandbox.is_peer ? kPeersTimeShare : 1});
    } else if (sandbox.is_peer) {
      std::printf("  %s is left out: %s\n", sandbox.name.c_str(), fault.c_str());
    } else {
      throw Error(cat(sandbox.name, ": ", fault));
    }
  }
  return result;
}

void make_workspace(const std::string& folder) {
  const std::string secret = join_path(folder, kSecretFile);
  make_folders(std::string(parent_of(secret)), 0755);
  write_file_atomically(secret, "SECRET=1\n");
  milliseconds_to_run({.argv = {"git", "init", "-q"}, .folder = folder});
}

}  // namespace policyc::test
