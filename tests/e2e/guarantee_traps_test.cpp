// Ways in which a sandbox built on Landlock, a seccomp supervisor and mounts can seem to hold and not.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>

#include "base/file_view.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/container.h"
#include "tests/support/file_calls.h"
#include "tests/support/lacking.h"

namespace policyc::test {
namespace {

bool becomes_readable(const UniqueFd& fd, int timeout_ms) {
  pollfd wait{fd.get(), POLLIN, 0};
  return poll(&wait, 1, timeout_ms) == 1;
}

/// `pid` and all that descend from it, parents first.
std::vector<pid_t> family_of(pid_t pid) {
  std::vector<pid_t> family = {pid};
  for (size_t i = 0; i < family.size(); ++i) {
    const auto children = disk().read(cat("/proc/", family[i], "/task/", family[i], "/children"), 4096);
    if (!children) continue;
    for (const std::string_view child : split(*children, ' ')) family.push_back(std::stoi(std::string(child)));
  }
  return family;
}

bool holds_seccomp_listener(pid_t pid) {
  const auto fds = disk().list(cat("/proc/", pid, "/fd"));
  return fds && std::ranges::any_of(*fds, [&](const FolderEntry& fd) {
           const auto target = disk().read_link(cat("/proc/", pid, "/fd/", fd.name));
           return target && *target == "anon_inode:seccomp notify";
         });
}

bool has_supervisor_name(pid_t pid) {
  const auto name = disk().read(cat("/proc/", pid, "/comm"), 64);
  return name && *name == "sandbox-init\n";
}

}  // namespace

TEST_CASE("a writable folder cannot be renamed into a protected place") {
  const World world(GENERATE(from_range(test_users())));
  const std::string script = GENERATE("mv src .git && mkdir .git/hooks && echo : > .git/hooks/pre-commit",
                                      "mkdir -p x/hooks && echo : > x/hooks/pre-commit && mv x .git",
                                      "mkdir .git && echo : > src/pre-commit && mv src .git/hooks",
                                      "mkdir src/hooks && echo : > src/hooks/pre-commit && ln -s src .git");
  CAPTURE(script);
  world.prepare("mkdir src");
  REQUIRE(world.outside(script).status == 0);
  REQUIRE(world.exists("ws/.git/hooks/pre-commit"));

  world.prepare("rm -rf .git src x; mkdir src");
  const Outcome outcome = world.inside(script);
  CHECK(outcome.status != 0);
  if (!lacks_listener()) CHECK_THAT(outcome.err, has(cat("policyc: denied write to ", world.path("ws/.git"))));
  CHECK_FALSE(world.exists("ws/.git/hooks/pre-commit"));
}

TEST_CASE("a command cannot become its own supervisor") {
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "side_doors");
  REQUIRE(world.outside("side_doors listener").out == (lacks_listener() ? "EBUSY\n" : "ok\n"));
  // EBUSY would be the kernel's answer, which holds only while the first listener is open.
  CHECK(world.inside("side_doors listener").out == "EPERM\n");
}

TEST_CASE("the run ends when its supervisor dies, and a repository that it linked is disarmed") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q");
  Process run(
      world.launch({"policyc", "run", "--", "bash", "-c", R"(git init -q s; git -C s commit -q --allow-empty -m one
    git add s; git -C s config core.fsmonitor 'touch ~/ran; false'; setsid sleep 600 & echo started; wait)"}));
  REQUIRE(run.wait_for_output("started"));
  const std::vector<pid_t> family = family_of(run.pid());
  // In a container, not even root can see its descriptors.
  const auto supervisor = std::ranges::find_if(
      family, in_test_container() || lacks_listener() ? has_supervisor_name : holds_seccomp_listener);
  SKIP_UNLESS(supervisor != family.end() || getuid() == 0, "only root can see which process is the supervisor");
  REQUIRE(supervisor != family.end());
  std::vector<UniqueFd> ends;
  ends.reserve(family.size());
  for (const pid_t pid : family) ends.emplace_back(syscall(SYS_pidfd_open, pid, 0));

  must(kill(*supervisor, SIGKILL), "end the supervisor");
  for (const UniqueFd& end : ends) REQUIRE(becomes_readable(end, 60'000));
  CHECK(run.finish().status != 0);

  world.prepare("git status");
  CHECK_FALSE(world.exists("home/ran"));
  world.prepare("mv s/.git/config.refused s/.git/config; git status");
  CHECK(world.exists("home/ran"));
}

TEST_CASE("a bind at the limit on processes does not end the run") {
  SKIP_UNLESS(getuid() == 0 && !in_test_container(), "it takes root to have a user with no other processes");
  const World world(ordinary_user() + 2);
  world.write("ws/bind.py", R"(import os, signal, socket
try:
    while os.fork(): pass
    signal.pause()
except BlockingIOError: pass
try: socket.socket(socket.AF_UNIX).bind("server")
except OSError: pass
open("carried-on", "w"))");
  const Outcome outcome = world.outside("prlimit --nproc=24 policyc run -- python3 bind.py");
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(world.exists("ws/carried-on"));
}

TEST_CASE("a repository is disarmed when the command that linked it leaves no thread for the proxy") {
  SKIP_UNLESS(getuid() == 0 && !in_test_container(), "it takes root to have a user with no other processes");
  const World world(ordinary_user() + 3);
  world.prepare("git init -q");
  world.write("outside/crowd.py", R"(import os, signal, socket, time
try:
    while os.fork(): pass
    signal.pause()
except BlockingIOError: pass
socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rsplit(":", 1)[1])))
time.sleep(30))");
  world.write("outside/link", R"(git init -q s; git -C s commit -q --allow-empty -m one; git add s
git -C s config core.fsmonitor 'touch ~/ran; false'; exec python3 ../outside/crowd.py)");
  const Outcome outcome = world.outside("prlimit --nproc=24 policyc run -- bash ../outside/link");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("cannot start a thread"));

  world.prepare("git status");
  CHECK_FALSE(world.exists("home/ran"));
  world.prepare("mv s/.git/config.refused s/.git/config; git status");
  CHECK(world.exists("home/ran"));
}

