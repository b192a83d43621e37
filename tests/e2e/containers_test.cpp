// What is particular to the `container` and `gvisor` engines. walls_test.cpp has the guards that all such engines
// share.
#include <csignal>

#include "base/text.h"
#include "runtime/sandbox/cgroup.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

std::string each_oci_engine() { return GENERATE(as<std::string>(), "container", "gvisor"); }

std::vector<std::string> on_engine_with(const World& world, const std::string& engine, const std::string& policy) {
  return {"--engine", engine, "--policy", world.write("outside/policy.toml", policy)};
}

/// A script that prints each of `attempts` that succeeds.
std::string each_that_works(const std::vector<std::string>& attempts) {
  std::string script;
  for (const std::string& attempt : attempts)
    script += cat("if (", attempt, ") >/dev/null 2>&1; then echo ", shell_word(attempt), "; fi\n");
  return script;
}

}  // namespace

TEST_CASE("a container shows the system folders and what the policy names, and runs as the user", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = each_oci_engine();
  const uid_t user = GENERATE(from_range(test_users()));
  const World world(user);
  world.write("home/notes", "private");
  world.write("home/shared/file", "shared\n");
  world.write("home/shared/key", "secret");
  world.write("outside/other/file", "another's");
  const std::vector<std::string> attempts = {"cat ~/notes",       "cat ../outside/other/file", "ls /run",
                                             "cat ~/shared/key",  "touch ~/shared/new",        "touch ~/new",
                                             "touch /tmp/../new", "true >/proc/1/fd/3"};
  const Outcome outcome = world.inside(
      "id -u; ls ~/shared; grep -c '^Cap.*[1-9a-f]0*$' /proc/self/status; echo a >made; echo a >/tmp/a; cat /tmp/a\n" +
          each_that_works(attempts),
      on_engine_with(world, engine, "[filesystem]\nallow_read = ['~/shared']\ndeny_read = ['~/shared/key']"));
  INFO(engine << outcome.err);
  CHECK(outcome.out == cat(user, "\nfile\nkey\n0\na\n"));
  CHECK(world.read("ws/made") == "a\n");
  CHECK(world.outside("ls -A").out == "made\n");
}

TEST_CASE("in a container no mount point or folder above one can be moved or removed", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = each_oci_engine();
  const World world;
  const std::string fill =
      "mkdir -p a/b/held .claude .git/hooks; echo 1 | tee a/b/held/f a/b/file .claude/settings.json";
  const std::vector<std::string> attempts = {"echo 2 >a/b/held/f", "chmod 700 a/b/file; test -x a/b/file",
                                             "ln a/b/file hard",   "echo 2 >x; mv -T x a/b/file",
                                             "rm a/b/file",        "mv a/b/held a/b/moved",
                                             "mv a/b a/c",         "mv a z",
                                             "mv .claude claude",  "echo >.git/hooks/pre-push",
                                             "mv .git git",        "echo >.mcp.json"};
  world.prepare("git init -q; " + fill + "; cp -a . ../outside/control");
  const std::string all = cat(join(attempts, "\n"), '\n');
  REQUIRE(world.outside("cd ../outside/control\n" + each_that_works(attempts)).out == all);
  const Outcome outcome =
      world.inside(each_that_works(attempts) + "touch a/free; mv a/free a/b/ && echo free",
                   on_engine_with(world, engine, "[filesystem]\ndeny_write = ['a/b/held', 'a/b/file']"));
  INFO(engine << outcome.err);
  CHECK(outcome.out == "free\n");
  CHECK(world.read("ws/a/b/held/f") + world.read("ws/a/b/file") == "1\n1\n");
}

