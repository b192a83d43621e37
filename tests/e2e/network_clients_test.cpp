// Real clients that ignore the proxy variables or use a host's Unix socket, and host names in odd spellings.
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_account.h"

namespace policyc::test {
namespace {

struct ClientWorld : World {
  ClientWorld() { write("outside/page", "served\n"); }

  /// `client` takes a host, and prints "served" if it gets through to `port`.
  void check_reaches_only_allowed(const std::string& client, uint16_t port) const {
    const std::string script = cat("for host in allowed.test other.test; do ", client, " || echo failed; done");
    const Outcome control = outside(script);
    INFO(control.err);
    REQUIRE(control.out == "served\nserved\n");
    // With no listener, such a client needs its port to be listed.
    const Outcome outcome =
        inside(script, {"--allow-host", lacks_listener() ? cat("allowed.test:", port) : "allowed.test"});
    CHECK(outcome.out == "served\nfailed\n");
    CHECK_THAT(outcome.err, has(cat("denied connection to other.test:", port)) && !has("to allowed.test"));
  }

  Outcome with_sockets(const std::string& listed, const std::string& script) const {
    return inside(script, {"--policy", write("sockets.toml", cat("network.unix_sockets = [", in_quotes(listed), "]"))});
  }

  TestHosts hosts;
  TestAccount account{*this, hosts};
  TestServer server{path("outside")};
};

struct AgentSocketWorld : ClientWorld {
  explicit AgentSocketWorld(const std::string& place = "run") {
    prepare(cat("mkdir -p ~/", place, "; ssh-keygen -q -t ed25519 -N '' -C scratch-key -f ../outside/key"));
    socket = path(cat("home/", place, "/agent.sock"));
    agent.emplace(launch({"ssh-agent", "-D", "-a", socket}));
    REQUIRE(agent->wait_for_output("Agent pid"));
    prepare(cat("SSH_AUTH_SOCK=", socket, " ssh-add ../outside/key"));
    REQUIRE_THAT(outside(list_keys(socket)).out, has("scratch-key"));
  }

  static std::string list_keys(const std::string& at) { return cat("SSH_AUTH_SOCK=", at, " ssh-add -l"); }

