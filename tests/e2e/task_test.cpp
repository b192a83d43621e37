// A task's set-up has its hosts and secrets, and its command has neither.
#include <csignal>
#include <cstdlib>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kTaskSecret = "s3cret/Lm4Qx9Tz7Wd2Vb8Nk5Hy";
/// Finds the secret, and does not find itself.
constexpr const char* kTaskSecretPattern = "'Wd2Vb8Nk5H[y]'";

struct TaskWorld : World {
  explicit TaskWorld(uid_t user = ordinary_user()) : World(user) { environment["PLAIN"] = kTaskSecret; }

  /// `more` continues the [task] table. The secret's name does not look like one.
  void set_up_with(const std::string& script, const std::string& more = {}) const {
    write("home/.config/policyc/policy.toml",
          cat("[task]\nsetup = ", in_quotes(script), "\nsecrets = [\"PLAIN\"]\n", more));
  }

  Outcome task(const std::string& script, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), "task");
    flags.insert(flags.end(), {"-c", script});
    return policyc(std::move(flags), "typed");
  }
};

void check_install_and_use(const std::string& engine) {
  SKIP_UNLESS(have_program("npm"), "npm is not installed");
  TaskWorld world;
  if (const char* kernel = std::getenv("POLICYC_VM_KERNEL")) world.environment["POLICYC_VM_KERNEL"] = kernel;
  const TestHosts hosts;
  world.write("outside/package/package.json", R"({"name": "greet", "version": "1.0.0"})");
  world.write("outside/package/index.js", "module.exports = 'hello';");
  world.prepare("cd ../outside; tar czf greet.tgz package");
  const std::string archive = world.read("outside/greet.tgz");
  const TestServer registry([&](Wire& wire) {
    const std::string head = wire.read_through("\r\n\r\n");
    const bool is_known = head.find(cat("Bearer ", kTaskSecret)) != std::string::npos;
    const std::string body =
        !is_known ? "{}"
        : head.find(".tgz") != std::string::npos
            ? archive
            : cat(R"({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greet", )",
                  R"("version": "1.0.0", "dist": {"tarball": "http://)", registry.at("allowed.test"), R"(/g.tgz"}}}})");
    wire.send(cat("HTTP/1.1 ", is_known ? "200 OK" : "401 Unauthorized",
                  "\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n\r\n", body));
  });
  const std::string host = registry.at("allowed.test");
  REQUIRE(world.outside("curl -s -o /dev/null -w '%{http_code}' " + host).out == "401");
  world.write("ws/package.json", "{}");
  world.write("ws/.npmrc", cat("registry=http://", host, "/\n//", host, "/:_authToken=${PLAIN}\n"));
  world.set_up_with("npm install --no-audit --no-update-notifier greet; echo $PLAIN >$TMPDIR/note",
                    cat("setup_allow = [\"", host, "\"]\n[environment]\nallow = [\"PLAIN\"]\n"));
  const std::string search =
      cat("{ env; cat /proc/[0-9]*/environ; grep -rh '' . $TMPDIR ~; } 2>/dev/null | grep -ac ", kTaskSecretPattern);
  REQUIRE(world.outside(search).status == 0);

  const Outcome outcome = world.task(
      cat("node -p 'require(\"greet\")'; ", search, "; curl -s -o /dev/null -w '%{http_code}' ", host, "; exit 7"),
      {"--engine", engine});
  CAPTURE(engine, outcome.err);
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "hello\n0\n403");
  CHECK_THAT(outcome.err, has("denied connection to " + host) && !has(kTaskSecret));
}

TEST_CASE("a task installs a package with a secret, and its command has the package but no secret or network") {
  const char* engine = std::getenv("POLICYC_TEST_ENGINE");
  check_install_and_use(engine != nullptr ? engine : "auto");
}

TEST_CASE("a task works the same in a container and in gVisor", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  check_install_and_use(GENERATE("container", "gvisor"));
}

