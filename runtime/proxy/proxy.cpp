#include "runtime/proxy/proxy.h"

#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <csignal>
#include <list>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "runtime/proxy/datagram.h"
#include "runtime/proxy/local_servers.h"

namespace policyc {
namespace proxy {
namespace {

using Descriptor = asio::posix::stream_descriptor;

/// Further clients wait in the listener's queue.
constexpr size_t kMaxSessions = 1024;
constexpr int kDatagramsPerTurn = 64;
constexpr auto kAcceptRetryTime = std::chrono::milliseconds(20);
constexpr auto kSweepInterval = std::chrono::seconds(1);
constexpr auto kDrainTime = std::chrono::seconds(2);
constexpr auto kDrainInterval = std::chrono::microseconds(500);
/// Probes find a client that has gone while its session waits for the server.
constexpr int kClientProbeSeconds = 30;

Task<> serve_client(Session& session) {
  if (const bool more = co_await session.client.receive(); !more) co_return;
  if (session.client.inbox.front() == kSocksVersion) co_return co_await serve_socks(session);
  co_await serve_http(session);
}

Task<> serve_direct_client(Session& session, Endpoint dialled) {
  Route route = session.gate.redirected_route(dialled);
  const std::optional<Failure> failure = co_await reach(session, route);
  if (failure) co_return session.abort();
  co_await tunnel(session, std::move(route));
}

Task<> serve_forwarded_client(Session& session) {
  const asio::ip::tcp::endpoint local = session.client.socket.local_endpoint();
  const Endpoint dialled{Host(address_in(local.data()).value()), local.port()};
  co_await serve_direct_client(session, dialled);
}

bool has_poll_event(int fd, short event) {
  pollfd watched{fd, event, 0};
  return poll(&watched, 1, 0) == 1 && (watched.revents & event) != 0;
}

/// Accepts clients, answers name queries, and ends sessions that overstay.
class Service {
 public:
  Service(const NetworkPolicy& policy, ProxySockets sockets, DenialSink report, Doors doors, TlsContexts tls,
          const Secrets* secrets)
      : gate_(policy, std::move(report)),
        doors_(std::move(doors)),
        tls_(std::move(tls)),
        secrets_(secrets),
        listener_(io_),
        names_(io_),
        publisher_(io_.get_executor(), doors_, std::bind_front(&Service::join_visitor, this)) {
    if (sockets.stream) {
      listener_.assign(sockets.stream.release());
      listener_.non_blocking(true);
    }
    if (sockets.dns) names_.assign(sockets.dns.release());
  }

  void follow(LivePolicy* live) { gate_.follow(live); }

  void run() {
    if (listener_.is_open()) keep_running(accept_clients(listener_));
    keep_running(sweep_sessions());
    if (names_.is_open()) keep_running(answer_names());
    try {
      io_.run();
    } catch (const std::exception& error) {
      tell(cat("the proxy stopped, so no host can be reached: ", error.what()));
      ErrorCode ignored;
      listener_.close(ignored);
      forwarded_.clear();
      for (const auto& session : live_sessions()) session->abort();
    }
  }

  /// Makes `run` return soon. For another thread to call.
  void stop() {
    asio::post(io_, [this] { keep_running(drain()); });
  }

  /// For another thread to call.
  void publish(uint16_t port, UniqueFd done) {
    asio::post(io_, [this, port, closed_after = std::move(done)] { publisher_.publish(port); });
  }

  /// For another thread to call.
  void forward(UniqueFd listener) {
    asio::post(io_, [this, fd = std::move(listener)]() mutable {
      forwarded_.emplace_back(io_, fd.release()).non_blocking(true);
      keep_running(accept_clients(forwarded_.back()));
    });
  }

  /// For another thread to call.
  bool adopt(UniqueFd client, const std::optional<Endpoint>& dialled) {
    if (awaiting_adoption_ >= kMaxSessions) return false;
    ++awaiting_adoption_;
    asio::post(io_, [this, fd = std::move(client), dialled]() mutable {
      --awaiting_adoption_;
      Socket socket(io_);
      ErrorCode error;
      if (!has_room()) return;
      socket.assign(asio::ip::tcp::v4(), fd.get(), error);
      if (error) return;
      fd.release();
      socket.non_blocking(true);
      const auto session = add_session(std::move(socket));
      session->spawn(dialled ? serve_direct_client(*session, *dialled) : serve_client(*session));
    });
    return true;
  }

 private:
  void keep_running(Task<> task) {
    asio::co_spawn(io_, std::move(task), [](const std::exception_ptr& thrown) {
      if (thrown) std::rethrow_exception(thrown);
    });
  }

  Task<> rest(Clock::duration time) {
    asio::steady_timer timer(io_, time);
    co_await timer.async_wait(asio::use_awaitable);
  }

  std::vector<std::shared_ptr<Session>> live_sessions() {
    std::vector<std::shared_ptr<Session>> live;
    for (const auto& entry : sessions_) {
      if (auto session = entry.lock()) live.push_back(std::move(session));
    }
    return live;
  }

  bool has_room() {
    std::erase_if(sessions_, [](const auto& session) { return session.expired(); });
    return sessions_.size() < kMaxSessions;
  }

  std::shared_ptr<Session> add_session(Socket inside) {
    auto session = std::make_shared<Session>(gate_, doors_, tls_, secrets_, std::move(inside));
    sessions_.push_back(session);
    return session;
  }

  /// The command's server takes the client's place, so that its last answer still leaves when the run ends.
  void join_visitor(Socket inside, Socket outside) {
    if (!has_room()) return;
    const auto session = add_session(std::move(inside));
    session->server.socket = std::move(outside);
    session->spawn(relay(*session));
  }

