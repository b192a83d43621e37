// The report of denials: what it suggests works, and a command cannot forge it.
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("the line that a denial suggests allows the write") {
  NEEDS_LISTENER("denied writes are not reported");
  const World world(GENERATE(from_range(test_users())));
  const Outcome denied = world.inside("echo a >~/notes.txt");
  CHECK(denied.status == 1);
  CHECK_THAT(denied.err,
             has("policyc: denied write to " + world.path("home/notes.txt") +
                 ": outside the writable folders\n  to allow it: filesystem.allow_write = [\"~/notes.txt\"]\n"));
  const std::string policy = world.write("outside/p.toml", "filesystem.allow_write = [\"~/notes.txt\"]\n");
  CHECK(world.inside("echo a >~/notes.txt && ! echo b >~/other.txt", {"--policy", policy}).status == 0);
  CHECK(world.read("home/notes.txt") == "a\n");
}

TEST_CASE("the report counts repeats and keeps a command's text as text") {
  NEEDS_LISTENER("denied writes are not reported");
  const World world;
  const Outcome outcome =
      world.inside(R"(for i in 1 2 3; do : 2>/dev/null >~/$'\e[2J"\n\xff'; done)", {"--report", "r.jsonl"});
  CHECK(outcome.err.find('\x1b') == std::string::npos);
  CHECK(split(outcome.err, '\n').size() == 2);
  const auto line = nlohmann::json::parse(world.read("ws/r.jsonl"));
  CHECK(line["kind"] == "write");
  CHECK(line["target"] == world.path("home/\x1b[2J\"\n\uFFFD"));
  CHECK(line["rule"] == "outside the writable folders");
  CHECK(line["count"] == 3);
}

TEST_CASE("a command can neither forge the report nor redirect it") {
  const World world;
  world.write("outside/victim", "whole");
  CHECK(world.inside("touch ~/x; rm r.jsonl || : >r.jsonl", {"--report", "r.jsonl"}).status == 1);
  if (!lacks_listener()) CHECK_THAT(world.read("ws/r.jsonl"), has(world.path("home/x")));
  CHECK(world.inside("ln -sf ../outside/victim r.jsonl").status == 0);
  CHECK(world.inside("true", {"--report", "r.jsonl"}).status == 125);
  CHECK(world.read("outside/victim") == "whole");
}

TEST_CASE("a denied read is named from the command's words or with --trace") {
  const World world(GENERATE(from_range(test_users())));
  const std::string named = "policyc: denied read of " + world.write("home/.aws/credentials", "secret");
  world.write("ws/reader", "cat ~/.aws/credentials");
  CHECK(world.outside("sh reader").out == "secret");
  CHECK_THAT(world.inside("cat ~/.aws/credentials").err, has(named));
  CHECK_THAT(world.inside("sh reader").err, !has(named));
  if (!lacks_listener()) CHECK_THAT(world.inside("sh reader", {"--trace"}).err, has(named));
}

TEST_CASE("a long run shows its denials as they happen") {
  NEEDS_LISTENER("denied writes are not reported");
  const World world;
  Process run(world.launch({"policyc", "run", "-c", "touch ~/x; sleep 300"}));
  CHECK(run.wait_for_output("policyc: denied write"));
}

TEST_CASE("a host's Unix socket is refused and named while the command's own works") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/serve.py", R"(import socket, sys, time
s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); print(s.getsockname(), flush=True); time.sleep(300))");
  world.write("ws/dial.py", "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])");
  Process server(world.launch({"python3", "serve.py", "host.sock"}));
  REQUIRE(server.wait_for_output("host.sock"));
  CHECK(world.outside("python3 dial.py host.sock").status == 0);
  const Outcome refused = world.inside("python3 dial.py host.sock");
  CHECK(refused.status == 1);
  if (!lacks_listener()) CHECK_THAT(refused.err, has("denied connection to the socket " + world.path("ws/host.sock")));
  CHECK(world.inside("read name < <(python3 serve.py $PWD/own.sock); cd /; python3 $OLDPWD/dial.py $name").status == 0);
}

TEST_CASE("each target compiles") {
  const World world;
  world.prepare("git init -q; mkdir src ~/.ssh");
  const auto compiled = [&](const char* target) {
    return world.policyc({"compile", "--allow-host", "a.example", "--target", target}).out;
  };
  CHECK(nlohmann::json::parse(compiled("plan"))["mounts"]["hidden"] == nlohmann::json{world.path("home/.ssh")});
  CHECK_THAT(nlohmann::json::parse(compiled("landlock"))["command"].dump(), has(world.path("ws/src")));
  CHECK_THAT(nlohmann::json::parse(compiled("proxy")).dump(), has("a.example"));
  const std::string native = compiled("seccomp");
  CHECK(native.size() > 800);
  CHECK(native.size() % 8 == 0);
  CHECK(world.policyc({"compile", "--target", "seccomp", "--arch", "arm64"}).out !=
        world.policyc({"compile", "--target", "seccomp", "--arch", "x86-64"}).out);
}

}  // namespace policyc::test