TEST_CASE("a container cannot use a socket of the host's in its workspace, or a FIFO that it may read", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes() && have_program("socat"), "runc, runsc or socat is not installed");
  const std::string engine = each_oci_engine();
  const World world;
  Process server(world.launch(
      {"bash", "-c", "mkfifo ~/fifo; exec 3<>~/fifo; exec socat -d -d UNIX-LISTEN:socket,fork 'EXEC:echo hi'"}));
  REQUIRE(server.wait_for_output("listening"));
  const std::string script = each_that_works({"socat -u UNIX:socket - | grep hi", "echo >~/fifo"}) + "test -S socket";
  REQUIRE(split(world.outside(script).out, '\n').size() == 2);
  const Outcome outcome = world.inside(script, on_engine_with(world, engine, "[filesystem]\nallow_read = ['~']"));
  INFO(engine << outcome.err);
  CHECK(outcome.out.empty());
  CHECK(outcome.status != 125);
}

TEST_CASE("a given root file system replaces the system folders, and stays as it was", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = each_oci_engine();
  const World world;
  world.prepare(
      "mkdir -p ../outside/root/{etc,var/kept}; cd ../outside/root; echo image >etc/name\n"
      "cp --parents -L /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*') .; find . >../before");
  const Outcome outcome = world.policyc(
      {"run", "--engine", engine, "--rootfs", world.path("outside/root"), "--", "/bin/bash", "-c",
       "echo $(</etc/name) /var/kept* /etc/passw*; echo a >made; echo b >/etc/name || echo b >/var/kept/new"});
  INFO(engine << outcome.err);
  CHECK(outcome.out == "image /var/kept /etc/passw*\n");
  CHECK(outcome.status == 1);
  CHECK(world.read("ws/made") == "a\n");
  CHECK(world.outside("cd ../outside/root; find . | diff - ../before && cat etc/name").out == "image\n");
}

TEST_CASE("a link that a command could have made cannot choose the root file system", "[once]") {
  const World world;
  world.prepare("ln -s / image");
  const Outcome outcome = world.policyc({"run", "--engine", "container", "--rootfs", "image", "--", "true"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("--rootfs would follow the link"));
}

TEST_CASE("a container ends with a killed policyc, and when the host replaces a guarded file", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = each_oci_engine();
  const World world;
  world.write("home/shared/key", "secret");
  const std::string policy =
      world.write("outside/policy.toml", "[filesystem]\nallow_read = ['~/shared']\ndeny_read = ['~/shared/key']");
  const std::string run = cat("policyc run --engine ", engine, " --policy ", policy, " -c 'echo launched; sleep 600'");
  Process replaced(world.launch({"bash", "-c", run}));
  REQUIRE(replaced.wait_for_output("launched"));
  world.prepare("echo new >~/shared/next; mv ~/shared/next ~/shared/key");
  const Outcome outcome = replaced.finish();
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("shared/key was replaced or removed"));

  Process killed(world.launch({"bash", "-c", "exec " + run}));
  REQUIRE(killed.wait_for_output("launched"));
  const std::string keeper(trim(world.outside(cat("pgrep -P ", killed.pid())).out));
  REQUIRE(world.outside(cat("pgrep -x -P ", keeper, " 'runs?c'")).status == 0);
  kill(killed.pid(), SIGKILL);
  killed.finish();
  // Process 1 of a namespace ends only after all the others.
  CHECK(world.outside(cat("while grep -qs '^State:.[^Z]' /proc/", keeper, "/status; do sleep 0.02; done")).status == 0);
  CHECK(world.outside("policyc clean >/dev/null; ls -A").out.empty());
}

TEST_CASE("a runtime that a command could have written is not run, and a failing one is quoted", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  World world;
  world.prepare(
      "mkdir tools; printf '#!/bin/sh\\necho out of order $* >&2; exit 1' >tools/runc; chmod +x tools/runc\n"
      "mkdir ~/tools ~/links; cp tools/runc ~/tools; cp tools/runc ~/tools/runsc; ln -s $PWD/tools/runc ~/links");
  const std::string search_path = world.environment["PATH"];
  world.environment["PATH"] = cat(world.path("ws/tools:"), world.path("home/links:"), search_path);
  CHECK(world.inside("echo ran", {"--engine", "container"}).out == "ran\n");
  world.environment["PATH"] = cat(world.path("home/tools:"), search_path);
  const Outcome failed = world.inside("echo ran", {"--engine", "container"});
  CHECK(failed.status == 125);
  CHECK(failed.out.empty());
  CHECK_THAT(failed.err, has("runc failed: out of order"));
  CHECK_THAT(world.inside("true", {"--engine", "gvisor"}).err, has("runsc failed") && has(" --directfs=false "));

  const Outcome missing = world.outside(
      "unshare -Urm sh -c 'for p in $(which -a runsc); do mount --bind /dev/null $p; done; "
      "policyc run --engine gvisor -- echo ran'");
  CHECK(missing.status == 125);
  CHECK_THAT(missing.err, has("install the package runsc"));
}