  /// 0, or the errno that says why no session was started.
  int accept_client(Descriptor& listener) {
    if (!has_room()) return EMFILE;
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    UniqueFd fd(accept4(listener.native_handle(), reinterpret_cast<sockaddr*>(&address), &size, SOCK_CLOEXEC));
    if (!fd) return errno;
    const int on = 1;
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd.get(), IPPROTO_TCP, TCP_KEEPIDLE, &kClientProbeSeconds, sizeof kClientProbeSeconds);
    setsockopt(fd.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    // Loopback has no congestion, but a default of BBR would still pace a download with timers. Anyone may choose Reno.
    constexpr std::string_view kReno = "reno";
    setsockopt(fd.get(), IPPROTO_TCP, TCP_CONGESTION, kReno.data(), kReno.size());

    Socket socket(io_);
    ErrorCode error;
    socket.assign(address.ss_family == AF_INET6 ? asio::ip::tcp::v6() : asio::ip::tcp::v4(), fd.get(), error);
    if (error) return error.value();
    fd.release();
    socket.non_blocking(true);
    const auto session = add_session(std::move(socket));
    session->spawn(&listener == &listener_ ? serve_client(*session) : serve_forwarded_client(*session));
    return 0;
  }

  Task<> accept_clients(Descriptor& listener) {
    for (;;) {
      const int error = accept_client(listener);
      if (error == EAGAIN) {
        co_await listener.async_wait(Descriptor::wait_read, asio::use_awaitable);
      } else if (error != 0) {
        co_await rest(kAcceptRetryTime);
      }
    }
  }

  /// False once no query is left.
  bool answer_some_names() {
    const auto answer = [this](std::string_view query) { return gate_.answer_dns(query); };
    for (int i = 0; i < kDatagramsPerTurn; ++i) {
      if (!answer_datagram(names_.native_handle(), answer)) return false;
    }
    return true;
  }

  Task<> answer_names() {
    record_datagram_destinations(names_.native_handle());
    for (;;) {
      if (answer_some_names()) {
        co_await asio::post(io_, asio::use_awaitable);
      } else {
        co_await names_.async_wait(Descriptor::wait_read, asio::use_awaitable);
      }
    }
  }

  Task<> sweep_sessions() {
    for (;;) {
      co_await rest(kSweepInterval);
      for (const auto& session : live_sessions()) {
        const bool abandoned =
            !session->sending && has_poll_event(session->client.socket.native_handle(), POLLERR | POLLHUP);
        const bool is_overdue = session->is_overdue();
        if (is_overdue && session->on_overdue) std::exchange(session->on_overdue, nullptr)();
        if (abandoned || is_overdue || session->is_revoked()) session->abort();
      }
    }
  }

  bool has_outbound_data() {
    const auto is_waiting = [](Descriptor& socket) { return has_poll_event(socket.native_handle(), POLLIN); };
    if (is_waiting(listener_) || is_waiting(names_) || std::ranges::any_of(forwarded_, is_waiting)) return true;
    return std::ranges::any_of(live_sessions(), [](const auto& session) {
      ErrorCode closed;
      return session->sending || session->client.socket.available(closed) > 0;
    });
  }

  Task<> drain() {
    const Clock::time_point limit = Clock::now() + kDrainTime;
    while (has_outbound_data() && Clock::now() < limit) co_await rest(kDrainInterval);
    io_.stop();
  }

  // Sessions refer to these until `io_` destroys them.
  Gate gate_;
  Doors doors_;
  TlsContexts tls_;
  const Secrets* secrets_;
  asio::io_context io_{1};
  Descriptor listener_;
  Descriptor names_;
  std::list<Descriptor> forwarded_;
  Publisher publisher_;
  std::vector<std::weak_ptr<Session>> sessions_;
  std::atomic<size_t> awaiting_adoption_ = 0;
};

}  // namespace
}  // namespace proxy

struct Proxy::Server {
  std::function<void()> stop;
  std::function<void(uint16_t, UniqueFd)> publish;
  std::function<void(UniqueFd)> forward;
  std::function<bool(UniqueFd, const Endpoint*)> adopt;
  std::thread thread;
};

Proxy::Proxy(const NetworkPolicy& policy, ProxySockets sockets, DenialSink report, const Doors* doors,
             Authority* authority, const Secrets* secrets, LivePolicy* live, const Policy* whole)
    : server_(std::make_unique<Server>()) {
  const auto service =
      std::make_shared<proxy::Service>(policy, std::move(sockets), std::move(report),
                                       doors != nullptr ? *doors : Doors(), TlsContexts(authority, whole), secrets);
  service->follow(live);
  server_->publish = [service](uint16_t port, UniqueFd done) { service->publish(port, std::move(done)); };
  server_->forward = [service](UniqueFd listener) { service->forward(std::move(listener)); };
  server_->adopt = [service](UniqueFd client, const Endpoint* dialled) {
    return service->adopt(std::move(client), dialled != nullptr ? std::optional(*dialled) : std::nullopt);
  };
  server_->stop = [service] { service->stop(); };
  // The thread starts with every signal blocked, so that none meant for the command is ever delivered to it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::shared_ptr<void> restore(nullptr, [&before](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  server_->thread = std::thread([service] { service->run(); });
}

void Proxy::publish(uint16_t port, UniqueFd done) { server_->publish(port, std::move(done)); }

void Proxy::forward(UniqueFd listener) { server_->forward(std::move(listener)); }

bool Proxy::adopt(UniqueFd client, const Endpoint* dialled) { return server_->adopt(std::move(client), dialled); }

Proxy::~Proxy() {
  server_->stop();
  server_->thread.join();
}

}  // namespace policyc
