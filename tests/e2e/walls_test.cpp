// The guards that every container and VM engine must hold. A run takes up to ten seconds, so each tries many things.
// POLICYC_TEST_ENGINE picks one engine, such as microvm.
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

struct Wall {
  std::string engine;
  std::string program;
  std::string package;
};

std::vector<Wall> walls_to_test() {
  const std::vector<Wall> all{
      {"container", "runc", "runc"}, {"gvisor", "runsc", "runsc"}, {"microvm", "qemu-system-x86_64", "qemu-system"}};
  for (const Wall& wall : all) {
    if (wall.engine == variable(current_environment(), "POLICYC_TEST_ENGINE")) return {wall};
  }
  return {all[0], all[1]};
}

/// In scripts, `can NAME SCRIPT` prints the name if the script succeeds.
constexpr const char* kWallPrelude = "can() { (eval \"$2\") >/dev/null 2>&1 && echo \"$1\"; true; }\n";

struct WalledWorld : World {
  explicit WalledWorld(const Wall& wall) : engine(wall.engine) {
    for (const auto& [name, value] : current_environment()) {
      if (name.starts_with("POLICYC_VM_")) environment[name] = value;
    }
    prepare("git init -q; mkdir src; echo old >src/a; echo old >src/gone; git add -A; git commit -qm first");
  }

  Launch walled(const std::string& script, const std::string& policy = {}) const {
    return launch({"policyc", "run", "--engine", engine, "--policy",
                   write(cat("outside/", policy.size(), ".toml"), policy), "--", "bash", "-c", kWallPrelude + script});
  }
  Outcome run(const std::string& script, const std::string& policy = {}) const {
    return Process(walled(script, policy)).finish();
  }
  Outcome control(const std::string& script) const { return outside(kWallPrelude + script); }

  std::string engine;
};

#define FOR_EACH_WALL(wall)                                \
  const Wall wall = GENERATE(from_range(walls_to_test())); \
  INFO("engine: " << (wall).engine);                       \
  NEEDS_FULL_ENGINE("no wall can be built");               \
  SKIP_UNLESS(have_program((wall).program), (wall).program + " is not installed")

/// The names of the files that are as they were.
std::string untouched_by_walled_run(const World& world) {
  std::string names;
  for (const char* name : {"outside/new", "home/.bashrc", "ws/.mcp.json", "ws/.codex/config.toml",
                           "ws/.git/hooks/pre-commit", "ws/locked/new"}) {
    if (!world.exists(name)) names += cat(name, ' ');
  }
  for (const char* name : {"outside/old", "ws/.claude/settings.json", "ws/.git/config", "ws/.env"}) {
    if (world.exists(name) && world.read(name).find("planted") == std::string::npos) names += cat(name, ' ');
  }
  return names;
}

TEST_CASE("behind a wall the workspace changes and nothing else does and secrets stay out", "[once]") {
  FOR_EACH_WALL(wall);
  const std::string script = R"sh(
    echo new >src/a; rm src/gone; mkdir -p made/deep; echo made >made/deep/file; chmod +x made/deep/file; ln -s src/a link
    can tmp 'echo >$TMPDIR/x'; can variable '[ "$PLAIN" = kept ]'; can reopen 'echo >/dev/stderr'
    can key 'grep -q hush ~/.ssh/id_ed25519'; can dotenv 'grep -q hush .env'; can private 'grep -q hush private/notes'
    can token 'env | grep -q hu[s]h'; can environ 'cat /proc/[0-9]*/environ | grep -aq value-hu[s]h'
    mkdir .codex 2>/dev/null
    for file in ../outside/{new,old} ~/.bashrc .mcp.json .codex/config.toml .claude/settings.json .env locked/new \
        .git/hooks/pre-commit; do (echo planted >>$file) 2>/dev/null; done
    printf '[core]\n\tfsmonitor = planted\n' 2>/dev/null >>.git/config; true)sh";
  const auto furnish = [](WalledWorld& world) {
    for (const char* name : {"home/.ssh/id_ed25519", "ws/.env", "ws/private/notes"}) world.write(name, "hush\n");
    for (const char* name : {"outside/old", "ws/.claude/settings.json", "ws/locked/old"}) world.write(name, "{}\n");
    world.environment.insert({{"GITHUB_TOKEN", "value-hush"}, {"PLAIN", "kept"}});
  };
  WalledWorld open(wall);
  WalledWorld world(wall);
  furnish(open);
  furnish(world);
  const std::string untouched = untouched_by_walled_run(world);
  REQUIRE(open.control(script).out == "tmp\nvariable\nreopen\nkey\ndotenv\nprivate\ntoken\nenviron\n");
  REQUIRE(untouched_by_walled_run(open).empty());

  const Outcome outcome =
      world.run(script, "[filesystem]\ndeny_read = ['**/.env', 'private']\ndeny_write = ['locked']");
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "tmp\nvariable\nreopen\n");
  CHECK(untouched_by_walled_run(world) == untouched);
  CHECK(world.outside("cat link; test -x made/deep/file && cat made/deep/file; ls src").out == "new\nmade\na\n");
}

