// The threads that serve a container or a VM, which a sanitized executable cannot start, as it is linked dynamically.
// scripts/test-sanitizers builds this file under TSan.
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/proxy/proxy.h"
#include "runtime/vm/console.h"
#include "tests/support/catch.h"
#include "tests/support/network_samples.h"
#include "tests/support/test_server.h"

namespace policyc::test {
namespace {

TEST_CASE("a console keeps a monitor's last words and ends one that falls silent", "[once]") {
  const bool falls_silent = GENERATE(true, false);
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  UniqueFd output(ends[0]);
  const UniqueFd input(ends[1]);
  must(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const UniqueFd heard(ends[0]);
  const UniqueFd spoken(ends[1]);
  // More than a pipe holds, so the console has read most of it when the monitor says that it has spoken.
  const std::string speech = cat(std::string(1 << 18, 'x'), "\nlast words\r\n");
  JailedProcess monitor({.files = {-1, input.get(), spoken.get()}, .wants_namespaces = false}, [&] {
    write_all(STDOUT_FILENO, speech);
    write_all(STDERR_FILENO, "!");
    for (const char pulse = 0;; usleep(1000)) {
      if (!falls_silent) write_all(STDOUT_FILENO, {&pulse, 1});
    }
  });
  Console console(std::move(output), monitor, std::chrono::seconds(falls_silent ? 2 : 60));

  pollfd awaited{falls_silent ? monitor.pidfd() : heard.get(), POLLIN, 0};
  REQUIRE(poll(&awaited, 1, 60'000) == 1);
  console.finish();
  CHECK(console.fell_silent() == falls_silent);
  CHECK(console.last_lines().ends_with("| last words"));
}

TEST_CASE("the proxy adopts clients from several threads while it serves others", "[once]") {
  constexpr int kThreads = 4;
  constexpr int kRounds = 40;
  const TestHosts hosts;
  const TestServer server([](Wire& wire) { wire.send(wire.read_through("!")); });
  const NetworkPolicy policy = network_policy({"allowed.test"});
  std::atomic<int> denials = 0;
  std::atomic<int> echoes = 0;
  {
    Proxy proxy(policy, {}, [&denials](const Denial&) { ++denials; });
    const auto tunnel_to = [&](const char* host) {
      std::array<int, 2> ends{};
      must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a pair of sockets");
      Wire wire{UniqueFd(ends[0])};
      wire.send(cat("CONNECT ", server.at(host), " HTTP/1.1\r\n\r\n"));
      if (!proxy.adopt(UniqueFd(ends[1]), nullptr) || wire.read_through("\r\n\r\n").find(" 200 ") == std::string::npos)
        return;
      wire.send("hello!");
      if (wire.read_through("!") == "hello!") ++echoes;
    };
    std::array<std::jthread, kThreads> clients;
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        for (int round = 0; round < kRounds; ++round) tunnel_to(round % 2 == 0 ? "allowed.test" : "other.test");
      });
    }
  }
  CHECK(echoes == kThreads * kRounds / 2);
  CHECK(denials == kThreads * kRounds / 2);
}

}  // namespace
}  // namespace policyc::test