TEST_CASE("a set-up is reused until its script, policy or inputs change", "[once]") {
  TaskWorld world;
  const std::string inputs = "inputs = [\"**/*.lock\"]\n";
  const auto runs = [&](std::vector<std::string> flags = {}) {
    return world.task("wc -l <runs", std::move(flags)).out;
  };
  world.write("ws/sub/a.lock", "1");
  world.set_up_with("echo >>runs", inputs);
  CHECK(runs() == "1\n");
  world.prepare("touch sub/a.lock other; mkdir node_modules; touch node_modules/b.lock");
  world.environment.erase("PLAIN");
  CHECK(runs() == "1\n");
  world.environment["PLAIN"] = kTaskSecret;
  world.write("ws/sub/a.lock", "2");
  CHECK(runs() == "2\n");
  world.write("ws/b.lock", "");
  CHECK(runs() == "3\n");
  world.set_up_with("echo  >>runs", inputs);
  CHECK(runs() == "4\n");
  world.set_up_with("echo  >>runs", inputs + "[limits]\ntimeout = \"1h\"\n");
  CHECK(runs() == "5\n");
  CHECK(runs({"--fresh"}) == "6\n");
  world.prepare("policyc clean");
  CHECK(runs() == "7\n");
  world.prepare("sed -i 's/task 1/task 2/' ~/.local/state/policyc/agents/tasks/*.record");
  CHECK(runs() == "8\n");
  CHECK(runs() == "8\n");
  CHECK(runs({"--engine", "supervisor"}) == "9\n");
}

TEST_CASE("a failed set-up shows its masked log and its denials, and the command is not run") {
  const TaskWorld world;
  const TestHosts hosts;
  world.set_up_with("seq 100; echo token $PLAIN >&2; printf x:$PLAIN | base64; curl -fs http://other.test\necho later");
  const Outcome outcome = world.task("touch ran");
  CHECK(outcome.status == 125);
  CHECK(outcome.out.empty());
  CHECK_FALSE(world.exists("ws/ran"));
  CHECK_THAT(outcome.err, has("  | token ***\n") && has(R"(task.setup_allow = ["other.test:80"])") &&
                              has("failed with status 22") && !has("| 1\n") && !has("| later") &&
                              !has("policyc allow"));
  CHECK_THAT(world.outside("cat ~/.local/state/policyc/agents/tasks/*.log").out,
             has("1\n2\n3\n") && has("token ***\neDp***") && !has(kTaskSecret));
  CHECK(world.task("true").status == 125);
}

TEST_CASE("a set-up starts at the workspace with no input, and its daemons end before the command") {
  const TaskWorld world(GENERATE(from_range(test_users())));
  world.set_up_with(
      "cat >input; echo noise; touch held; mkfifo up; setsid flock held sh -c 'echo >up; exec sleep 600' & "
      "read <up; if flock -n held true; then exit 1; fi");
  world.prepare("git init -q; mkdir sub");
  const Outcome outcome = world.outside("cd sub; echo typed | policyc task -c 'flock -n ../held cat ../input -; ls'");
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "typed\n");
}

TEST_CASE("a secret left in the workspace stops every task until it is gone", "[once]") {
  TaskWorld world;
  world.set_up_with("test -e once || { touch once; printf me:$PLAIN | base64 >.auth; }");
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Outcome outcome = world.task("echo ran");
    CHECK(outcome.status == 125);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, has("left PLAIN in " + world.path("ws/.auth")));
    world.prepare("policyc clean");
  }
  world.prepare("rm .auth");
  world.environment["COPY"] = cat("Bearer ", kTaskSecret);
  CHECK(world.task("echo ran $COPY").out == "ran\n");
}

TEST_CASE("a task runs nothing without its secrets, without trust, or from inside a sandbox", "[once]") {
  TaskWorld world;
  world.write("ws/policyc.toml", "[task]\nsetup = 'touch ran'\nsecrets = ['PLAIN', 'ABSENT']\n");
  const auto check_refused = [&](const Outcome& outcome, const std::string& reason) {
    CHECK(outcome.status == 125);
    CHECK_THAT(outcome.err, has(reason));
    CHECK_FALSE(world.exists("ws/ran"));
  };
  check_refused(world.task("touch ran"), "then run: policyc trust");
  world.prepare("policyc trust");
  check_refused(world.task("touch ran"), "the secret ABSENT");
  world.environment["ABSENT"] = "present after all";
  check_refused(world.inside("policyc task -c 'touch ran'"), "already inside a policyc sandbox");
  check_refused(world.task("touch ran", {"--after-setup", world.path("ws")}), "try again");
  CHECK(world.task("test -e ran").status == 0);
}