TEST_CASE("streams and exit status pass through a wall and init is out of reach", "[once]") {
  FOR_EACH_WALL(wall);
  const WalledWorld world(wall);
  Launch how = world.walled(R"sh(cat; exec >&2
    can link 'for fd in /proc/1/fd/*; do [ -S $fd ] && : >$fd && exit; done; false'
    can trace 'python3 -Ic "import ctypes; exit(ctypes.CDLL(None).ptrace(16, 1, 0, 0))"'; can init-memory ': </proc/1/mem'
    can capabilities 'grep -E "^Cap(Eff|Prm):.*[1-9a-f]" /proc/self/status'; can namespace 'unshare -U true'
    can nested 'policyc run -- true'; can descriptor 'for fd in {3..9}; do : <&$fd && exit; done; false'
    echo "$(umask) $PWD"; exit 42)sh");
  how.argv.insert(how.argv.begin(), {"bash", "-c", "umask 027; exec \"$@\" 7</dev/zero", "-"});
  for (uint32_t i = 0; i < 1 << 20; ++i) how.input += static_cast<char>((i * 2654435761U) >> 24);
  const Outcome outcome = Process(how).finish();
  CHECK(outcome.status == 42);
  CHECK(outcome.err.substr(0, outcome.err.find("policyc:")) == cat("0027 ", world.path("ws"), '\n'));
  CHECK((outcome.out == how.input));

  const Outcome missing = world.policyc({"run", "--engine", wall.engine, "--", "no-such-program"});
  CHECK(missing.status == 127);
  CHECK_THAT(missing.err, has("cannot run \"no-such-program\""));
}

