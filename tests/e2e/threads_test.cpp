// Keeps all of policyc's threads busy at once. scripts/test-sanitizers runs these under TSan, which can report a race
// only between calls that overlap.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// `in_a_crowd(rounds, step)` runs `step(name)` in 12 processes that start together, and prints how many had no error.
constexpr const char* kCrowd = R"(import os, socket, subprocess, sys, threading, traceback
def refused(action):
    try:
        action()
    except OSError:
        return True
    return False
def in_a_crowd(rounds, step):
    gate, opener = os.pipe()
    children = []
    for member in range(12):
        children.append(os.fork())
        if children[-1] == 0:
            os.close(opener)
            os.read(gate, 1)
            try:
                for turn in range(rounds):
                    step(f"m{member}t{turn}")
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
    os.close(opener)
    print(sum(os.waitpid(child, 0)[1] == 0 for child in children), "finished", flush=True)
)";

constexpr const char* kAllFinished = "12 finished\n";

TEST_CASE("a crowd of processes changes files and is refused others at once") {
  NEEDS_LISTENER("no thread answers calls");
  SKIP_UNLESS(have_program("python3") && have_program("git"), "python3 or git is not installed");
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q; mkdir src");
  world.write("ws/crowd.py", cat(kCrowd, R"(
def step(name):
    for folder in ".", "src", "/tmp":
        path = f"{folder}/{name}"
        os.umask(0o027)
        os.mkdir(path)
        with open(f"{path}/a", "w") as file:
            file.write(name)
        assert os.stat(f"{path}/a").st_mode & 0o777 == 0o640
        os.rename(f"{path}/a", f"{path}/b")
        os.link(f"{path}/b", f"{path}/c")
        os.symlink("c", f"{path}/d")
        os.chmod(f"{path}/d", 0o600)
        os.utime(f"{path}/d", (1, 1))
        os.truncate(f"{path}/d", 1)
        for entry in "bcd":
            os.unlink(f"{path}/{entry}")
        os.rmdir(path)
    open(f".git/{name}", "w").close()
    assert refused(lambda: open(".mcp.json", "w"))
    assert refused(lambda: open(f".git/hooks/{name}", "w"))
    os.makedirs(f"{name}/.claude")
    open(f"{name}/.claude/settings.json", "w").close()
    for end in os.openpty():
        os.close(end)
    # Git takes its lock once, and gives up if another has it.
    subprocess.run(["git", "config", "user.name", name], stderr=subprocess.DEVNULL)
in_a_crowd(6, step)
)"));
  const Outcome outcome = world.with_own_tmp("policyc run -- python3 crowd.py");
  CAPTURE(outcome.err);
  CHECK(outcome.out == kAllFinished);
  CHECK(outcome.status == 0);
  CHECK_FALSE(world.exists("ws/.mcp.json"));
  CHECK(world.outside("git config user.name").out.starts_with("m"));
}

TEST_CASE("a crowd of processes meets at FIFOs and Unix sockets at once") {
  NEEDS_LISTENER("no thread answers calls");
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world;
  world.write("ws/crowd.py", cat(kCrowd, R"(
def step(name):
    os.mkfifo(name)
    reader = threading.Timer(0.02, lambda: os.close(os.open(name, os.O_RDONLY)))
    reader.start()
    os.close(os.open(name, os.O_WRONLY | os.O_CREAT))  # This blocks one of the supervisor's threads.
    reader.join()
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(name + ".socket")
        server.listen()
        client.connect(name + ".socket")
        client.sendall(name.encode())
        assert server.accept()[0].recv(64) == name.encode()
in_a_crowd(10, step)
)"));
  const Outcome outcome = world.inside("python3 crowd.py");
  CHECK(outcome.out == kAllFinished);
  CHECK(outcome.err == "");
  CHECK(outcome.status == 0);
}

TEST_CASE("two runs serve and visit and use the proxy at once while approvals change") {
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world;
  const TestHosts hosts;
  const TestServer server([](Wire& wire) { wire.send(wire.read_through("!")); });
  world.write("ws/crowd.py", cat(kCrowd, "far = ", server.port(), "\nis_supervised = ", lacks_listener() ? 0 : 1, R"(
import contextlib, socketserver, time
mine, theirs = int(sys.argv[1]), int(sys.argv[2])
def echoes(connection):
    with connection:
        connection.sendall(b"hello!")
        return connection.recv(6, socket.MSG_WAITALL) == b"hello!"
def tunnel(host, port=far):
    connection = socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].rsplit(":", 1)[1])))
    connection.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += connection.recv(1) or b"\r\n"
    return connection if b" 200 " in head else None
def step(name):
    with socket.create_server(("127.0.0.1", 0)) as own, socket.create_connection(own.getsockname()):
        own.accept()[0].close()
    wait_until(they_answer)  # On a busy machine, the proxy may give up on their door.
    if is_supervised:  # Or else a direct client reaches only the servers that were there before its run.
        wait_until(lambda: echoes(socket.create_connection(("127.0.0.1", theirs))))
    assert echoes(tunnel("allowed.test"))
    assert tunnel(name + ".test") is None
    assert socket.gethostbyname(name + ".allowed.test").startswith("198.1")
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(self.request.recv(6, socket.MSG_WAITALL))
class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 64
def wait_until(condition):
    deadline = time.time() + 60
    while True:
        with contextlib.suppress(ConnectionError):
            if condition():
                return
        assert time.time() < deadline
        time.sleep(0.02)
def they_answer():
    connection = tunnel("localhost", theirs)
    return connection is not None and echoes(connection)
serving = os.fork()
if serving == 0:
    Server(("127.0.0.1", mine), Echo).serve_forever()
wait_until(they_answer)
in_a_crowd(4, step)
open(f"done{mine}", "w").close()
wait_until(lambda: os.path.exists(f"done{theirs}"))
os.kill(serving, 9)
os.waitpid(serving, 0)
)"));
  world.write("policy.toml", cat("[network]\nallow = [", in_quotes(server.at("allowed.test")),
                                 ", \"*.allowed.test\"]\nlisten = [3000, 3001]\n"));
  const Outcome outcome = world.outside(R"(
    policyc run --policy ../policy.toml -- python3 crowd.py 3000 3001 & first=$!
    policyc run --policy ../policy.toml -- python3 crowd.py 3001 3000 & second=$!
    while kill -0 $first 2>/dev/null; do
      policyc allow other.test; sleep 0.05; policyc allow --revoke other.test
    done >/dev/null 2>&1
    wait $first && wait $second)");
  CAPTURE(outcome.err);
  CHECK(outcome.out == cat(kAllFinished, kAllFinished));
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, has("denied connection to m"));
}

}  // namespace
}  // namespace policyc::test
