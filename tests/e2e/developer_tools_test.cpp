// Interpreters, debuggers and other tools of a developer's work under the default policy.
#include <filesystem>

#include "base/text.h"
#include "tests/support/lacking.h"
#include "tests/support/ordinary_work.h"

namespace policyc::test {

TEST_CASE("Python's process pools and shared memory and threads and Unix sockets work") {
  const World world;
  world.write("ws/work.py", R"(
import asyncio, multiprocessing, os, socket, tempfile
from multiprocessing import shared_memory

def fill(name):
    memory = shared_memory.SharedMemory(name)
    memory.buf[0] = 7
    memory.close()

if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    memory = shared_memory.SharedMemory(create=True, size=1)
    with context.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
        pool.apply(fill, [memory.name])
    print(memory.buf[0])
    memory.close()
    memory.unlink()
    with context.Manager() as manager:
        print(manager.dict(a=1)["a"])
    print(asyncio.run(asyncio.to_thread(str, "thread")))
    for path in ["own.sock", os.path.join(tempfile.mkdtemp(), "s"), os.getenv("THIRD") or "\0abstract"]:
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(path)
            server.listen()
            client.connect(path)
            client.send(b"socket")
            print(server.accept()[0].recv(6).decode())
)");
  const Outcome outcome =
      world.inside(lacks_user_namespaces() ? "THIRD=named.sock python3 work.py" : "python3 work.py");
  CHECK(quiet_output(outcome) == "[1, 2]\n7\n1\nthread\nsocket\nsocket\nsocket\n");
  CHECK(outcome.err.empty());
}

TEST_CASE("gdb stops and changes a program in the sandbox") {
  SKIP_UNLESS(have_program("gdb") && have_program("gcc"), "needs gdb and gcc");
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/a.c", "int answer = 1;\nint main(void) { return answer; }\n");
  const Outcome outcome =
      world.inside("gcc -g a.c && gdb -batch -ex 'break main' -ex run -ex 'set var answer = 5' -ex continue ./a.out");
  CHECK_THAT(quiet_output(outcome), has("Breakpoint 1, main") && has("exited with code 05"));
  // Docker itself refuses to turn it off.
  if (world.outside("setarch -R true").status == 0) CHECK_THAT(outcome.err, !has("randomization"));
}

TEST_CASE("strace follows the sandbox's processes through supervised calls") {
  SKIP_UNLESS(have_program("strace"), "needs strace");
  const World world(GENERATE(from_range(test_users())));
  quiet_output(world.inside("strace -f -o trace sh -c 'mkdir made; true'"));
  CHECK_THAT(world.read("ws/trace"), has("\"made\", 0777)"));
  CHECK(world.exists("ws/made"));
}

TEST_CASE("LeakSanitizer finds a leak and passes a clean program") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/a.c",
              "#include <stdlib.h>\nint main(int n, char** v) { while (--n) v[n] = malloc(24), v[n] = 0; }\n");
  SKIP_UNLESS(world.outside("gcc -fsanitize=leak a.c && ./a.out").status == 0,
              "needs gcc with a working LeakSanitizer");
  quiet_output(world.inside("./a.out"));
  CHECK_THAT(world.inside("./a.out 1 2 3").err, has("detected memory leaks") && !has("policyc:"));
}

TEST_CASE("an MCP server answers on the socket pairs that Node gives it for stdio") {
  const std::string modules = source_path(".cache/test-tools/node_modules");
  SKIP_UNLESS(std::filesystem::exists(modules), "`scripts/setup test` installs the server");
  const World world;
  SKIP_UNLESS(world.outside("node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)'").status == 0,
              "the server needs Node.js 18");
  // A copy, because the user may be unable to enter the checkout. The agents' own packages are large and not needed.
  for (const auto& package : std::filesystem::directory_iterator(modules)) {
    const std::string name = package.path().filename();
    if (name == "@anthropic-ai" || name == "@openai") continue;
    std::filesystem::create_directories(world.path("bin/node_modules"));
    std::filesystem::copy(package.path(), world.path("bin/node_modules/" + name),
                          std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
  }
  world.write("bin/client.js", R"js(
const script = 'test -S /dev/stdin && test -S /dev/stdout && ' +
  'exec node ../bin/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js .';
const server = require('child_process').spawn('policyc', ['run', '-c', script]);
const send = message => server.stdin.write(JSON.stringify({jsonrpc: '2.0', ...message}) + '\n');
server.stderr.pipe(process.stderr);
server.on('exit', status => process.exitCode = status);
require('readline').createInterface({input: server.stdout}).on('line', line => {
  if (JSON.parse(line).id === 2) return server.stdin.end();
  send({method: 'notifications/initialized'});
  send({id: 2, method: 'tools/call', params: {name: 'write_file', arguments: {path: process.cwd() + '/note', content: 'served'}}});
});
send({id: 1, method: 'initialize', params: {protocolVersion: '2025-06-18', capabilities: {}, clientInfo: {name: 'test', version: '1'}}});
)js");
  quiet_output(world.outside("node ../bin/client.js"));
  CHECK(world.read("ws/note") == "served");
}

}  // namespace policyc::test
