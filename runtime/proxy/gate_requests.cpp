// The gate's questions about request rules: whether a request may pass, and whether a route would get round them.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "runtime/proxy/gate.h"
#include "runtime/proxy/http_message.h"

namespace policyc {
namespace {

constexpr size_t kMaxRuledAddresses = 4096;
constexpr auto kRuledLookupLifetime = std::chrono::minutes(1);

/// Some servers take the method, path or host from these instead.
constexpr std::string_view kOverridingFields[] = {
    "x-http-method-override", "x-http-method",    "x-method-override",  "x-original-method",
    "x-forwarded-method",     "x-original-url",   "x-original-uri",     "x-rewrite-url",
    "x-forwarded-uri",        "x-forwarded-host", "x-original-host",    "x-host",
    "x-http-host-override",   "forwarded",        "x-forwarded-prefix", "x-envoy-original-path"};
constexpr std::string_view kReadingMethods[] = {"GET", "HEAD", "OPTIONS"};

Verdict refusal_under(const RequestRule& rule, std::string reason) {
  return {Decision::kDeny, std::move(reason), rule.host.rule.origin.str()};
}

bool is_for_every_host(const RequestRule& rule) { return rule.host.kind == HostRule::Kind::kAny; }

/// The first rule that restricts `target` and is not for `*`.
const RequestRule* rule_naming(const HttpPolicy& http, const Endpoint& target) {
  const auto found = std::ranges::find_if(
      http.rules(), [&](const RequestRule& rule) { return !is_for_every_host(rule) && rule.restricts(target); });
  return found == http.rules().end() ? nullptr : &*found;
}

bool is_proper_name(const Host& host) { return !host.address() && !host.is_localhost(); }

/// A name that passes only because of `*` may be anyone's alias for any address.
bool passes_only_as_any(const NetworkPolicy& policy, const Endpoint& target) {
  bool passes = false;
  for (const HostRule& rule : policy.allow_rules()) {
    if (!rule.matches(target.host) || (rule.port != kAnyPort && rule.port != target.port)) continue;
    if (rule.kind != HostRule::Kind::kAny) return false;
    passes = true;
  }
  return passes;
}

/// Whether the author of `rule` may open a way round `other`. An untrusted project's rules must only tighten.
bool has_say_over(const RequestRule& rule, const RequestRule& other) {
  const Rule& mine = rule.host.rule;
  const Rule& theirs = other.host.rule;
  return mine.group == theirs.group || mine.origin.layer == Layer::kAdministrator ||
         (mine.group == 0 && theirs.origin.layer != Layer::kAdministrator);
}

/// Says whose rules a target could get round, by being their host under another name or address.
class Disguise {
 public:
  Disguise(const NetworkPolicy& policy, const Endpoint& target)
      : is_name_(is_proper_name(target.host)), is_anyones_(passes_only_as_any(policy, target)) {
    for (const RequestRule& rule : policy.http().rules()) {
      if (rule.restricts(target)) own_rules_.push_back(&rule);
    }
  }

  /// If `ruled` is for an address at which the target is.
  bool may_hide_address_of(const RequestRule& ruled) const {
    return !is_for_every_host(ruled) && std::ranges::none_of(own_rules_, [&](const RequestRule* own) {
      return !is_for_every_host(*own) && has_say_over(*own, ruled);
    });
  }

  /// If `ruled` is for a name that shares an address with the target.
  bool may_hide_name_of(const RequestRule& ruled) const {
    const auto has_say = [&](const RequestRule* own) { return has_say_over(*own, ruled); };
    return may_hide_address_of(ruled) && (!is_name_ || (is_anyones_ && std::ranges::none_of(own_rules_, has_say)));
  }

