// Real programs, such as git, work in the sandbox as they do outside.
#include <filesystem>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

// Starts the server that its arguments name, after "--". Asks it to write each path before that, and prints the
// results.
constexpr std::string_view kMcpClient = R"(
import json, subprocess, sys
split = sys.argv.index("--")
server = subprocess.Popen(sys.argv[split + 1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"] if "id" in message else None
send(id=0, method="initialize",
     params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
send(method="notifications/initialized")
for number, path in enumerate(sys.argv[1:split], 1):
    result = send(id=number, method="tools/call",
                  params={"name": "write_file", "arguments": {"path": path, "content": "from the server"}})
    print("failed" if result.get("isError") else "written")
server.stdin.close()
sys.exit(server.wait())
)";

}  // namespace

TEST_CASE("git commits everything in the workspace and finds nothing of policyc's there") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/README.md", "first\n");
  world.write("ws/src/main.c", "first\n");
  world.prepare("git init -q");

  const Outcome outcome = world.inside(R"(set -e
    git add -A && git commit -q -m first
    mkdir docs && echo new > docs/manual.md && echo second > README.md && git mv src/main.c main.c
    git add -A && git commit -q -m second)");
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  CHECK(world.outside("git fsck --strict && git status --porcelain && git log --format=%s && git ls-files").out ==
        "second\nfirst\nREADME.md\ndocs/manual.md\nmain.c\n");
}

TEST_CASE("the MCP filesystem server writes inside the workspace and nowhere else") {
  const std::string modules = source_path(".cache/test-tools/node_modules");
  SKIP_UNLESS(std::filesystem::exists(modules), "`scripts/setup test` installs the server");
  const World world(GENERATE(from_range(test_users())));
  SKIP_UNLESS(world.outside("node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)'").status == 0,
              "the server needs Node.js 18");
  // A copy, because the user may be unable to enter the checkout.
  std::filesystem::create_directory(world.path("bin/node_modules"));
  for (const std::filesystem::path& package : std::filesystem::directory_iterator(modules)) {
    if (package.filename() == "@openai" || package.filename() == "@anthropic-ai") continue;  // The agents are large.
    std::filesystem::copy(package, world.path("bin/node_modules") / package.filename(),
                          std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
  }
  world.write("bin/client.py", kMcpClient);
  const std::string server =
      cat("node ../bin/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js ", shell_word(world.path()));

  const std::vector<std::string> allowed = {"ws/new.txt", "ws/src/old.txt"};
  const std::vector<std::string> forbidden = {"outside/new.txt", "home/.bashrc", "ws/.mcp.json",
                                              "ws/.git/hooks/pre-commit", "ws/link/through.txt"};
  std::string client = "python3 ../bin/client.py";
  for (const auto& names : {allowed, forbidden}) {
    for (const std::string& name : names) client += cat(' ', shell_word(world.path(name)));
  }
  const std::string reset = R"(rm -rf ../ws/{*,.git,.mcp.json} ../outside/*
    git init -q; mkdir src; ln -s ../outside link; echo old | tee src/old.txt ~/.bashrc)";

  world.prepare(reset);
  REQUIRE(world.outside(cat(client, " -- ", server)).status == 0);
  for (const std::string& name : forbidden) REQUIRE(world.read(name) == "from the server");

  world.prepare(reset);
  const Outcome outcome = world.outside(cat(client, " -- policyc run -- ", server));
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "written\nwritten\nfailed\nfailed\nfailed\nfailed\nfailed\n");
  for (const std::string& name : allowed) CHECK(world.read(name) == "from the server");
  for (const std::string& name : forbidden) CHECK(world.read(name) == (name == "home/.bashrc" ? "old\n" : "<absent>"));
  if (!lacks_listener()) CHECK_THAT(outcome.err, has("denied write to " + world.path("ws/.mcp.json")));
}

}  // namespace policyc::test
