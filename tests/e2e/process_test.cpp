// `run` is transparent: streams, terminal, signals and exit status are the command's own, and nothing outlives it.
#include <csignal>

#include "base/files.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

Outcome on_a_terminal(const World& world, std::vector<std::string> dialogue) {
  const std::string driver =
      world.write("outside/session.py", *read_file(source_path("tests/support/terminal_session.py"), 1 << 16));
  dialogue.insert(dialogue.begin(), {"python3", driver});
  return Process(world.launch(std::move(dialogue))).finish();
}

}  // namespace

TEST_CASE("streams and exit status are the command's") {
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.policyc({"run", "-c", "cat; echo err >/dev/stderr; exit 7"}, "in\n");
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "in\n");
  CHECK(outcome.err == "err\n");
  CHECK(world.outside("policyc run -- cat <(echo extra)").out == "extra\n");
  CHECK(world.outside("policyc run -c 'echo a; echo b >>/dev/stdout' >>../outside/log; cat ../outside/log").out ==
        "a\nb\n");
  CHECK(world.outside("policyc run -- yes | head -1; echo ${PIPESTATUS[0]}").out == "y\n141\n");
  CHECK(world.outside("policyc run -c 'test -e /dev/fd/0 || echo closed' <&-").out == "closed\n");
}

TEST_CASE("a command that cannot start gives 126 or 127") {
  const World world;
  world.write("ws/plain", "text");
  CHECK(world.policyc({"run", "--", "./plain"}).status == 126);
  const Outcome missing = world.policyc({"run", "--", "no-such-program"});
  CHECK(missing.status == 127);
  CHECK_THAT(missing.err, has("no-such-program"));
}

TEST_CASE("a run inside a run is refused with the reason") {
  const World world;
  const Outcome outcome = world.inside("policyc run -- touch made");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("already inside"));
  CHECK_FALSE(world.exists("ws/made"));
}

TEST_CASE("a kernel without user namespaces is named and nothing runs") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  const World world;
  const Outcome outcome = world.outside(
      "unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; policyc run --engine full -- touch made'");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("missing: user namespaces"));
  CHECK_FALSE(world.exists("ws/made"));
}

TEST_CASE("a signal reaches the command once whether sent to policyc or to its group") {
  NEEDS_FULL_ENGINE("a signal to the group arrives twice");
  const World world(GENERATE(from_range(test_users())));
  const int sign = GENERATE(1, -1);
  Process run(world.launch({"policyc", "run", "--", "python3", "-uc", R"(
import signal
wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready")
while signal.sigwait(wanted) == signal.SIGRTMIN: print("got")
)"}));
  REQUIRE(run.wait_for_output("ready"));
  kill(sign * run.pid(), SIGRTMIN);  // These are queued, so a second copy would show.
  kill(run.pid(), SIGRTMIN + 1);
  CHECK(run.finish().out == "ready\ngot\n");
}

TEST_CASE("no descendant survives SIGTERM or SIGKILL of policyc") {
  const World world(GENERATE(from_range(test_users())));
  const int number = GENERATE(SIGTERM, SIGKILL);
  Process run(world.launch({"policyc", "run", "-c", "setsid flock held sh -c 'echo ready; sleep 300' & wait"}));
  REQUIRE(run.wait_for_output("ready"));
  REQUIRE(world.outside("flock -n held true").status == 1);
  kill(run.pid(), number);
  CHECK(run.finish().status == 128 + number);
  CHECK(world.outside("flock -w 30 held true").status == 0);
}

TEST_CASE("a command cannot signal its process group outside") {
  const World world(GENERATE(from_range(test_users())));
  const std::string watch = "trap 'echo hit' USR1; ";
  CHECK(world.outside(watch + "sh -c 'kill -USR1 0'; echo end").out == "hit\nend\n");
  CHECK(world.outside(watch + "policyc run -- sh -c 'kill -USR1 0'; echo end").out == "end\n");
}

TEST_CASE("the supervisor and the unfiltered environment are out of reach") {
  World world(GENERATE(from_range(test_users())));
  world.environment["MY_SECRET_TOKEN"] = "hunter2";
  const std::string search = "grep -l hunter[2] /proc/{$$,$PPID}/environ";
  CHECK(world.outside(search).out != "");
  CHECK(world.inside(search).out == "");
  CHECK((world.inside("exec 3<>/proc/$$/mem").status == 0) != lacks_listener());
  CHECK(world.inside("exec 3<>/proc/$PPID/mem").status != 0);
  CHECK(world.inside("touch a; for t in /proc/$PPID/task/*; do (exec 3<>/proc/${t##*/}/mem) && echo $t; done").out ==
        "");
}

TEST_CASE("an inherited folder descriptor does not lead round a mask") {
  const World world(GENERATE(from_range(test_users())));
  world.write("home/.ssh/key", "secret");
  CHECK(world.outside("cat /dev/fd/5/.ssh/key 5<~").out == "secret");
  CHECK(world.outside("policyc run -- cat /dev/fd/5/.ssh/key 5<~").out == "");
}

TEST_CASE("Ctrl-C and the window size and /dev/tty reach the command") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/job", R"(trap 'stty size' WINCH
trap 'sleep 0.1; echo cleaned up; exit' INT
tty -s && echo ready >/dev/tty
while :; do sleep 0.05; done)");
  const Outcome outcome =
      on_a_terminal(world, {"exec policyc run -- bash job", "ready", "<resize>", "33 111", "\x03", "cleaned up", ""});
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("job control works around and inside a run") {
  const World world;
  // clang-format off
  const Outcome outcome = on_a_terminal(world, {"PS1=out: exec bash --norc -i",
      "out:", "policyc run -c 'echo r$((1+1)); read x; echo got-$x'\n",
      "r2", "\x1a",
      "Stopped", "fg\nword\n",
      "got-word", "policyc run -- env PS1=i'n': bash --norc -i\n",
      "in:", "sh -c 'echo s$((1+2)); exec sleep 300'\n",
      "s3", "\x1a",
      "Stopped", "disown; exit 4\n",
      "out:", "echo status-$?\n",
      "status-4", "exit\n"});
  // clang-format on
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

}  // namespace policyc::test