 private:
  bool is_name_;
  bool is_anyones_;
  std::vector<const RequestRule*> own_rules_;
};

/// A server on every interface answers on all of 127/8, and the kernel takes an unspecified address for loopback.
bool leads_to_localhost(const Address& address) {
  return address.is_loopback() || address == Address::v4(0, 0, 0, 0) || address == Address{};
}

/// A WebSocket carries data out, so a rule that limits the methods for `*` does not open one.
const RequestRule* rule_against_websocket(const HttpPolicy& http, const Endpoint& target, const RequestPath& path) {
  for (const RequestRule& rule : http.rules()) {
    const auto opens = [&](const RequestRule& other) {
      return other.host.rule.group == rule.host.rule.group && other.matches(target, "GET", path) &&
             (!is_for_every_host(other) || other.methods.empty());
    };
    if (rule.restricts(target) && std::ranges::none_of(http.rules(), opens)) return &rule;
  }
  return nullptr;
}

Verdict judge_request(const HttpPolicy& http, const Endpoint& target, const HttpRequest& request,
                      const RequestPath& path) {
  const RequestRule& first = *http.restricting(target);
  Verdict verdict = http.request(target, request.method(), path);
  if (!verdict.allowed()) return verdict;
  for (const std::string_view written : request.field_names()) {
    const std::string name = normal_field_name(written);
    if (std::ranges::count(kOverridingFields, name) > 0) {
      return refusal_under(first, cat("its header ", name, " could make it another request"));
    }
  }
  if (!request.is_finished() && std::ranges::count(kReadingMethods, request.method()) > 0) {
    if (Verdict as_post = http.request(target, "POST", path); !as_post.allowed()) {
      as_post.rule = "it has a body, which needs a rule that also allows POST";
      return as_post;
    }
  }
  if (!request.wants_upgrade()) return verdict;
  if (request.upgrade() != "websocket" || request.method() != "GET") {
    return refusal_under(first, "a host with http rules can be upgraded only to a WebSocket");
  }
  const RequestRule* const against = rule_against_websocket(http, target, path);
  if (against == nullptr) return verdict;
  verdict = refusal_under(*against, "a WebSocket needs a network.http rule that names its host");
  verdict.remedy = remedy_for_request(against->host.rule, target, "GET", path);
  return verdict;
}

}  // namespace

bool Gate::inspects(const Route& route) const {
  const auto is_inspected = [&](const Host& host) { return http().inspects({host, route.target.port}); };
  return is_inspected(route.target.host) || std::ranges::any_of(route.aliases, is_inspected);
}

bool Gate::restricts(const Route& route) const {
  const auto is_ruled = [&](const Host& host) { return http().restricting({host, route.target.port}) != nullptr; };
  return is_ruled(route.target.host) || std::ranges::any_of(route.aliases, is_ruled);
}

void Gate::add_inspected_aliases(Route& route) {
  if (http().empty()) return;
  const Address address = route.target.host.address().value();
  for (const Host& name : hosts_.names_of(address)) {
    const Endpoint named{name, route.target.port};
    // `*` leaves loopback alone, whatever it is called.
    const bool is_spared =
        address.is_loopback() && http().restricting(named) != nullptr && rule_naming(http(), named) == nullptr;
    if (!is_spared && http().inspects(named) && reachable().endpoint(named).allowed()) route.aliases.push_back(name);
  }
}

std::optional<Failure> Gate::settle(Route& route, const Opening& opening) {
  const std::vector<Host> aliases = std::exchange(route.aliases, {});
  if (aliases.empty()) return std::nullopt;
  const auto claimed = opening.hosts.empty() ? std::nullopt : Endpoint::parse(opening.hosts.front());
  const auto meant = std::ranges::find_if(aliases, [&](const Host& alias) {
    if (claimed && !claimed->host.address()) return alias == claimed->host;
    return !route.target.host.address() && http().restricting({alias, route.target.port}) != nullptr;
  });
  if (meant != aliases.end()) route.target.host = *meant;
  return screen_addresses(route);
}

std::vector<Host> Gate::ruled_names_to_look_up(const Route& route) {
  std::vector<Host> names;
  const std::optional<Address>& address = route.target.host.address();
  const bool is_local = is_loopback_name(route.target.host) || (address && address->is_loopback());
  if (is_local || http().rules().empty() || std::chrono::steady_clock::now() < ruled_names_known_until_) return names;
  const Disguise disguise(reachable(), route.target);
  const auto is_at_risk = [&](const RequestRule& rule) { return disguise.may_hide_name_of(rule); };
  if (std::ranges::none_of(http().rules(), is_at_risk) || !reachable().endpoint(route.target).allowed()) return names;
  for (const RequestRule& rule : http().rules()) {
    const auto name = rule.host.kind == HostRule::Kind::kName ? Host::parse(rule.host.name) : std::nullopt;
    if (name && std::ranges::count(names, *name) == 0 && hosts_.addresses_of(*name).empty()) names.push_back(*name);
  }
  return names;
}

void Gate::note_addresses(const Route& route) {
  if (!is_proper_name(route.target.host)) return;
  std::set<int> groups;
  for (const RequestRule& rule : http().rules()) {
    if (!is_for_every_host(rule) && rule.restricts(route.target)) groups.insert(rule.host.rule.group);
  }
  for (const int group : groups) {
    std::map<Address, Host>& known = ruled_addresses_[group];
    for (const Address& address : route.addresses) {
      if (known.size() < kMaxRuledAddresses) known.emplace(address.unwrapped(), route.target.host);
    }
  }
}

void Gate::note_ruled_names_known() {
  ruled_names_known_until_ = std::chrono::steady_clock::now() + kRuledLookupLifetime;
}

Failure Gate::refuse_detour(const Endpoint& target, const Host& ruled, const RequestRule& rule) {
  return refuse(target.str(), refusal_under(rule, cat("it leads to ", ruled.str(),
                                                      ", which has http rules and must be reached as that")));
}

std::optional<Failure> Gate::screen_detour(const Route& route) {
  const Endpoint& target = route.target;
  note_addresses(route);
  // Which alias is meant shows only in the opening, and `settle` asks again.
  const bool is_unsettled = !route.aliases.empty() && inspects(route);
  if (http().rules().empty() || is_unsettled) return std::nullopt;
  const Disguise disguise(reachable(), target);
  for (const Address& written : route.addresses) {
    const Address address = written.unwrapped();
    std::vector<Host> hosts = hosts_.names_of(address);
    for (const auto& [group, known] : ruled_addresses_) {
      if (const auto seen = known.find(address); seen != known.end()) hosts.push_back(seen->second);
    }
    const size_t names = hosts.size();
    hosts.emplace_back(address);
    if (leads_to_localhost(address)) hosts.push_back(Host::parse("localhost").value());
    for (size_t i = 0; i < hosts.size(); ++i) {
      const Endpoint ruled{hosts[i], target.port};
      const auto rule = std::ranges::find_if(http().rules(), [&](const RequestRule& one) {
        return one.restricts(ruled) && (i < names ? disguise.may_hide_name_of(one) : disguise.may_hide_address_of(one));
      });
      if (rule == http().rules().end()) continue;
      // On loopback each port is another service.
      if (leads_to_localhost(address) && !reachable().endpoint(ruled).allowed()) continue;
      return refuse_detour(target, ruled.host, *rule);
    }
  }
  return std::nullopt;
}

std::optional<Failure> Gate::screen_names_at_address(const Route& route, const Opening& opening) {
  for (const std::string& claimed : opening.hosts) {
    const std::optional<Endpoint> named = Endpoint::parse(claimed, route.target.port);
    if (!named) return refuse_other_host(route.target, claimed);
    if (const RequestRule* rule = rule_naming(http(), *named)) return refuse_detour(route.target, named->host, *rule);
  }
  return std::nullopt;
}

Failure Gate::refuse_stream(const Endpoint& target, std::string_view reason, std::string remedy) {
  const RequestRule* const rule = http().restricting(target);
  return refuse(target.str(),
                {Decision::kDeny, std::string(reason),
                 rule != nullptr ? rule->host.rule.origin.str() : std::string(kBuiltIn), std::move(remedy)});
}

std::optional<Failure> Gate::screen_request(const Endpoint& target, bool is_secure, const HttpRequest& request,
                                            std::string& path) {
  const RequestRule* const rule = http().restricting(target);
  if (rule == nullptr) return std::nullopt;
  const std::optional<RequestPath> normal = RequestPath::parse(path);
  if (normal) path = normal->target();
  const Verdict verdict = normal ? judge_request(http(), target, request, *normal)
                                 : refusal_under(*rule, "servers disagree on where such a path leads");
  if (verdict.allowed()) return std::nullopt;
  // The query is left out, as it may hold a secret.
  const bool is_usual_port = target.port == (is_secure ? 443 : 80) && !target.host.address();
  return refuse(cat(request.method(), is_secure ? " https://" : " http://",
                    is_usual_port ? target.host.str() : target.str(), path.substr(0, path.find('?'))),
                verdict, "request");
}

}  // namespace policyc
