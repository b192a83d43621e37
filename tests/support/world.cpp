#include "tests/support/world.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/support/container.h"

namespace policyc::test {
namespace {

constexpr uid_t kUnprivilegedUser = 64123;

/// A copy, because the user may be unable to enter the build folder. scripts/test-sanitizers sets the two variables.
void install_policyc(const std::string& path) {
  const char* other = getenv("POLICYC_TEST_EXECUTABLE");
  std::filesystem::copy_file(other != nullptr ? other : build_path("policyc"), path);
  if (const char* reports = getenv("POLICYC_TEST_REPORTS")) std::filesystem::create_symlink(reports, path + ".reports");
}

}  // namespace

uid_t ordinary_user() { return getuid() == 0 ? kUnprivilegedUser : getuid(); }

std::vector<uid_t> test_users() {
  if (getuid() == 0) return {ordinary_user(), 0};
  return {ordinary_user()};
}

void enter_private_network() {
  // A proxy that runs within the test would chain to the machine's.
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"})
    unsetenv(name);
  if (in_test_container()) return require_only_loopback();
  static bool entered = false;
  if (std::exchange(entered, true)) return;
  const uid_t user = getuid();
  const gid_t group = getgid();
  must(unshare(CLONE_NEWNET | (user == 0 ? 0 : CLONE_NEWUSER)), "make a network namespace for the test");
  if (user != 0) {
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", cat(user, ' ', user, " 1"));
    write_setting("/proc/self/gid_map", cat(group, ' ', group, " 1"));
  }
  const UniqueFd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  must(ioctl(control.get(), SIOCSIFFLAGS, &loopback), "bring up loopback");
}

World::World(uid_t user) : user_(user) {
  enter_private_network();
  for (const char* name : {"", "home", "ws", "tmp", "outside", "bin"}) {
    make_folders(path(name), 0755);
    must(chown(path(name).c_str(), user, user == getuid() ? getgid() : user), "give away a scratch folder");
  }
  install_policyc(path("bin/policyc"));
  environment = {{"HOME", path("home")},
                 {"TMPDIR", path("tmp")},
                 {"PATH", cat(path("bin"), ':', kTestPath)},
                 {"LANG", "C.UTF-8"},
                 {"GIT_CONFIG_NOSYSTEM", "1"},
                 {"GIT_AUTHOR_NAME", "Test"},
                 {"GIT_AUTHOR_EMAIL", "test@example.invalid"},
                 {"GIT_COMMITTER_NAME", "Test"},
                 {"GIT_COMMITTER_EMAIL", "test@example.invalid"}};
}

std::string World::write(std::string_view relative, std::string_view content) const {
  std::string file = Scratch::write(relative, content);
  if (user_ == getuid()) return file;
  for (std::string entry = file; entry != path(); entry = parent_of(entry)) {
    must(lchown(entry.c_str(), user_, user_), "give away a scratch file");
  }
  return file;
}

Launch World::launch(std::vector<std::string> argv) const {
  return {.argv = std::move(argv), .folder = path("ws"), .environment = environment, .user = user_};
}

Outcome World::policyc(std::vector<std::string> arguments, const std::string& input) const {
  arguments.insert(arguments.begin(), "policyc");
  Launch how = launch(std::move(arguments));
  how.input = input;
  return Process(how).finish();
}

Outcome World::outside(const std::string& script) const { return Process(launch({"bash", "-c", script})).finish(); }

Outcome World::with_own_tmp(const std::string& script) const {
  Launch how = launch({"bash", "-c", script});
  if (in_test_container()) {
    reset_container_tmp();
  } else {
    how.own_tmp = true;
  }
  return Process(how).finish();
}

Outcome World::inside(const std::string& script, std::vector<std::string> flags) const {
  flags.insert(flags.begin(), "run");
  flags.insert(flags.end(), {"--", "bash", "-c", script});
  return policyc(std::move(flags));
}

void World::prepare(const std::string& script) const {
  const Outcome outcome = outside("set -eo pipefail\n" + script);
  if (outcome.status != 0) throw Error(cat("preparing failed: ", script, '\n', outcome.out, outcome.err));
}

}  // namespace policyc::test
