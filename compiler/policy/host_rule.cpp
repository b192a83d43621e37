#include "compiler/policy/host_rule.h"

#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

using HostProblem = std::optional<std::string>;

constexpr std::string_view kHostForms =
    R"(write a name ("example.com", "*.example.com:443"), an address or a range ("10.1.0.0/16"))";

std::string advice_for_url(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  url.remove_prefix(url.rfind('@') + 1);
  const std::string advice = host_rule_problem(url) ? std::string(kHostForms) : cat("write ", in_quotes(url));
  return cat("a host rule takes no scheme, user or path; ", advice);
}

HostProblem read_host_range(const Address& first, std::string_view length, bool written_as_v4, HostRule& rule) {
  const int most = written_as_v4 ? 32 : 128;
  const int least = first.is_v4() && !written_as_v4 ? 96 : 0;
  int bits = -1;
  const auto parsed = std::from_chars(length.data(), length.data() + length.size(), bits);
  if (parsed.ptr != length.data() + length.size() || bits < least || bits > most) {
    return cat("the length of this range must be a number from ", least, " to ", most);
  }
  rule.kind = HostRule::Kind::kRange;
  rule.range = {first, bits + 128 - most};
  for (auto bit = static_cast<size_t>(rule.range.bits); bit < 128; ++bit) {
    rule.range.first.bytes[bit / 8] &= static_cast<uint8_t>(~(0x80U >> bit % 8));
  }
  if (rule.range.first == first) return std::nullopt;
  return cat("the address is not the first of its range; write ", in_quotes(rule.range.str()), " for the range or ",
             in_quotes(first.str()), " for the one address");
}

HostProblem read_host_name(std::string_view text, HostRule& rule) {
  if (text.starts_with('.') && Host::parse(text.substr(1))) {
    return cat("a name cannot start with a dot; write ", in_quotes(cat('*', text)), " for its subdomains");
  }
  const bool subdomains = text.starts_with("*.");
  if (subdomains) text.remove_prefix(2);
  if (text.find('*') != std::string_view::npos) {
    return cat("a * can only stand alone or as the whole first label; ", kHostForms);
  }
  const auto host = Host::parse(text);
  if (!host || (subdomains && host->address())) return cat("this is not a host; ", kHostForms);
  if (host->address()) {
    // "010.0.0.1" is 8.0.0.1, which its author is unlikely to mean.
    if (text.find(':') == std::string_view::npos && text != host->str()) {
      return cat("this is an unusual spelling of an address; write ", in_quotes(host->str()), " if that is meant");
    }
    rule.kind = HostRule::Kind::kRange;
    rule.range = {*host->address()};
    return std::nullopt;
  }
  rule.name = host->str();
  if (subdomains) {
    rule.kind = HostRule::Kind::kSubdomains;
  } else if (host->is_localhost()) {
    rule.kind = HostRule::Kind::kLocalhost;
  }
  return std::nullopt;
}

HostProblem read_host_rule(std::string_view text, HostRule& rule) {
  if (text.find("://") != std::string_view::npos || text.find('@') != std::string_view::npos) {
    return advice_for_url(text);
  }
  const auto [host, port] = split_port(text);
  const size_t slash = host.find('/');
  if (slash != std::string_view::npos) {
    const std::string_view range =
        host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
    const std::string_view written = range.substr(0, range.find('/'));
    const auto first = Address::parse(written);
    if (!first) return advice_for_url(text);
    const bool as_v4 = written.find(':') == std::string_view::npos;
    if (auto problem = read_host_range(*first, range.substr(written.size() + 1), as_v4, rule)) return problem;
  } else if (host == "*") {
    rule.kind = HostRule::Kind::kAny;
  } else if (auto problem = read_host_name(host, rule)) {
    return problem;
  }
  if (!port || *port == "*") return std::nullopt;
  if (port->find('/') != std::string_view::npos) return advice_for_url(text);
  const auto number = parse_port(*port);
  if (!number) return cat("a port is one number from 1 to 65535; write ", in_quotes(host), " for every port");
  rule.port = *number;
  return std::nullopt;
}

}  // namespace

HostRule HostRule::compile(const Rule& rule) {
  HostRule compiled{.rule = rule};
  if (const auto problem = read_host_rule(rule.text, compiled)) {
    throw Error(cat(rule.origin.str(), ": ", rule.str(), ": ", *problem));
  }
  return compiled;
}

bool HostRule::matches(const Host& host) const {
  if (host.address()) return matches(*host.address());
  const std::string& asked = host.str();
  if (kind != Kind::kSubdomains) return kind == Kind::kAny || asked == name;
  return asked.size() > name.size() && asked.ends_with(name) && asked[asked.size() - name.size() - 1] == '.';
}

bool HostRule::matches(const Address& address) const {
  if (kind == Kind::kLocalhost) return address == kLoopbackV4 || address == kLoopbackV6;
  return kind == Kind::kAny || (kind == Kind::kRange && range.contains(address));
}

std::optional<std::string> host_rule_problem(std::string_view text) {
  HostRule unused;
  return read_host_rule(text, unused);
}

}  // namespace policyc
