#include "runtime/proxy/lookup.h"

#include <ares.h>
#include <sys/epoll.h>

#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/machine.h"

namespace policyc {

Lookup::Lookup(const Host& name, Search search) : sockets_(must(epoll_create1(EPOLL_CLOEXEC), "start a name lookup")) {
  const bool is_exact = search == Search::kExact;
  char dns_only[] = "b";
  ares_options options{};
  options.flags = (is_exact ? ARES_FLAG_NOSEARCH : 0) | ARES_FLAG_NOALIASES;
  options.timeout = 2000;
  options.tries = 3;
  options.lookups = dns_only;
  options.sock_state_cb = on_socket;
  options.sock_state_cb_data = this;
  const int status =
      ares_init_options(&channel_, &options,
                        ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | (is_exact ? ARES_OPT_DOMAINS : 0) |
                            ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB);
  if (status != ARES_SUCCESS) throw Error(cat("cannot start a name lookup: ", ares_strerror(status)));
  ares_addrinfo_hints hints{};
  hints.ai_flags = ARES_AI_NOSORT;  // Sorting would connect a socket to each address before it is checked.
  hints.ai_family = AF_UNSPEC;
  hints.ai_socktype = SOCK_STREAM;
  ares_getaddrinfo(channel_, cat(name.str(), is_exact ? "." : "").c_str(), nullptr, &hints, on_result, this);
}

Lookup::~Lookup() { ares_destroy(channel_); }

std::chrono::microseconds Lookup::patience() const {
  timeval longest{1, 0};
  timeval shorter{};
  const timeval* wait = ares_timeout(channel_, &longest, &shorter);
  return std::chrono::seconds(wait->tv_sec) + std::chrono::microseconds(wait->tv_usec);
}

void Lookup::advance() {
  epoll_event event{};
  while (!done_ && epoll_wait(sockets_.get(), &event, 1, 0) == 1) {
    ares_process_fd(channel_, (event.events & ~EPOLLOUT) != 0 ? event.data.fd : ARES_SOCKET_BAD,
                    (event.events & EPOLLOUT) != 0 ? event.data.fd : ARES_SOCKET_BAD);
  }
  ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

void Lookup::on_socket(void* lookup, int socket, int readable, int writable) {
  const int set = static_cast<Lookup*>(lookup)->fd();
  epoll_event event{(readable != 0 ? EPOLLIN : 0U) | (writable != 0 ? EPOLLOUT : 0U), {.fd = socket}};
  epoll_ctl(set, EPOLL_CTL_DEL, socket, nullptr);
  if (event.events != 0) epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
}

void Lookup::on_result(void* lookup, int status, int /*timeouts*/, ares_addrinfo* result) {
  Lookup& self = *static_cast<Lookup*>(lookup);
  self.done_ = true;
  self.problem_ = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
  if (result == nullptr) return;
  for (const ares_addrinfo_node* node = result->nodes; node != nullptr; node = node->ai_next) {
    if (const auto address = address_in(node->ai_addr)) self.addresses_.push_back(*address);
  }
  ares_freeaddrinfo(result);
}

}  // namespace policyc
