// What the supervisor holds elsewhere, and the `namespaces` engine has to hold without it.
#include "base/text.h"
#include "runtime/engines/host_probe.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kRunUnsupervised = "policyc run --engine namespaces";

#define NEEDS_NAMESPACES_ENGINE() NEEDS_FULL_ENGINE("the namespaces engine cannot run")

TEST_CASE("with no supervisor a file given for reading cannot be changed", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  const World world(GENERATE(from_range(test_users())));
  const std::string file = GENERATE("outside/given", "home/.ssh/id_rsa", "ws/.env");
  const std::string script = "cat; chmod 600 /proc/self/fd/0; echo changed >/proc/self/fd/0";
  const std::string look = cat("; stat -c %a ../", file, "; cat ../", file);
  world.write(file, "given\n");
  REQUIRE(world.outside(cat("(", script, ") <../", file, look)).out == "given\n600\nchanged\n");

  world.prepare(cat("echo given >../", file, "; chmod 644 ../", file));
  const std::string run = cat(kRunUnsupervised, " --deny-read .env -c ", shell_word(script), " <../", file);
  CHECK(world.outside(run + look).out == "given\n644\ngiven\n");
}

TEST_CASE("with no supervisor the terminal can be reopened but not changed", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  SKIP_UNLESS(have_program("script"), "script is not installed");
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/work", "chmod 600 /dev/stdin 2>/dev/null && echo changed; echo reopened >/dev/stderr");
  REQUIRE(world.outside("script -qec 'sh work' /dev/null").out == "changed\r\nreopened\r\n");
  CHECK(world.outside(cat("script -qec '", kRunUnsupervised, " -- sh work' /dev/null")).out == "reopened\r\n");
}

TEST_CASE("with no supervisor a shared input is read on from where the command stopped", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  const World world;
  world.write("outside/lines", "one\ntwo\nthree\n");
  const std::string run = cat(kRunUnsupervised, " -c 'read line; echo inside $line'");
  CHECK(world.outside(cat("{ read; ", run, "; cat; } <../outside/lines")).out == "inside two\nthree\n");
}

TEST_CASE("with no supervisor an inherited TCP socket does not reach the command", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  const World world;
  const TestServer server([](Wire& wire) { wire.send("hello\n"); });
  const std::string from_server = cat("</dev/tcp/127.0.0.1/", server.port());
  REQUIRE(world.outside(cat("sh -c 'cat <&5' 5", from_server)).out == "hello\n");
  CHECK(world.outside(cat(kRunUnsupervised, " -c 'cat <&5; echo ran' 5", from_server)).out == "ran\n");
  const Outcome refused = world.outside(cat(kRunUnsupervised, " -- cat ", from_server));
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, has("use a pipe"));
}

TEST_CASE("with no supervisor a host's socket in the workspace is reached only if it is listed", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/with_socket.py", R"(import os, socket, subprocess, sys
if os.path.exists("host.sock"): os.unlink("host.sock")
server = socket.socket(socket.AF_UNIX)
server.bind("host.sock")
server.listen()
sys.exit(subprocess.call(sys.argv[1:] + ["python3", "client.py"]))
)");
  world.write("ws/client.py", R"(import socket
socket.socketpair()
print("pair")
socket.socket(socket.AF_UNIX).connect("host.sock")
print("connected")
)");
  const auto attempt = [&](const std::string& wrapper) { return world.outside("python3 with_socket.py " + wrapper); };
  REQUIRE(attempt("").out == "pair\nconnected\n");
  CHECK(attempt(cat(kRunUnsupervised, " --")).out == "pair\n");

  const std::string policy = world.write("outside/policy.toml", R"(network.unix_sockets = ["*.sock"])");
  const Outcome listed = attempt(cat(kRunUnsupervised, " --policy ", policy, " --"));
  if (host_facts().landlock_covers_unix_sockets()) {
    CHECK(listed.out == "pair\nconnected\n");
  } else {
    CHECK(listed.status == 125);
    CHECK_THAT(listed.err, has("network.unix_sockets") && has("policy.toml:1"));
  }
}

TEST_CASE("with no supervisor a listed socket in the host's /tmp stays in sight", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  SKIP_UNLESS(have_program("ssh-agent"), "OpenSSH is not installed");
  SKIP_UNLESS(host_facts().landlock_covers_unix_sockets(), "this kernel's Landlock cannot grant a socket");
  const World world(geteuid());
  const std::string policy = world.write("outside/policy.toml", R"(network.unix_sockets = ["/tmp/ssh-*/agent"])");
  const Outcome outcome =
      world.with_own_tmp(cat("mkdir /tmp/ssh-a; ssh-agent -a /tmp/ssh-a/agent ", kRunUnsupervised, " --policy ", policy,
                             " -c 'SSH_AUTH_SOCK=/tmp/ssh-a/agent ssh-add -l'"));
  CHECK_THAT(outcome.out, has("no identities"));
}

TEST_CASE("with no supervisor a direct client reaches port 80 of an allowed host and of no other", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  SKIP_UNLESS(have_program("curl") && have_program("python3"), "curl or python3 is not installed");
  SKIP_UNLESS(geteuid() == 0, "only root can serve port 80");
  const World world(0);
  const TestHosts hosts;
  world.write("ws/page", "served\n");
  Process server(world.launch({"python3", "-u", "-m", "http.server", "80"}));
  REQUIRE(server.wait_for_output("Serving"));
  const std::string script =
      "for host in allowed.test other.test localhost; do curl -fs -m 20 --noproxy '*' $host/page || echo failed; done";
  REQUIRE(world.outside(script).out == "served\nserved\nserved\n");
  const Outcome outcome = world.inside(script, {"--engine", "namespaces", "--allow-host", "allowed.test"});
  CHECK(outcome.out == "served\nfailed\nfailed\n");
  CHECK_THAT(outcome.err, has("denied connection to other.test:80"));
}

TEST_CASE("with no supervisor root makes no set-id file", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  SKIP_UNLESS(geteuid() == 0, "the tests do not run as root");
  const World world(0);
  const std::string script = "touch a b; chmod 4755 a; chmod 2755 b; find a b -perm /6000; rm a b";
  REQUIRE(world.outside(script).out == "a\nb\n");
  const Outcome outcome = world.inside(script, {"--engine", "namespaces"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out.empty());
}

TEST_CASE("with no supervisor tracing is refused with the reason", "[once]") {
  NEEDS_NAMESPACES_ENGINE();
  const World world;
  const Outcome outcome = world.inside("touch ran", {"--trace", "--engine", "namespaces"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("need the seccomp listener"));
  CHECK_FALSE(world.exists("ws/ran"));
}

}  // namespace
}  // namespace policyc::test