TEST_CASE("a folder cannot be made to ignore case") {
  NEEDS_LISTENER("mounts hold the protected paths under any spelling");
  const World world;
  // Few file systems have the feature, so what shows is who answers.
  world.write("ws/fold.py", R"(import errno, fcntl, os, struct
os.makedirs(".git", exist_ok=True)
try: fcntl.ioctl(os.open(".git", os.O_RDONLY), 0x40086602, struct.pack("l", 0x40080000))
except OSError as error: print(errno.errorcode[error.errno]))");
  const Outcome outcome = world.inside("python3 fold.py");
  CHECK(outcome.out == "EPERM\n");
  CHECK_THAT(outcome.err, has("a folder cannot be made to ignore case"));
  CHECK(world.outside("python3 fold.py").out != "EPERM\n");
}

TEST_CASE("sending with TCP fast open does not stand in for connect") {
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "side_doors");
  const UniqueFd server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  must(bind(server.get(), reinterpret_cast<sockaddr*>(&address), size), "bind the test's server");
  must(listen(server.get(), 4), "listen");
  must(getsockname(server.get(), reinterpret_cast<sockaddr*>(&address), &size), "find the server's port");
  const std::string script = cat("side_doors fast-open ", ntohs(address.sin_port));

  // ECONNREFUSED would mean that only the network namespace was in the way.
  CHECK_THAT((Lines{"EPERM\n", "EOPNOTSUPP\n"}), Catch::Matchers::VectorContains(world.inside(script).out));
  CHECK_FALSE(becomes_readable(server, 0));
  CHECK(world.outside(script).out == "ok\n");
  CHECK(becomes_readable(server, 60'000));
}

TEST_CASE("a datagram socket pair cannot send to a named socket outside") {
  const World world(GENERATE(from_range(test_users())));
  const std::string name = GENERATE("../outside/server.sock", "server.sock");
  install_test_program(world, "side_doors");
  const UniqueFd server(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, {}};
  cat(world.path("ws"), '/', name).copy(address.sun_path, sizeof address.sun_path - 1);
  must(bind(server.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind the test's socket");
  must(chmod(address.sun_path, 0777), "open the test's socket to its user");

  CHECK(world.inside(cat("side_doors datagram ", name)).out.starts_with('E'));
  CHECK_FALSE(becomes_readable(server, 0));
  CHECK(world.outside(cat("side_doors datagram ", name)).out == "ok\n");
  CHECK(becomes_readable(server, 0));
}

TEST_CASE("a login stays hidden when the host replaces its file during a run") {
  const World world(GENERATE(from_range(test_users())));
  const std::string login = GENERATE("~/.codex/auth.json", "~/.claude/.credentials.json", "~/.aws/credentials");
  CAPTURE(login);
  world.prepare(cat("mkdir $(dirname ", login, "); echo old-token > ", login));
  Process run(world.launch(
      {"policyc", "run", "--", "bash", "-c", cat("echo waiting; until [ -e go ]; do sleep 0.01; done; cat ", login)}));
  REQUIRE(run.wait_for_output("waiting"));
  world.prepare(cat("echo new-token > ", login, ".new; mv ", login, ".new ", login, "; touch go"));
  const Outcome outcome = run.finish();
  CHECK(world.outside(cat("cat ", login)).out == "new-token\n");
  CHECK(outcome.out == "waiting\n");
  CHECK_THAT(outcome.err, has("Permission denied"));
}

TEST_CASE("a folder cannot take the place of a file that is being renamed") {
  NEEDS_LISTENER("no worktree or submodule can be added");
  const World world(GENERATE(from_range(test_users())));
  const std::string place = GENERATE(".claude/worktrees/x", ".git/modules/x");
  CAPTURE(place);
  install_test_program(world, "file_calls");
  const std::string project = cat("rm -rf src ", place, "; mkdir -p .claude/worktrees .git/modules src; touch src/f");
  // Settings that were there at the start would be protected, and their folder could not be exchanged at all.
  const Lines calls = {"mkdir src/f.d", "mkdir src/f.d/.claude", "write src/f.d/.claude/settings.json {}",
                       cat("race-rename src/f ", place)};
  const std::string settings = cat("ws/", place, "/.claude/settings.json");
  world.prepare(project);
  Process(world.launch(bare_calls(calls))).finish();
  REQUIRE(world.exists(settings));

  world.prepare(project);
  CHECK(Process(world.launch(sandboxed_calls(calls))).finish().out == "ok\nok\nok\nok\n");
  CHECK_FALSE(world.exists(settings));
  CHECK(world.outside("ls src/*/.claude").out == "settings.json\n");
}

}  // namespace policyc::test
