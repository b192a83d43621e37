// Which of a company's proxies, if any, the launcher's own variables name for a connection. There is no I/O here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "compiler/policy/host.h"

namespace policyc {

struct Upstream {
  Endpoint endpoint;
  std::string_view variable;  ///< The name of the one that set it.
  std::string token;          ///< For Basic authentication, or empty. It must reach only `endpoint`.

  /// "the proxy HOST:PORT in VARIABLE"; safe to print.
  std::string str() const;
  /// The Proxy-Authorization line, or nothing.
  std::string authorization() const;
};

/// Nothing for a direct connection. Throws if the variable that applies is unusable, without showing its value.
std::optional<Upstream> choose_upstream(const Environment& environment, const Endpoint& target, bool is_plain_http);

/// Removes variables such as FTP_PROXY that hold a password. The general filter knows one only after a scheme.
void drop_proxy_passwords(Environment& environment);

}  // namespace policyc
