// A server that one command starts, as the workspace's other commands, other workspaces and the host see it.
#include <sys/socket.h>

#include <csignal>
#include <optional>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kServePage = "python3 -u -m http.server 3000 --bind 127.0.0.1";
constexpr const char* kGetPage = "curl -fsS -m 20 http://localhost:3000/page";
constexpr const char* kListDoors = "find ../tmp -path '*.doors/*'";

struct ServerWorld : World {
  explicit ServerWorld(uid_t user = ordinary_user()) : World(user) { write("ws/page", "served\n"); }

  void begin(const std::string& script, const std::string& policy) {
    server.emplace(launch({"policyc", "run", "--policy", write("server.toml", policy), "-c", script}));
    REQUIRE(server->wait_for_output("Serving"));
  }

  void start(const std::string& script, const std::string& policy = "") {
    begin(script, policy);
    await_notice(cat("test -n \"$(", kListDoors, ")\""));
  }

  /// With no listener, policyc learns of a server a moment after it has started.
  void await_notice(const std::string& condition) const {
    if (lacks_listener()) REQUIRE(eventually(condition));
  }

  Outcome stop(int signal = SIGTERM) {
    kill(server->pid(), signal);
    return server->finish();
  }

  bool eventually(const std::string& condition) const {
    return outside(cat("for _ in {1..400}; do ", condition, " && exit; sleep 0.05; done; false")).status == 0;
  }

  std::optional<Process> server;
};

bool can_serve_pages() { return have_program("python3") && have_program("curl"); }

TEST_CASE("a server from one command answers the next by every way") {
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world(GENERATE(from_range(test_users())));
  world.start(kServePage);
  for (const char* way :
       {"", " --noproxy ''", " --noproxy '' --proxytunnel", " --noproxy '' --socks5-hostname ${HTTP_PROXY#*://}"}) {
    CAPTURE(way);
    const Outcome outcome = world.inside(cat(kGetPage, way));
    CHECK(outcome.out == "served\n");
    CHECK(outcome.err.empty());
  }
  CHECK_FALSE(world.outside(kListDoors).out.empty());
  world.stop();
  CHECK(world.outside(kListDoors).out.empty());
  CHECK(world.inside(kGetPage).status == 7);  // Connection refused.
}

TEST_CASE("a server on one family of loopback is reached by the other") {
  NEEDS_FULL_ENGINE("servers are on the host's loopback");
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world;
  SKIP_UNLESS(world.outside("grep -q . /proc/net/if_inet6").status == 0, "the kernel has no IPv6");
  world.start("python3 -u -m http.server 3000 --bind ::1", "network.listen = [3000]");
  const std::string get = "curl -fsS -m 20 http://127.0.0.1:3000/page";
  CHECK(world.inside(get).out == "served\n");
  CHECK(world.outside(get).out == "served\n");
}

TEST_CASE("a server that never binds is reached too") {
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  ServerWorld world;
  world.write("ws/serve.py", R"(import socket
server = socket.socket()
server.listen()
with open("port", "w") as file:
    print(server.getsockname()[1], file=file)
print("Serving", flush=True)
server.accept()[0].sendall(b"last words")
)");
  world.start("python3 serve.py");
  CHECK(world.inside("cat </dev/tcp/127.0.0.1/$(<port)").out == "last words");
}

TEST_CASE("neither the host nor another workspace reaches an unlisted server") {
  NEEDS_FULL_ENGINE("servers are on the host's loopback");
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world;
  world.start(kServePage, "network.listen = [3001]");
  REQUIRE(world.inside(kGetPage).out == "served\n");
  CHECK(world.outside(kGetPage).status == 7);
  CHECK(world.outside(cat("cd ../outside; policyc run --allow-host localhost -- ", kGetPage)).status == 7);

  const std::string knock =
      cat("python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)"
          ".connect(sys.argv[1])' $(",
          kListDoors, ")");
  REQUIRE(world.outside(knock).status == 0);
  const Outcome outcome = world.inside(
      knock, {"--policy", world.write("all.toml", cat("network.unix_sockets = [", in_quotes(world.path("tmp")), ']'))});
  CHECK(outcome.status != 0);
  if (!lacks_listener()) CHECK_THAT(outcome.err, has("one of policyc's own"));
}

TEST_CASE("a command cannot use the proxy of another run") {
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world;
  const TestServer listed(world.path("ws"));
  const std::string get = cat("curl -fsS -m 20 --noproxy '' -x $(<proxy) http://", listed.at("localhost"), "/page");
  world.start(cat("echo $HTTP_PROXY >proxy; ", get, " >control; ", kServePage),
              cat("network.allow = [", in_quotes(listed.at("localhost")), ']'));
  REQUIRE(world.read("ws/control") == "served\n");
  CHECK(world.inside(cat(get, "; ", kGetPage, " -o /dev/null")).out.empty());
  CHECK(listed.connections() == 1);
}

TEST_CASE("a killed run's door is cleared and a run with no server opens none") {
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world;
  world.inside(kGetPage);
  CHECK(world.outside("find ../tmp -name '*.doors'").out.empty());
  world.start(kServePage);
  world.stop(SIGKILL);
  REQUIRE_FALSE(world.outside(kListDoors).out.empty());
  CHECK(world.eventually(cat("! policyc run -- ", kGetPage, " && test -z \"$(", kListDoors, ")\"")));
}

TEST_CASE("a listed port is on the host's loopback only while a command listens on it") {
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world(GENERATE(from_range(test_users())));
  const TestHosts hosts;
  world.begin(cat("mkfifo next; exec 3<>next; echo Serving soon; for round in 1 2; do read <&3; ", kServePage,
                  " > >(sed -u s/^/$round/) & read <&3; kill $!; wait $!; done"),
              "network.listen = [3000]");
  CHECK(world.outside(kGetPage).status == 7);
  world.prepare("echo >next");
  REQUIRE(world.server->wait_for_output("1Serving"));
  world.await_notice(kGetPage);
  CHECK(world.outside(kGetPage).out == "served\n");
  CHECK(world.outside("curl -m 20 http://own.test:3000/page").status == 7);
  world.prepare("echo >next");
  CHECK(world.eventually(cat("{ ", kGetPage, "; test $? = 7; }")));
  world.prepare("echo >next");
  REQUIRE(world.server->wait_for_output("2Serving"));
  world.await_notice(kGetPage);
  CHECK(world.outside(kGetPage).out == "served\n");
  world.stop();
  CHECK(world.outside(kGetPage).status == 7);
}

TEST_CASE("a listed port that is taken is reported and published once it is free") {
  NEEDS_FULL_ENGINE("servers are on the host's loopback");
  SKIP_UNLESS(can_serve_pages(), "python3 or curl is not installed");
  ServerWorld world;
  UniqueFd taken = bound_socket(SOCK_STREAM, "127.0.0.1", 3002);
  world.start("python3 -u -m http.server 3002", "network.listen = [3002]");
  const std::string get = "curl -fsS -m 20 http://127.0.0.1:3002/page";
  CHECK(world.inside(get, {"--allow-host", "localhost:3002"}).out == "served\n");
  taken.reset();
  CHECK(world.eventually(get));
  CHECK_THAT(world.stop().err, has("cannot publish port 3002 on the host: Address already in use"));
}

}  // namespace
}  // namespace policyc::test
