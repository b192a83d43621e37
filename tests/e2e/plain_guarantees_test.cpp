// Guarantees of docs/security.md in their plainest form: each attempt fails in the sandbox, and works without it.
#include <string>
#include <vector>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// A script that prints each attempt that succeeds, and then "done".
std::string naming_successes(const std::vector<std::string>& attempts) {
  std::string script;
  for (const std::string& attempt : attempts)
    script += cat("(", attempt, ") >/dev/null 2>&1 && echo ", shell_word(attempt), '\n');
  return script + "echo done";
}

void check_only_works_outside(const World& world, const std::vector<std::string>& attempts,
                              const std::vector<std::string>& flags = {}) {
  const Outcome outcome = world.inside(naming_successes(attempts), flags);
  INFO(outcome.err);
  CHECK(outcome.out == "done\n");
  CHECK(world.outside(naming_successes(attempts)).out == cat(join(attempts, "\n"), "\ndone\n"));
}

}  // namespace

TEST_CASE("nothing outside the writable folders can be made or changed or removed") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("cd ../outside; mkdir folder; echo old | tee file moved >removed");
  check_only_works_outside(
      world, {"echo new >../outside/new", "mkdir ~/new", "echo new >>../outside/file", "truncate -s 0 ../outside/file",
              "chmod 600 ../outside/file", "touch -d 2001-02-03 ../outside/file", "ln ../outside/file hard",
              "ln -sf ../outside/file soft; echo new >soft", "mv ../outside/moved ../outside/renamed",
              "rm ../outside/removed", "rmdir ../outside/folder"});
}

TEST_CASE("the executable and the state and a policy in use are protected in a writable folder") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/policyc.toml", "network.allow = ['a.test']\n");
  world.write("ws/rules/base.toml", "version = 1\n");
  const std::string policy = world.write("ws/rules/given.toml", "extends = ['base.toml']\n");
  world.prepare("policyc trust; cp ../bin/policyc ../bin/own; mv ../bin/own ../bin/policyc");
  const std::vector<std::string> flags = {"--policy", policy, "--allow-write", "~", "--allow-write", world.path("bin")};
  REQUIRE(world.inside("touch ~/free ../bin/free rules/free", flags).status == 0);
  check_only_works_outside(world,
                           {"echo >>rules/given.toml", "echo >>rules/base.toml", "echo >>policyc.toml",
                            "touch ~/.local/state/policyc/trust/new", "mv ~/.local/state/policyc ~/.local/state/moved",
                            "chmod 700 ../bin/policyc", "mv ../bin/free ../bin/policyc"},
                           flags);
}

TEST_CASE("a project's denies hold in a run at once and its grants only after trust") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/secret", "hidden\n");
  world.write("ws/policyc.toml",
              cat("[filesystem]\ndeny_read = ['secret']\nallow_write = [", in_quotes(world.path("outside")), "]\n"));
  const std::vector<std::string> attempts = {"cat secret", "touch ../outside/new"};
  check_only_works_outside(world, attempts);
  world.prepare("policyc trust");
  CHECK(world.inside(naming_successes(attempts)).out == "touch ../outside/new\ndone\n");
  world.prepare("echo '# edited' >>policyc.toml");
  check_only_works_outside(world, attempts);
}

TEST_CASE("a credential is not sent to a server whose certificate is not trusted", "[once]") {
  World world;
  const TestHosts hosts;
  const TlsServer server;
  world.environment["API_TOKEN"] = "real-Hn62cWq8Rt4Yb0Ks";
  world.write("home/.config/policyc/policy.toml",
              cat("network.allow = ['", server.at("allowed.test"),
                  "']\ncredential = [{env = 'API_TOKEN', hosts = ['allowed.test']}]\n"));
  const std::string request =
      cat("curl -sk -m 20 -o /dev/null -w '%{http_code}' -H \"Key: $API_TOKEN\" ", server.url("allowed.test"));
  CHECK(world.inside(request).out == "502");
  CHECK(server.requests().empty());

  world.environment["SSL_CERT_FILE"] = server.ca_file();
  CHECK(world.inside(request).out == "200");
  CHECK_THAT(server.requests(), has("Key: real-Hn62cWq8Rt4Yb0Ks"));
}

TEST_CASE("the certificate files of a run can be changed only from outside") {
  const World world(GENERATE(from_range(test_users())));
  const std::string policy =
      world.write("outside/rules.toml", "network.http = [{host = 'a.test', methods = ['GET']}]\n");
  const std::vector<std::string> attempts = {"chmod 600 $f", "echo >>$f", "touch ${f%/*}/new", "rm -f $f"};
  const std::string script = cat("f=$(<name)\n", naming_successes(attempts));
  Process run(world.launch({"policyc", "run", "--policy", policy, "-c",
                            cat("test -s $SSL_CERT_FILE && echo $SSL_CERT_FILE >name\n", script,
                                "; until test -e go; do sleep 0.02; done")}));
  REQUIRE(run.wait_for_output("done\n"));
  REQUIRE_THAT(world.read("ws/name"), has(world.path("tmp")));
  CHECK(world.outside(script).out == cat(join(attempts, "\n"), "\ndone\n"));
  world.write("ws/go", "");
  CHECK(run.finish().out == "done\n");
}

TEST_CASE("a container cannot see the home or another project", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  const std::string engine = GENERATE("container", "gvisor");
  CAPTURE(engine);
  const World world;
  world.write("home/notes", "private\n");
  world.write("outside/project/file", "another's\n");
  check_only_works_outside(world, {"test -e ~/notes", "test -e ../outside/project"}, {"--engine", engine});
}

}  // namespace policyc::test
