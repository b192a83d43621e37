#include "runtime/guest/link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>

#include "base/files.h"
#include "base/text.h"
#include "runtime/guest/guest_job.h"
#include "runtime/guest/host_link.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

std::pair<UniqueFd, UniqueFd> linked_sockets() {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()), "make a socket pair");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::string what_has_arrived(const UniqueFd& socket) {
  std::string bytes;
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; (size = read(socket.get(), buffer.data(), buffer.size())) > 0;)
    bytes.append(buffer.data(), size);
  return bytes;
}

bool is_at_its_end(const UniqueFd& socket) {
  char byte = 0;
  return recv(socket.get(), &byte, 1, MSG_PEEK) == 0;
}

/// One turn of a link whose new streams lead to `servers`.
void turn_link(Link& link, std::vector<UniqueFd>& servers) {
  std::vector<pollfd> none;
  link.turn(none, 0);
  for (Frame frame; link.receive(frame);) {
    if (frame.kind != FrameKind::kOpen) continue;
    auto [ours, theirs] = linked_sockets();
    servers.push_back(std::move(theirs));
    link.accept(frame.number, std::move(ours));
  }
}

struct BothLinkEnds {
  UniqueFd connect() {
    auto [ours, theirs] = linked_sockets();
    guest.open(std::move(ours), "");
    settle();
    return std::move(theirs);
  }
  void settle() {
    for (int i = 0; i < 6; ++i) {
      turn_link(guest, servers);
      turn_link(host, servers);
    }
  }

  std::pair<UniqueFd, UniqueFd> wire = linked_sockets();
  Link host{std::move(wire.first), Link::End::kHost};
  Link guest{std::move(wire.second), Link::End::kGuest};
  std::vector<UniqueFd> servers;
};

std::string raw_frame(FrameKind kind, uint32_t number, const std::string& payload = {}) {
  return cat(static_cast<char>(kind), big_endian(number, 4), big_endian(payload.size(), 4), payload);
}