TEST_CASE("a container holds a rule or refuses it by name", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const World world;
  for (const auto& [policy, rule] : {std::pair{"[limits]\nprocesses = 9", "limits.processes"},
                                     {"[filesystem]\ndevices = ['/dev/*']", "filesystem.devices"},
                                     {"[filesystem]\nallow_read = ['/']", "filesystem.allow_read"},
                                     {"[filesystem]\ndeny_write = ['**/*.pem']", "filesystem.deny_write"}}) {
    const Outcome outcome = world.inside("echo ran", on_engine_with(world, "gvisor", policy));
    CHECK(outcome.status == 125);
    CHECK_THAT(outcome.err, has(rule) && has("policy.toml:2"));
  }
  const Outcome forks =
      world.inside("exec perl -e 'while ($n < 20 && defined($p = fork)) { $p or sleep 60; $n++ } print $n'",
                   on_engine_with(world, "container", "[limits]\nprocesses = 5"));
  CHECK(forks.out == "4");
}

TEST_CASE("a container is held to its memory limit", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::optional<CgroupSite> site = find_cgroup_site(disk(), "memory");
  SKIP_UNLESS(site && access(site->parent.c_str(), W_OK) == 0, "no memory cgroup can be made here");
  const std::string engine = each_oci_engine();
  const World world(getuid());
  const Outcome outcome = world.inside("echo up; dd if=/dev/zero of=/dev/null bs=400M count=1",
                                       on_engine_with(world, engine, "[limits]\nmemory = '128MiB'"));
  CHECK(outcome.out == "up\n");
  CHECK(outcome.status == 128 + SIGKILL);
  CHECK_THAT(outcome.err, has("hit a limit: limits.memory"));
}

TEST_CASE("runc runs the compiled configuration, which says what it leaves out", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_program("runc"), kNoOciRuntimes);
  const World world;
  world.prepare("git init -q; echo secret >.env; mkdir -p ../outside/bundle/rootfs");
  const std::string policy =
      world.write("outside/policy.toml", "[filesystem]\ndeny_read = ['.env']\n[limits]\ntimeout = '9s'");
  const Outcome compiled =
      world.policyc({"compile", "--policy", policy, "--target", "oci", "-o", world.path("outside/bundle/config.json")});
  REQUIRE(compiled.status == 0);
  CHECK_THAT(compiled.err, has("left out: limits.timeout") && has(".mcp.json") && has("no proxy"));
  const std::string script =
      each_that_works({"grep secret .env", "echo >.git/hooks/pre-push", "echo >>.git/config", "unshare -U true",
                       "perl -e 'socket(S, 1, 1, 0) or exit 1'", "touch ../outside/new", "mv .git git"});
  Launch runc = world.launch({"runc", "--root", world.path("outside/state"), "run", "-b", "../outside/bundle", "test"});
  runc.input = script + "git status -s >/dev/null && echo a >made";
  const Outcome outcome = Process(runc).finish();
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out.empty());
  CHECK(world.read("ws/made") == "a\n");
  CHECK(split(world.outside(script).out, '\n').size() == 7);
}

TEST_CASE("doctor tests a container engine, and names those that are installed", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = each_oci_engine();
  const World world;
  const Outcome outcome = world.policyc({"doctor", "--engine", engine});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has("Engine:   " + engine) && has(" 0 broken") && !has("unknown") && !has("could not try"));
  if (engine == "container") CHECK_THAT(world.policyc({"doctor"}).out, has("Further:  container, gvisor"));
}

}  // namespace policyc::test