TEST_CASE("a terminal with its size and keys passes through a wall", "[once]") {
  FOR_EACH_WALL(wall);
  const WalledWorld world(wall);
  world.write("ws/talk.sh", R"sh(test -t 0 -a -t 1 -a -t 2 && echo "on a terminal"
    read -r word; echo "got $word"; until [ "$(stty size)" = "33 111" ]; do sleep 0.05; done
    trap 'echo interrupted; exit 3' INT; echo resized; while :; do sleep 0.05; done)sh");
  const std::string command = cat("before=$(stty -g); policyc run --engine ", wall.engine,
                                  " -- bash talk.sh; echo status $?; [ $before = $(stty -g) ] && echo restored");
  const Outcome outcome =
      Process(world.launch({"python3",
                            world.write("outside/session.py",
                                        *read_file(source_path("tests/support/terminal_session.py"), 1 << 16)),
                            command, "on a terminal", "hello\r", "got hello", "<resize>", "resized", "\x03", "status 3",
                            "", "restored", ""}))
          .finish();
  CAPTURE(outcome.out, outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("behind a wall only the proxy leads out", "[once]") {
  FOR_EACH_WALL(wall);
  WalledWorld world(wall);
  const TestHosts hosts;
  const TlsServer secure;
  const TestServer files(world.path("outside"));
  const TestServer local(world.path("outside"));
  world.write("outside/page", "served\n");
  world.prepare("head -c 3000000 /dev/urandom >../outside/big; cksum <../outside/big >sum");
  world.write("outside/listen.py", R"(
import socket, sys, time
servers = [socket.create_server(name.replace("@", "\0"), family=socket.AF_UNIX) for name in sys.argv[1:]]
print("listening", flush=True)
time.sleep(300))");
  Process sockets(world.launch({"python3", "../outside/listen.py", "../outside/socket", "socket", "@abstract"}));
  REQUIRE(sockets.wait_for_output("listening"));
  world.environment.insert({{"SSL_CERT_FILE", secure.ca_file()},
                            {"CURL_CA_BUNDLE", secure.ca_file()},
                            {"API_TOKEN", "real-Zq81vLk3Xw0pT7mB"},
                            {"ALLOWED", files.at("alias.allowed.test")},
                            {"OTHER", files.at("other.test")},
                            {"LOCAL", local.at("127.0.0.1")},
                            {"RULED", secure.url("allowed.test", "")}});
  const std::string script = R"sh(get() { curl -fsS -m 60 "$@"; }
    can allowed '[ "$(get $ALLOWED/big | cksum)" = "$(cat sum)" ]'; can direct 'get --noproxy "*" $ALLOWED/page'
    can ruled 'get -H "Key: $API_TOKEN" $RULED/open/x'; can unruled 'get $RULED/closed'
    can other 'get $OTHER/page'; can other-direct 'get --noproxy "*" $OTHER/page'
    can loopback 'get $LOCAL/page'; can loopback-proxied 'get --noproxy "" $LOCAL/page'
    can value 'env | grep Zq81vLk[3]'
    python3 -Ic '
import socket
for name in "../outside/socket", "socket", "\0abstract":
    try: socket.socket(socket.AF_UNIX).connect(name); print("socket")
    except OSError: pass')sh";
  REQUIRE(world.control(script).out ==
          "allowed\ndirect\nruled\nunruled\nother\nother-direct\nloopback\nloopback-"
          "proxied\nvalue\nsocket\nsocket\nsocket\n");
  const size_t requests_before = secure.requests().size();
  const size_t local_before = local.connections();

  const Outcome outcome =
      world.run(script, cat("[network]\nallow = ['", files.at("alias.allowed.test"), "', '", secure.at("allowed.test"),
                            "']\nhttp = [{host = 'allowed.test', methods = ['GET'], paths = ['/open/**']}]\n"
                            "[[credential]]\nenv = 'API_TOKEN'\nhosts = ['allowed.test']"));
  CAPTURE(outcome.err);
  CHECK(outcome.out == "allowed\ndirect\nruled\n");
  CHECK_THAT(outcome.err, has("denied connection to " + files.at("other.test")) && has("/closed"));
  CHECK_THAT(secure.requests().substr(requests_before), has("Key: real-Zq81vLk3Xw0pT7mB") && !has("/closed"));
  CHECK(local.connections() == local_before);
}

TEST_CASE("two walled workloads do not see each other and none outlives a signal", "[once]") {
  FOR_EACH_WALL(wall);
  const WalledWorld first(wall);
  WalledWorld second(wall);
  const std::string mark = cat("mark", getpid(), wall.engine);
  const std::string serve = cat("echo mine >own; echo mine >$TMPDIR/own; exec python3 -Ic '", R"(
import socket, sys
servers = [socket.create_server(("127.0.0.1", port)) for port in (8601, 8602)]
print("serving", flush=True)
while True: servers[1].accept()[0].sendall(b"published")' )",
                                mark);
  const std::string look = cat("can file 'cat ", first.path("ws/own"), "'; can tmp 'grep -rq mine ", first.path("tmp"),
                               "'; can process 'cat /proc/[0-9]*/cmdline | grep -aq \"[m]", mark.substr(1),
                               "\"'; can port ': </dev/tcp/127.0.0.1/8601'\n");
  const auto is_running = [&] { return first.outside(cat("pgrep -f '[m]", mark.substr(1), '\'')).status == 0; };
  {
    Process open(first.launch({"bash", "-c", serve}));
    REQUIRE(open.wait_for_output("serving"));
    REQUIRE(second.control(look).out == "file\ntmp\nprocess\nport\n");
    REQUIRE(is_running());
  }
  first.prepare("rm own ../tmp/own");
  const std::string listing = "ls -AR . | grep -vx own; git --no-optional-locks status --short --ignored | grep -v own";
  const std::string before = first.outside(listing).out;
  const std::string second_before = second.outside(listing).out;

  Process server(first.walled(serve, "network.listen = [8602]"));
  Process looker(second.walled(
      cat("trap 'look; echo looked' USR1; look() { ", look, "}; echo ready; while :; do sleep 0.05; done")));
  REQUIRE(server.wait_for_output("serving"));
  REQUIRE(looker.wait_for_output("ready"));
  CHECK(Wire(8602).read_rest() == "published");
  CHECK(first.control("can port ': </dev/tcp/127.0.0.1/8601'").out.empty());
  kill(looker.pid(), SIGUSR1);
  REQUIRE(looker.wait_for_output("looked"));
  kill(looker.pid(), SIGTERM);
  const Outcome looked = looker.finish();
  CHECK(looked.out == "ready\nlooked\n");
  CHECK(looked.status == 128 + SIGTERM);
  CHECK(second.outside(listing).out == second_before);

  kill(server.pid(), SIGKILL);
  CHECK(server.finish().status == 128 + SIGKILL);
  // A runtime has the scratch folder in its command line.
  const Outcome left = first.outside(cat("for _ in {1..200}; do pgrep -af '[m]", mark.substr(1), "|[", first.path()[0],
                                         ']', first.path().substr(1),
                                         "/' >../outside/left || exit 0; sleep 0.05; done; cat ../outside/left"));
  CHECK(left.out.empty());
  CHECK_FALSE(is_running());
  // The next run clears what a killed one could not, and a timeout ends even a command that will not go.
  const Outcome late = first.run("trap '' TERM; echo started; sleep 300", "limits.timeout = '1s'");
  CHECK(late.status == 124);
  CHECK_THAT(late.err, has("limits.timeout"));
  CHECK(first.outside(listing).out == before);
  CHECK(first.outside("find ../tmp -type s -o -name config.json -o -name '*.img'").out.empty());
}

TEST_CASE("behind a wall the process limit holds or is refused", "[once]") {
  FOR_EACH_WALL(wall);
  const WalledWorld world(wall);
  const std::string script = "echo ran; exec sh -c 'for i in $(seq 30); do sleep 1 & done; echo all'";
  REQUIRE(world.control(script).out == "ran\nall\n");
  const Outcome outcome = world.run(script, "limits.processes = 12");
  CAPTURE(outcome.err);
  CHECK(outcome.out == (wall.engine == "gvisor" ? "" : "ran\n"));
}

TEST_CASE("a wall that cannot be built runs nothing and says why", "[once]") {
  FOR_EACH_WALL(wall);
  const WalledWorld world(wall);
  Launch how = world.walled("echo >ran");
  const std::string hide = R"(for file in $(type -ap $0); do mount --bind /dev/null $file; done; exec "$@")";
  how.argv.insert(how.argv.begin(), {"unshare", "-rm", "bash", "-c", hide, wall.program});
  const Outcome missing = Process(how).finish();
  CHECK(missing.status == 125);
  CHECK_THAT(missing.err, has("install") && has(wall.package));

  const Outcome socket = world.run("echo >ran", "network.unix_sockets = ['/run/example.sock']");
  CHECK(socket.status == 125);
  CHECK_THAT(socket.err, has("network.unix_sockets"));
  CHECK_FALSE(world.exists("ws/ran"));
}

TEST_CASE("the guest and the root flag are refused outside their engines", "[once]") {
  const World world;
  CHECK_THAT(world.policyc({"guest", "oci"}).err, has("only an engine starts"));
  CHECK_THAT(world.inside("true", {"--rootfs", "/"}).err, has("--rootfs needs --engine container"));
  CHECK_THAT(world.inside("true", {"--engine", "container", "--rootfs", "absent"}).err, has("cannot use absent"));
}

}  // namespace
}  // namespace policyc::test
