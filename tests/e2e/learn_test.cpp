// `policyc learn` proposes the least that a command needs, and nothing dangerous.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("learn prints the smallest policy under which the command passes") {
  NEEDS_LISTENER("learn is refused");
  const World world(GENERATE(from_range(test_users())));
  world.prepare("mkdir -p ~/.cache ~/many ~/few ~/edited; echo a >~/edited/file");
  const std::string script = R"(echo 'allow = ["*"]'; ok=0
    mkdir -p ~/.cache/tool/a/b && touch ~/.cache/tool/a/b/{1,2,3} || ok=1
    touch ~/many/{1..9} ~/few/{a,b} ~/'odd "*" name' || ok=1
    sed -i s/a/b/ ~/edited/file || ok=1
    exit $ok)";
  const Outcome learnt = world.policyc({"learn", "-c", script});
  CHECK(learnt.status == 0);
  CHECK(learnt.out == R"(version = 1

[filesystem]
allow_write = [
  "~/.cache/tool",
  "~/edited",
  "~/few/a",
  "~/few/b",
  "~/many",
  "~/odd \"\\*\" name",
]
)");
  CHECK(!world.exists("home/few/a"));
  const std::string policy = world.write("outside/learnt.toml", learnt.out);
  CHECK(world.inside(script, {"--policy", policy}).status == 0);
  CHECK(world.policyc({"learn", "--policy", policy, "-c", script}).out == "# Nothing to add.\nversion = 1\n");
}

TEST_CASE("learn proposes the host and port that were refused") {
  NEEDS_LISTENER("learn is refused");
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  const World world;
  const TestHosts hosts;
  world.write("outside/page", "served");
  const TestServer server(world.path("outside"));
  const std::string script = cat("curl -fsS http://", server.at("allowed.test"), "/page");
  const Outcome learnt = world.policyc({"learn", "-c", script});
  CHECK(learnt.out == cat("version = 1\n\n[network]\nallow = [\"", server.at("allowed.test"), "\"]\n"));
  CHECK(server.connections() == 0);
  CHECK(world.inside(script, {"--policy", world.write("outside/learnt.toml", learnt.out)}).out == "served");
}

TEST_CASE("learn proposes a database's socket but not Docker's") {
  NEEDS_LISTENER("learn is refused");
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world;
  Process servers(world.launch({"python3", "-c", R"(import os, signal, socket
kept = [socket.create_server(os.path.expanduser(p), family=socket.AF_UNIX) for p in ("~/db.sock", "~/docker.sock")]
print("launched", flush=True); signal.pause())"}));
  REQUIRE(servers.wait_for_output("launched"));
  const std::string script = R"sh(cd; for name in db docker; do
    python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$name.sock')" && echo $name; done)sh";
  const Outcome learnt = world.policyc({"learn", "-c", script});
  CHECK_THAT(learnt.out, has("\nunix_sockets = [\"~/db.sock\"]\n") && has("docker.sock"));
  CHECK(world.inside(script, {"--policy", world.write("outside/learnt.toml", learnt.out)}).out == "db\n");
}

TEST_CASE("learn only comments on credentials and wide folders and protected paths") {
  NEEDS_LISTENER("learn is refused");
  const World world(GENERATE(from_range(test_users())));
  world.write("home/.aws/credentials", "secret");
  const Outcome learnt = world.policyc({"learn", "-c", R"(cat ~/.aws/credentials; mkdir ~/.config; chmod 700 ~
    touch .mcp.json ~/.bashrc; mkdir -p .claude/$'x\n[network]\nallow = ["*"]')"});
  CHECK_THAT(learnt.out, has("# A credential store: filesystem.allow_read = [\"~/.aws/credentials\"]\n") &&
                             has("# No policy allows this: write " + world.path("ws/.mcp.json")) &&
                             has("# Too wide: filesystem.allow_write = [\"~\"]"));
  for (const std::string_view line : split(learnt.out, '\n')) {
    CAPTURE(line);
    CHECK((line.starts_with('#') || line == "version = 1"));
  }
  CHECK(world.policyc({"check", world.write("outside/learnt.toml", learnt.out)}).status == 0);
}

TEST_CASE("learn never merges files into the home folder") {
  NEEDS_LISTENER("learn is refused");
  const World world;
  const Outcome learnt = world.policyc({"learn", "-c", "touch ~/{1..9} ~/tmp.AbCdEf"});
  CHECK_THAT(learnt.out, has("\"~/9\"") && !has("\"~\""));
}

TEST_CASE("learn passes on a failure that no denial explains") {
  NEEDS_LISTENER("learn is refused");
  const Outcome learnt = World().policyc({"learn", "--", "no-such-program"});
  CHECK(learnt.status == 127);
  CHECK_THAT(learnt.err, has("nothing was denied"));
}

}  // namespace policyc::test
