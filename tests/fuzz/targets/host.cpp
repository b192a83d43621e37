// One text as a host, an endpoint, a rule, a URL, a proxy variable and a hosts file.
#include <arpa/inet.h>

#include "base/text.h"
#include "runtime/proxy/machine.h"
#include "runtime/proxy/upstream_choice.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

void check_host(const Host& host) {
  require(Host::parse(host.str()) == host, "a host's normal form is a fixed point");
  require(host.str().find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") == std::string::npos,
          "a host has only plain characters");
  in_addr address{};
  require(host.address() || inet_aton(host.str().c_str(), &address) == 0, "no resolver takes a name for an address");
}

void check_endpoint(const Endpoint& target) {
  check_host(target.host);
  require(Endpoint::parse(target.str()) == target, "an endpoint's normal form is a fixed point");
  require(!host_rule_problem(target.str()), "an endpoint is valid as a rule");
  const HostRule rule = HostRule::compile({"network.deny", target.str()});
  require(rule.matches(target.host) && rule.port == target.port, "as a rule, an endpoint matches itself");
}

void check_host_rule(std::string_view text, const std::optional<Endpoint>& target) {
  if (const std::optional<std::string> problem = host_rule_problem(text)) return require_printable(*problem);
  const NetworkPolicy policy({.allow = {{"network.allow", "*"}}, .deny = {{"network.deny", std::string(text)}}});
  if (target) require(!policy.endpoint(*target).allowed(), "a host is denied by a rule with its own spelling");
}

void check_proxy_variables(std::string_view text) {
  const Endpoint target = Endpoint::parse("example.com:443").value();
  try {
    const Environment variables = {{"HTTPS_PROXY", std::string(take_line(text))}, {"NO_PROXY", std::string(text)}};
    const std::optional<Upstream> upstream = choose_upstream(variables, target, false);
    if (!upstream) return;
    require_printable(upstream->str());
    require(upstream->token.find_first_of("\r\n ") == std::string::npos, "a password cannot add a header");
  } catch (const Error& error) {
    require_printable(error.what());
  }
}

}  // namespace

void fuzz_host(std::string_view input) {
  if (const std::optional<Host> host = Host::parse(input)) check_host(*host);
  const std::optional<Endpoint> target = Endpoint::parse(input);
  if (target) check_endpoint(*target);
  check_host_rule(input, target);

  const Verdict verdict = sample_policy().network.host(input);
  require(target || !verdict.allowed(), "what is not a host is denied");
  require_printable(verdict.rule);
  require_printable(verdict.remedy);
  if (input.find("//") != std::string_view::npos) require_printable(judge_fetch(sample_view(), input).message);
  check_proxy_variables(input);
  for (const HostsEntry& entry : parse_hosts_file(input)) check_host(entry.name);
}

}  // namespace policyc::fuzz
