// Where every protocol's questions meet the policy, and where each refusal is reported.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_policy.h"
#include "runtime/proxy/dns_stub.h"
#include "runtime/proxy/live_policy.h"
#include "runtime/proxy/machine.h"
#include "runtime/proxy/opening.h"
#include "runtime/proxy/socks.h"
#include "state/denial.h"

namespace policyc {

class HttpRequest;

/// Where a client wants to go.
struct Route {
  Endpoint target;
  std::vector<Address> addresses;  ///< Empty until they are known.
  std::vector<Host> aliases;       ///< Other allowed names that the client may have meant.
  unsigned revision = 0;           ///< Of the approvals, when `is_revoked` last checked it.
  /// A loopback port that is not allowed. Unless the host uses it, the client is only waiting for a server of its own.
  bool may_be_waiting = false;
  bool is_plain_http = false;  ///< Only HTTP without TLS will be sent, so a company's proxy needs no CONNECT.
};

/// Why a client does not get there.
struct Failure {
  SocksReply kind = SocksReply::kFailure;
  std::string message;  ///< Whole lines, safe to print.
};

class Gate {
 public:
  Gate(const NetworkPolicy& policy, DenialSink report) : policy_(policy), report_(std::move(report)) {}

  /// Checks the target. Adds its addresses if they are known without asking a name server.
  std::optional<Failure> admit(Route& route);
  /// Drops the addresses that may not be dialled, and fails if that is all of them.
  std::optional<Failure> screen_addresses(Route& route);
  /// Whether `screen_opening` has anything to say about this route.
  bool checks_opening(const Route& route) const;
  /// Fails unless a tunnel's finished `opening` names only the host that the tunnel leads to.
  std::optional<Failure> screen_opening(const Route& route, const Opening& opening);

  const HttpPolicy& http() const { return policy_.http(); }
  /// Whether the target, or an alias, has its requests read, and whether it is under request rules.
  bool inspects(const Route& route) const;
  bool restricts(const Route& route) const;
  /// Replaces the target with the alias that `opening` means, and checks the addresses for that.
  std::optional<Failure> settle(Route& route, const Opening& opening);
  /// Judges a request for `path`, and leaves there what is to be sent.
  std::optional<Failure> screen_request(const Endpoint& target, bool is_secure, const HttpRequest& request,
                                        std::string& path);

  /// The names with request rules whose addresses must be noted before `route` can be judged.
  std::vector<Host> ruled_names_to_look_up(const Route& route);
  void note_addresses(const Route& route);
  void note_ruled_names_known();

  /// Refuses a connection whose requests cannot be read or passed on.
  Failure refuse_stream(const Endpoint& target, std::string_view reason, std::string remedy = {});
  /// Refuses a target that is not a host and port.
  Failure refuse_invalid(std::string_view target);
  /// Refuses a client that names the host `claimed` on its way to `target`.
  Failure refuse_other_host(const Endpoint& target, std::string_view claimed);

  /// What a client that connected to `target` meant by it.
  Route redirected_route(const Endpoint& target);
  /// The route to a target that a client gave to the proxy. A stand-in address counts as its name.
  Route route_to(const Endpoint& target) const;

  std::string answer_dns(std::string_view query);

  /// From now on, hosts are judged with the approvals of the moment. Null keeps the policy fixed.
  void follow(LivePolicy* live) { live_ = live; }
  /// Whether a route that was dialled has since lost its approval. If so, that is reported.
  bool is_revoked(Route& route);

 private:
  const NetworkPolicy& reachable() { return live_ != nullptr ? live_->now() : policy_; }
  Failure refuse(std::string target, const Verdict& verdict, std::string_view action = "connection to");
  Failure refuse_detour(const Endpoint& target, const Host& ruled, const RequestRule& rule);
  /// Fails if the route reaches a host with request rules as something else.
  std::optional<Failure> screen_detour(const Route& route);
  std::optional<Failure> screen_names_at_address(const Route& route, const Opening& opening);
  void add_inspected_aliases(Route& route);

  const NetworkPolicy& policy_;
  DenialSink report_;
  LivePolicy* live_ = nullptr;
  HostsFile hosts_;
  StandIns stand_ins_;
  std::map<int, std::map<Address, Host>> ruled_addresses_;  ///< By group of rules, so that none crowds out another.
  std::chrono::steady_clock::time_point ruled_names_known_until_;
};

}  // namespace policyc
