// Makes a connection to a company's proxy stand for one to the target, so that no other code need know of the proxy.
// What that proxy says in refusing stays here, as it may repeat the password.
#pragma once

#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include "runtime/proxy/upstream_choice.h"

namespace policyc::proxy {

/// Asks for a tunnel on `session.server`, which is connected to `upstream`.
Task<std::optional<Failure>> tunnel_through(Session& session, const Upstream& upstream, const Endpoint& target);

/// Replaces `session.server`, which is connected to `upstream`, with a socket that answers one request as `target`
/// would. The request goes on with a whole URL, as most proxies refuse CONNECT to any port but 443.
void request_through(Session& session, const Upstream& upstream, const Endpoint& target);

/// Also tells the user, once, as most clients do not show why a proxy failed.
Failure upstream_failure(const std::string& problem);

}  // namespace policyc::proxy
