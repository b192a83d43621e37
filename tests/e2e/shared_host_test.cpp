// What namespaces keep apart on the `full` engine, the `supervisor` engine keeps apart too.
#include <csignal>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("a process outside cannot be signalled or read or changed") {
  const World world(GENERATE(from_range(test_users())));
  const std::string attempt =
      GENERATE("kill -CONT $P", "renice -n 5 -p $P", "taskset -p 1 $P", "prlimit --pid $P --nofile=99",
               "cat /proc/$P/environ", "echo 500 >/proc/$P/oom_score_adj", "ionice -c 3 -p $P");
  Process other(world.launch({"sh", "-c", "echo ready; exec sleep 300"}));
  REQUIRE(other.wait_for_output("ready"));
  const std::string script = cat("P=", other.pid(), "; ", attempt);
  CAPTURE(script);
  CHECK(world.inside(script).status != 0);
  CHECK(world.outside(script).status == 0);
  if (lacks_listener() && attempt.starts_with("echo")) return;  // Nothing in /proc can be written there.
  CHECK(world.inside("sleep 9 & P=$!; " + attempt).status == 0);
}

TEST_CASE("another terminal of the user's cannot be opened while the command's own can") {
  const World world(GENERATE(from_range(test_users())));
  Process other(world.launch({"python3", "-uc", R"(import os, time
open("name", "w").write(os.ttyname(os.openpty()[1])); print("ready"); time.sleep(300))"}));
  REQUIRE(other.wait_for_output("ready"));
  for (const char* attempt : {": <$(cat name)", ": >$(cat name)", "chmod 666 $(cat name)",
                              R"(python3 -c 'import os; os.open(open("name").read(), 3)')"}) {
    CAPTURE(attempt);
    CHECK(world.inside(attempt).status != 0);
    CHECK(world.outside(attempt).status == 0);
  }
  CHECK(world.inside("python3 -c 'import os; m, s = os.openpty(); os.write(s, b\"x\"); print(os.read(m, 1))'").out ==
        "b'x'\n");
}

TEST_CASE("the host's datagram and abstract sockets are out of reach") {
  const World world(GENERATE(from_range(test_users())));
  Process server(world.launch({"python3", "-uc", R"(from socket import *
a = socket(AF_UNIX); a.bind("\0policyc-test"); a.listen()
u = socket(AF_INET, SOCK_DGRAM); u.bind(("127.0.0.1", 7531)); print("ready")
while True: u.sendto(*u.recvfrom(9)))"}));
  REQUIRE(server.wait_for_output("ready"));
  const std::string attempt = GENERATE(
      R"(socket(AF_UNIX).connect("\0policyc-test"))",
      R"(u = socket(AF_INET, SOCK_DGRAM); u.settimeout(5); u.connect(("127.0.0.1", 7531)); u.send(b"x"); u.recv(1))");
  const std::string script = "python3 -c " + shell_word("from socket import *; " + attempt);
  CHECK(world.inside(script).status != 0);
  CHECK(world.outside(script).status == 0);
}

TEST_CASE("SIGKILL for policyc's whole process group ends a command that has left it") {
  const World world;
  Process run(world.launch({"policyc", "run", "-c", "setsid flock held sh -c 'echo ready; sleep 100' & wait"}));
  REQUIRE(run.wait_for_output("ready"));
  REQUIRE(world.outside("flock -n held true").status == 1);
  kill(-run.pid(), SIGKILL);
  CHECK(world.outside("flock -w 20 held true").status == 0);
}

TEST_CASE("SIGKILL for policyc ends a command that keeps the supervisor busy") {
  const World world;
  for (int round = 0; round < 5; ++round) {
    Process run(
        world.launch({"policyc", "run", "-c",
                      "exec 3>held; flock 3; : >f; echo ready; for _ in {1..20000}; do : >f; done 2>&-; sleep 60"}));
    REQUIRE(run.wait_for_output("ready"));
    kill(run.pid(), SIGKILL);
    REQUIRE(world.outside("flock -w 20 held true").status == 0);
  }
}

TEST_CASE("a command cannot take a share of the connections to a host's server") {
  NEEDS_LISTENER("the supervisor engine cannot run");
  const World world;
  const std::string serve =
      R"(import socket, sys, time; s = socket.create_server(("", 7533), reuse_port=True); print("ready", flush=True); time.sleep(int(sys.argv[1])))";
  Process server(world.launch({"python3", "-c", serve, "300"}));
  REQUIRE(server.wait_for_output("ready"));
  CHECK(world.outside(cat("python3 -c ", shell_word(serve), " 0")).status == 0);
  CHECK(world.policyc({"run", "--engine", "supervisor", "--", "python3", "-c", serve, "0"}).status == 1);
}

TEST_CASE("a port that the command has given up does not lead to the host's next server") {
  const World world;
  Process run(world.launch({"policyc", "run", "--", "python3", "-uc", R"(import os, time
from socket import *
s = create_server(("127.0.0.1", 7532)); create_connection(("127.0.0.1", 7532)).close(); s.close(); print("closed")
while not os.path.exists("go"): time.sleep(0.02)
print("refused" if socket().connect_ex(("127.0.0.1", 7532)) else "reached"))"}));
  REQUIRE(run.wait_for_output("closed"));
  const Process server(world.launch({"python3", "-c", R"(import socket, time
s = socket.create_server(("127.0.0.1", 7532)); open("go", "w"); time.sleep(300))"}));
  CHECK(run.finish().out == "closed\nrefused\n");
  CHECK(world.outside(": </dev/tcp/127.0.0.1/7532").status == 0);
}

}  // namespace policyc::test
