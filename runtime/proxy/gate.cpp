#include "runtime/proxy/gate.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxReportedHostLength = 300;

Verdict built_in_refusal(std::string reason) { return {Decision::kDeny, std::move(reason), std::string(kBuiltIn)}; }

/// What comes before an `@` may be a password.
std::string without_user(std::string_view authority) {
  const size_t user_end = authority.rfind('@');
  return user_end == std::string_view::npos ? std::string(authority) : cat("...", authority.substr(user_end));
}

}  // namespace

Failure Gate::refuse(std::string target, const Verdict& verdict, std::string_view action) {
  target.resize(std::min(target.size(), kMaxReportedHostLength));
  std::string message = cat("policyc: denied ", action, ' ', printable(target), ": ", verdict.rule, '\n');
  if (!verdict.remedy.empty()) message += cat("  to allow it: ", verdict.remedy, '\n');
  report_({DenialKind::kNetwork, std::move(target), verdict.rule, verdict.source, verdict.remedy});
  return {SocksReply::kNotAllowed, std::move(message)};
}

Failure Gate::refuse_invalid(std::string_view target) {
  return refuse(without_user(target), built_in_refusal("not a valid host and port"));
}

Failure Gate::refuse_other_host(const Endpoint& target, std::string_view claimed) {
  const auto named = Endpoint::parse(claimed, target.port);
  return refuse(named ? named->str() : without_user(claimed),
                built_in_refusal(cat("named inside a connection to ", target.str())));
}

std::optional<Failure> Gate::admit(Route& route) {
  const Host& host = route.target.host;
  if (route.target.port == kAnyPort) return refuse_invalid(host.str());
  if (const Verdict verdict = reachable().endpoint(route.target); !verdict.allowed()) {
    return refuse(route.target.str(), verdict);
  }
  if (!route.addresses.empty()) return std::nullopt;
  if (host.address()) {
    route.addresses = {*host.address()};
  } else if (is_loopback_name(host)) {
    route.addresses = {kLoopbackV4, kLoopbackV6};
  } else {
    route.addresses = hosts_.addresses_of(host);
  }
  return std::nullopt;
}

std::optional<Failure> Gate::screen_addresses(Route& route) {
  const std::vector<Address> own = own_addresses();
  std::optional<Verdict> first_refusal;
  std::erase_if(route.addresses, [&](const Address& address) {
    const Verdict verdict = reachable().dial(route.target, address, own);
    if (!verdict.allowed() && !first_refusal) first_refusal = verdict;
    return !verdict.allowed();
  });
  if (route.addresses.empty() && first_refusal) return refuse(route.target.str(), *first_refusal);
  return screen_detour(route);
}

bool Gate::checks_opening(const Route& route) const {
  const std::optional<Address>& address = route.target.host.address();
  return address ? !address->is_loopback() && !http().rules().empty() : !route.target.host.is_localhost();
}

std::optional<Failure> Gate::screen_opening(const Route& route, const Opening& opening) {
  if (opening.state != Opening::State::kComplete) {
    return refuse(route.target.str(), built_in_refusal(cat(opening.is_tls ? "its TLS hello" : "its HTTP request",
                                                           " is malformed or too long to check")));
  }
  // A rule for an address allows whatever is served there, except hosts with request rules.
  if (route.target.host.address() && !inspects(route)) return screen_names_at_address(route, opening);
  for (const std::string& claimed : opening.hosts) {
    const auto named = Endpoint::parse(claimed);
    if (!named) return refuse_other_host(route.target, claimed);
    const Host host = route_to(*named).target.host;
    const bool is_dialled = host.address() && std::ranges::count(route.addresses, *host.address()) > 0;
    if (host != route.target.host && std::ranges::count(route.aliases, host) == 0 && !is_dialled) {
      return refuse_other_host(route.target, claimed);
    }
  }
  return std::nullopt;
}

bool Gate::is_revoked(Route& route) {
  if (live_ == nullptr) return false;
  live_->now();
  if (route.revision == live_->revision()) return false;
  Route again = route;
  again.revision = live_->revision();
  try {
    if (admit(again) || screen_addresses(again)) return true;
  } catch (const Error&) {
    return false;  // Listing the machine's addresses takes a descriptor. The next call tries again.
  }
  route.revision = again.revision;
  return false;
}

Route Gate::route_to(const Endpoint& target) const {
  const auto name = target.host.address() ? stand_ins_.name_for(*target.host.address()) : std::nullopt;
  return {{name.value_or(target.host), target.port}};
}

Route Gate::redirected_route(const Endpoint& target) {
  Route route = route_to(target);
  const std::optional<Address> address = route.target.host.address();
  if (!address) return route;
  if (*address == Address::v4(0, 0, 0, 0) || *address == Address{}) {
    return redirected_route({Host(address->is_v4() ? kLoopbackV4 : kLoopbackV6), target.port});
  }
  if (reachable().endpoint(target).allowed()) {
    add_inspected_aliases(route);
    return route;
  }
  if (address->is_loopback()) return {.target = route.target, .may_be_waiting = true};

  // The client may have found the address in /etc/hosts, and so never have asked the name server.
  const std::vector<Host> names = hosts_.names_of(*address);
  if (names.empty()) return route;
  for (const Host& name : names) {
    if (reachable().endpoint({name, target.port}).allowed()) route.aliases.push_back(name);
  }
  route.target.host = route.aliases.empty() ? names.front() : route.aliases.front();
  route.addresses = {*address};
  return route;
}

std::string Gate::answer_dns(std::string_view query) {
  DnsAnswer answer = answer_dns_query(query, reachable(), own_host_name(), stand_ins_);
  if (answer.denial) report_(*answer.denial);
  return std::move(answer.packet);
}

}  // namespace policyc