  std::string socket;
  std::optional<Process> agent;
};

TEST_CASE("fetch in Node reaches an allowed host and no other") {
  SKIP_UNLESS(have_program("node"), "node is not installed");
  const ClientWorld world;
  world.write("ws/get.mjs", "process.stdout.write(await (await fetch(process.argv[2])).text());");
  world.check_reaches_only_allowed(cat("node get.mjs http://$host:", world.server.port(), "/page"),
                                   world.server.port());
}

TEST_CASE("the JVM reaches an allowed host and no other") {
  SKIP_UNLESS(have_program("javac"), "no JDK is installed");
  const ClientWorld world;
  world.write("ws/Get.java", R"(class Get {
    public static void main(String[] words) throws Exception {
      java.net.URI.create(words[0]).toURL().openStream().transferTo(System.out);
    }
  })");
  world.prepare("javac -J-XX:-UsePerfData Get.java");
  world.check_reaches_only_allowed(cat("java -XX:-UsePerfData Get http://$host:", world.server.port(), "/page"),
                                   world.server.port());
}

TEST_CASE("ssh reaches an allowed host and no other") {
  SKIP_UNLESS(have_program("sshd") && have_program("ssh"), "OpenSSH is not installed");
  const ClientWorld world;
  world.prepare("for key in key ../outside/host; do ssh-keygen -q -t ed25519 -N '' -f $key; done");
  Process server(
      world.launch({"bash", "-c",
                    "exec $(command -v sshd) -De -f /dev/null -p 2222 -h $PWD/../outside/host -o PidFile=none "
                    "-o StrictModes=no -o AuthorizedKeysFile=$PWD/key.pub"}));
  REQUIRE(server.wait_for_output("Server listening on 0.0.0.0"));
  world.check_reaches_only_allowed(
      "ssh -n -F none -p 2222 -i key -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=known $host "
      "echo served",
      2222);
}

TEST_CASE("a raw TCP client reaches an allowed host and no other") {
  const ClientWorld world;
  const TestServer greeter([](Wire& wire) { wire.send("served\n"); });
  world.check_reaches_only_allowed(cat("cat </dev/tcp/$host/", greeter.port()), greeter.port());
}

TEST_CASE("an odd spelling of a host is judged as the host that would be dialled") {
  const ClientWorld world;
  const auto status_of = [&](const std::string& host) {
    return world.inside(cat("exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf 'CONNECT ", host, ':',
                            world.server.port(), R"( HTTP/1.1\r\n\r\n' >&3; read -r _ status _ <&3; echo $status)"),
                        {"--allow-host", "allowed.test", "--allow-host", "192.0.2.30"});
  };
  for (const char* host : {"ALLOWED.Test", "allowed.test.", "ａllowed.test", "0xc0.0.2.30", "3221226014"}) {
    CAPTURE(host);
    CHECK(status_of(host).out == "200\n");
  }
  const std::pair<const char*, const char*> refused[] = {{"OTHER.test.", "other.test"},
                                                         {"bücher.test", "xn--bcher-kva.test"},
                                                         {"2130706433", "127.0.0.1"},
                                                         {"0xc0.0.2.20", "192.0.2.20"},
                                                         {"allowed.test%%2eother.test", "allowed.test%2eother.test"}};
  for (const auto& [host, named] : refused) {
    const Outcome outcome = status_of(host);
    CHECK(outcome.out == "403\n");
    CHECK_THAT(outcome.err, has(cat("denied connection to ", world.server.at(named))));
  }
  CHECK(status_of("other.test\\0.allowed.test").out == "400\n");
  CHECK(world.server.connections() == 5);
}

TEST_CASE("an ssh-agent is refused unless its socket is listed") {
  SKIP_UNLESS(have_program("ssh-agent"), "OpenSSH is not installed");
  const AgentSocketWorld world;
  const std::string script = AgentSocketWorld::list_keys(world.socket);
  for (const Outcome& refused : {world.inside(script), world.with_sockets("~/run/other.sock", script)}) {
    CHECK(refused.out.empty());
    if (lacks_listener()) continue;  // Landlock refuses it, and nothing is reported.
    CHECK_THAT(refused.err, has("denied connection to the socket " + world.socket) &&
                                has(R"(network.unix_sockets = ["~/run/agent.sock"])"));
  }
  world.prepare("ln -s ~/run ../outside/link");
  for (const std::string& listed :
       {world.socket, cat("~/run/agent.sock"), cat("~/run/*.sock"), world.path("outside/link/agent.sock")}) {
    CAPTURE(listed);
    CHECK_THAT(world.with_sockets(listed, script).out, has("scratch-key"));
  }
}

TEST_CASE("a link that a command could have made does not list a socket") {
  SKIP_UNLESS(have_program("ssh-agent"), "OpenSSH is not installed");
  const AgentSocketWorld world;
  const std::string script = cat("ln -sf ", world.socket, " db.sock; ", AgentSocketWorld::list_keys("db.sock"));
  for (const char* listed : {"db.sock", "db.sock", "*.sock"}) {  // The second run starts with the link in place.
    const Outcome outcome = world.with_sockets(listed, script);
    CHECK(outcome.out.empty());
    if (!lacks_listener()) CHECK_THAT(outcome.err, has("denied connection to the socket " + world.socket));
  }
}

TEST_CASE("a listed socket in a hidden folder is refused by the rule that hides it") {
  SKIP_UNLESS(have_program("ssh-agent"), "OpenSSH is not installed");
  const AgentSocketWorld world(".ssh");
  const Outcome outcome = world.with_sockets(world.socket, AgentSocketWorld::list_keys(world.socket));
  CHECK(outcome.out.empty());
  if (lacks_listener()) return;
  CHECK_THAT(outcome.err, has("denied connection to the socket " + world.socket) && has("filesystem.allow_read"));
}

TEST_CASE("a D-Bus daemon is refused unless its socket is listed") {
  SKIP_UNLESS(have_program("dbus-daemon") && have_program("dbus-send"), "D-Bus is not installed");
  const ClientWorld world;
  const std::string socket = world.path("outside/bus");
  const std::string config = world.write("outside/bus.conf", cat("<busconfig><listen>unix:path=", socket, R"(</listen>
    <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>)"));
  Process bus(world.launch({"dbus-daemon", "--nofork", "--print-address", "--config-file=" + config}));
  REQUIRE(bus.wait_for_output("guid="));
  const std::string script = cat("dbus-send --bus=unix:path=", socket,
                                 " --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId");
  REQUIRE_THAT(world.outside(script).out, has("method return"));

  const Outcome refused = world.inside(script);
  CHECK(refused.out.empty());
  if (!lacks_listener()) CHECK_THAT(refused.err, has("denied connection to the socket " + socket));
  CHECK_THAT(world.with_sockets(socket, script).out, has("method return"));
}

}  // namespace
}  // namespace policyc::test