/// What the host says to these bytes from a guest; empty if it takes them.
std::string host_link_verdict(std::string_view bytes) {
  auto [ours, theirs] = linked_sockets();
  Link host(std::move(ours), Link::End::kHost);
  std::vector<UniqueFd> servers;
  try {
    while (!bytes.empty()) {
      bytes.remove_prefix(must(write(theirs.get(), bytes.data(), std::min<size_t>(bytes.size(), 4001)), "write"));
      turn_link(host, servers);
    }
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("a stalled stream holds a bounded amount and blocks no other") {
  BothLinkEnds ends;
  const UniqueFd stalled = ends.connect();
  const UniqueFd lively = ends.connect();
  std::string sent;
  for (char letter = 0;; ++letter) {
    const std::string piece(30'000, letter);
    const ssize_t size = write(stalled.get(), piece.data(), piece.size());
    if (size < 0) break;
    sent.append(piece, 0, size);
    REQUIRE(sent.size() < 16 * Link::kWindow);
    ends.settle();
  }
  REQUIRE(write_all(lively.get(), "ping"));
  ends.settle();
  CHECK(what_has_arrived(ends.servers.at(1)) == "ping");

  std::string received;
  for (int i = 0; i < 100 && received.size() < sent.size(); ++i) {
    received += what_has_arrived(ends.servers.at(0));
    ends.settle();
  }
  CHECK((received == sent));
}

TEST_CASE("a stream that has ended one way still carries the answer") {
  BothLinkEnds ends;
  const UniqueFd client = ends.connect();
  REQUIRE(write_all(client.get(), "question"));
  shutdown(client.get(), SHUT_WR);
  ends.settle();
  CHECK(what_has_arrived(ends.servers.at(0)) == "question");
  CHECK(is_at_its_end(ends.servers.at(0)));
  REQUIRE(write_all(ends.servers.at(0).get(), "answer"));
  ends.servers.clear();
  ends.settle();
  CHECK(what_has_arrived(client) == "answer");
  CHECK(is_at_its_end(client));
}

TEST_CASE("closed streams make room for new ones") {
  BothLinkEnds ends;
  for (size_t i = 0; i < Link::kMaxStreams + 10; ++i) {
    REQUIRE(ends.guest.can_open());
    const UniqueFd client = ends.connect();
    ends.servers.clear();
  }
}

TEST_CASE("the host refuses a guest that breaks the link's rules") {
  using enum FrameKind;
  const std::string open = raw_frame(kOpen, 5);
  CHECK(host_link_verdict(open + raw_frame(kData, 5, "x") + raw_frame(kEnd, 5) + raw_frame(kClose, 5)).empty());

  CHECK_THAT(host_link_verdict(std::string(9, '\xff')), has("unknown kind"));
  CHECK_THAT(host_link_verdict(cat(static_cast<char>(kDone), std::string(8, '\x7f'))), has("too long"));
  CHECK_THAT(host_link_verdict(raw_frame(kNotice, 0, std::string(Link::kMaxText + 1, 'x'))), has("too long"));
  CHECK_THAT(host_link_verdict(raw_frame(kData, 5, "x")), has("no stream"));
  CHECK_THAT(host_link_verdict(open + raw_frame(kClose, 5) + raw_frame(kData, 5, "x")), has("no stream"));
  CHECK_THAT(host_link_verdict(open + raw_frame(kEnd, 5) + raw_frame(kData, 5, "x")), has("more data"));
  CHECK_THAT(host_link_verdict(open + raw_frame(kCredit, 5, big_endian(1, 4))), has("credit"));
  for (const uint32_t number : {1, 4, 5})
    CHECK_THAT(host_link_verdict(open + raw_frame(kOpen, number)), has("bad stream"));

  std::string flood = open;
  for (int i = 0; i < 128; ++i) flood += raw_frame(kData, 5, std::string(Link::kMaxData, 'x'));
  CHECK_THAT(host_link_verdict(flood), has("more data"));
  std::string crowd;
  for (uint32_t i = 0; i <= Link::kMaxStreams; ++i) crowd += raw_frame(kOpen, 5 + (2 * i));
  CHECK_THAT(host_link_verdict(crowd), has("too many streams"));
}

bool host_takes(int guest, const std::string& frame) {
  return send(guest, frame.data(), frame.size(), MSG_NOSIGNAL) > 0;
}

/// Why the host ends a guest that says its command has ended, and then does `linger`. Nobody reads the output.
std::string verdict_on_lingering(std::chrono::seconds stop_time, const std::function<void(int)>& linger) {
  using enum FrameKind;
  const Scratch scratch;
  auto [ours, guest] = linked_sockets();
  const pid_t host = must(fork(), "fork");  // A `HostLink` takes the signals and the standard streams.
  if (host == 0) {
    guest.reset();
    try {
      const auto [unread, output] = make_pipe();
      must(dup2(UniqueFd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO), "redirect");
      for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) must(dup2(output.get(), stream), "redirect");
      const Policy policy{.places = {scratch.path("ws"), scratch.path("home"), scratch.path("private")}};
      const Plan plan{};
      const Job job{policy, plan, {"true"}, "/"};
      Report report;
      HostLink(job, report).serve(UniqueFd(fcntl(ours.get(), F_DUPFD_CLOEXEC, 3)), {.stop_time = stop_time});
    } catch (const std::exception& error) {
      scratch.write("verdict", error.what());
    }
    _exit(0);
  }
  ours.reset();
  must(fcntl(guest.get(), F_SETFL, 0), "make a socket block");
  write_all(guest.get(), raw_frame(kHello, kLinkVersion) + raw_frame(kStarted, 0) + raw_frame(kEnded, 0));
  linger(guest.get());
  kill(host, SIGKILL);
  waitpid(host, nullptr, 0);
  return scratch.read("verdict");
}

TEST_CASE("a guest whose command has ended cannot stay by writing a little now and then") {
  const auto trickle = [](int guest) {
    for (int i = 0; i < 400 && host_takes(guest, raw_frame(FrameKind::kData, STDOUT_FILENO, "x")); ++i) {
      pollfd hung_up{guest, 0, 0};
      poll(&hung_up, 1, 50);
    }
  };
  CHECK_THAT(verdict_on_lingering(std::chrono::seconds(1), trickle), has("did not finish within"));
}

TEST_CASE("a guest cannot go on after its last message while the output waits") {
  const auto flood = [](int guest) {
    using enum FrameKind;
    for (size_t sent = 0; sent < Link::kWindow; sent += Link::kMaxData)
      host_takes(guest, raw_frame(kData, STDOUT_FILENO, std::string(Link::kMaxData, 'x')));
    host_takes(guest, raw_frame(kDone, 0));
    for (int i = 0; i < 4096 && host_takes(guest, raw_frame(kNotice, 0, std::string(Link::kMaxText, 'x')));) ++i;
  };
  CHECK_THAT(verdict_on_lingering(std::chrono::seconds(60), flood), has("after its last message"));
}

TEST_CASE("a job crosses the link whole or not at all") {
  GuestJob job{{"sh", "", std::string("a\0b", 3)}, {{"A", "1"}, {"B", ""}}, "/work", 027, 1000};
  job.filter = {BPF_STMT(BPF_RET | BPF_K, 7)};
  job.processes = Rule{"limits.processes", "12", {"policyc.toml", 3}};
  job.forwarded_ports = {80, 443};
  job.extra = "more";
  const std::string bytes = encode_job(job);
  const GuestJob copy = decode_job(bytes);
  CHECK(copy.argv == job.argv);
  CHECK(copy.environment == job.environment);
  CHECK((copy.user == 1000U && !copy.group));
  CHECK(copy.processes.value().origin.str() == "policyc.toml:3");
  CHECK(encode_job(copy) == bytes);
  for (size_t size = 0; size < bytes.size(); ++size) CHECK_THROWS_AS(decode_job(bytes.substr(0, size)), Error);
}

}  // namespace
}  // namespace policyc::test