TEST_CASE("a secret that is a credential is a placeholder in the set-up and absent from the command", "[once]") {
  TaskWorld world;
  const TestHosts hosts;
  const TlsServer server;
  world.environment["SSL_CERT_FILE"] = server.ca_file();
  world.set_up_with(cat("echo $PLAIN >seen; curl -fsS -H \"Key: $PLAIN\" ", server.url("allowed.test")),
                    "setup_allow = ['allowed.test']\n[[credential]]\nenv = 'PLAIN'\nhosts = ['allowed.test']\n");
  const Outcome outcome = world.task("echo ${PLAIN-unset}");
  CHECK(outcome.out == "unset\n");
  CHECK_THAT(outcome.err, !has("is not set"));
  CHECK_THAT(world.read("ws/seen"), has("policyc_"));
  CHECK_THAT(server.requests(), has(cat("Key: ", kTaskSecret)));
  CHECK(world.outside("policyc check --strict ~/.config/policyc/policy.toml").status == 0);
}

TEST_CASE("two tasks at once set up once, and a set-up that was cut short does not count", "[once]") {
  const TaskWorld world;
  world.prepare("mkfifo begun go");
  world.set_up_with("echo >>runs; echo >begun; read <go");
  const Launch task = world.launch({"policyc", "task", "-c", "wc -l <runs"});
  for (const int number : {SIGKILL, SIGTERM}) {
    Process cut_short(task);
    world.prepare("read <begun");
    kill(cut_short.pid(), number);
    CHECK(cut_short.finish().status == 128 + number);
  }
  Process first(task);
  world.prepare("read <begun");
  Process second(task);
  REQUIRE(second.wait_for_output("waiting for another task"));
  world.prepare("echo >go");
  CHECK(first.finish().out == "3\n");
  CHECK(second.finish().out == "3\n");
}

TEST_CASE("a set-up that had to wait stands for the inputs that it ran with", "[once]") {
  const TaskWorld world;
  world.prepare("mkfifo go; echo one >input");
  world.set_up_with("cp input result", "inputs = ['input']\n");
  Process running(world.launch({"policyc", "task", "-c", "echo started; read <go; echo two >input"}));
  REQUIRE(running.wait_for_output("started"));
  Process waiting(world.launch({"policyc", "task", "--fresh", "-c", "cat result; echo one >input"}));
  REQUIRE(waiting.wait_for_output("other tasks to end"));
  world.prepare("echo >go");
  CHECK(running.finish().status == 0);
  CHECK(waiting.finish().out == "two\n");
  CHECK(world.task("cat result").out == "one\n");
}

TEST_CASE("diff takes each new key of a task for a grant", "[once]") {
  const World world;
  world.write("ws/new.toml",
              "[task]\nsetup = 'make'\nsetup_allow = ['a.test']\nsecrets = ['KEY']\ninputs = ['lock']\n");
  const Outcome added = world.policyc({"diff", "/dev/null", "new.toml"});
  CHECK(added.status == 1);
  CHECK_THAT(added.out, has("\"make\"") && has("task.setup_allow") && has("task.secrets") && has("task.inputs"));
  CHECK(world.policyc({"diff", "new.toml", "/dev/null"}).status == 0);
}

TEST_CASE("check finds a set-up host that the command reaches too, and keys that cannot work", "[once]") {
  const World world;
  const auto check = [&](const std::string& text) {
    return world.policyc({"check", world.write("ws/draft.toml", text)}).out;
  };
  CHECK_THAT(check("network.allow = ['a.test']\ntask.setup_allow = ['a.test']"), has("reaches it too"));
  CHECK_THAT(check("task = { setup = ' ', secrets = ['NPM_*'], inputs = ['../lock'] }"),
             has("write a script") && has("no wildcard") && has("inside the workspace"));
}

TEST_CASE("a flood of output leaves a bounded log that still has its end", "[once]") {
  const TaskWorld world;
  world.set_up_with("yes $(printf %0249d 0 | tr 0 '\\a') | head -9000 || true; printf ${PLAIN:0:9}; printf ${PLAIN:9}");
  REQUIRE(world.task("true").status == 0);
  const std::string log =
      world.outside("cat ~/.local/state/policyc/agents/tasks/*.log | tail -n +8300 | cut -c-30").out;
  CHECK_THAT(log, has("lines left out]") && has("\n***\n"));
}

}  // namespace
}  // namespace policyc::test
