#include "runtime/supervisor/admission.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "runtime/sandbox/network.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {

int Admission::admit(int socket, bool over_v6, const std::function<int()>& connect) {
  // Binding tells the port before the first packet leaves, and keeps other programs off it.
  const sockaddr_in6 any{static_cast<sa_family_t>(socket_option(socket, SO_DOMAIN))};  // Fits IPv4 too.
  // A socket that was connected before still shows the port that it lost, so only EINVAL says that it has one.
  if (bind(socket, reinterpret_cast<const sockaddr*>(&any), sizeof any) < 0 && errno != EINVAL) return errno;
  const uint32_t source = tcp_source(over_v6, port_of(socket));

  std::unique_lock lock(lock_);
  const auto entry = sources_.insert(source);
  int error = accept_only_from(dead_end_, {sources_.begin(), sources_.end()}) ? 0 : EAGAIN;
  lock.unlock();
  if (error == 0) error = connect();
  lock.lock();
  sources_.erase(entry);
  if (!accept_only_from(dead_end_, {sources_.begin(), sources_.end()})) accept_only_from(dead_end_, {});
  return error;
}

}  // namespace policyc
