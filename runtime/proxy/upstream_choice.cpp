#include "runtime/proxy/upstream_choice.h"

#include <algorithm>
#include <array>
#include <boost/beast/core/detail/base64.hpp>
#include <cctype>
#include <charconv>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

using VariableNames = std::array<std::string_view, 4>;
constexpr VariableNames kPlainProxyVariables = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"};
constexpr VariableNames kTunnelProxyVariables = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
constexpr std::array<std::string_view, 2> kNoProxyVariables = {"no_proxy", "NO_PROXY"};
constexpr uint16_t kDefaultUpstreamPort = 80;

std::string_view first_set_variable(const Environment& environment, std::span<const std::string_view> names) {
  const auto found = std::ranges::find_if(names, [&](auto name) { return !trim(variable(environment, name)).empty(); });
  return found == names.end() ? std::string_view() : *found;
}

std::optional<unsigned> whole_number_in(std::string_view text, int base) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool no_proxy_range_holds(std::string_view first, std::string_view length, const Host& host) {
  const std::optional<Address> address = Address::parse(first);
  const std::optional<unsigned> bits = whole_number_in(length, 10);
  if (!address || !bits || !host.address() || *bits > (address->is_v4() ? 32U : 128U)) return false;
  return AddressRange{*address, static_cast<int>(*bits) + (address->is_v4() ? 96 : 0)}.contains(*host.address());
}

/// An entry that means nothing matches nothing, as in every other client.
bool no_proxy_entry_matches(std::string_view entry, const Endpoint& target) {
  if (const size_t slash = entry.find('/'); slash != std::string_view::npos) {
    return no_proxy_range_holds(entry.substr(0, slash), entry.substr(slash + 1), target.host);
  }
  auto [name, port] = split_port(entry);
  if (port && parse_port(*port) != target.port) return false;
  if (name == "*") return true;
  if (name.starts_with("*.")) name.remove_prefix(1);
  if (name.starts_with('.')) name.remove_prefix(1);
  const std::optional<Host> host = Host::parse(name);
  if (!host) return false;
  return *host == target.host || (!target.host.address() && target.host.str().ends_with(cat('.', host->str())));
}

bool is_exempt_from_proxy(const Environment& environment, const Endpoint& target) {
  std::string list = variable(environment, first_set_variable(environment, kNoProxyVariables));
  std::ranges::replace_if(
      list, [](unsigned char letter) { return letter <= ' '; }, ',');
  return std::ranges::any_of(split(list, ','), [&](auto entry) { return no_proxy_entry_matches(entry, target); });
}

/// A "%" that starts no escape stands for itself.
std::string basic_token_for(std::string_view user_info) {
  std::string pair;
  for (size_t at = 0; at < user_info.size(); ++at) {
    const bool may_escape = user_info[at] == '%' && at + 2 < user_info.size();
    const auto byte = may_escape ? whole_number_in(user_info.substr(at + 1, 2), 16) : std::nullopt;
    pair += byte ? static_cast<char>(*byte) : user_info[at];
    if (byte) at += 2;
  }
  if (user_info.find(':') == std::string_view::npos) pair += ':';
  namespace base64 = boost::beast::detail::base64;
  std::string token(base64::encoded_size(pair.size()), '\0');
  token.resize(base64::encode(token.data(), pair.data(), pair.size()));
  return token;
}

Upstream parse_upstream(std::string_view name, std::string_view url) {
  const size_t scheme_end = url.find("://");
  const std::string scheme = ascii_lower(url.substr(0, scheme_end));
  if (scheme_end != std::string_view::npos &&
      std::ranges::all_of(scheme, [](unsigned char letter) { return std::isalnum(letter) != 0; })) {
    if (scheme != "http") throw Error(cat(name, " names a ", scheme, ":// proxy; only http:// proxies are supported"));
    url.remove_prefix(scheme_end + 3);
  }
  std::string token;
  if (const size_t user_end = url.rfind('@'); user_end != std::string_view::npos) {
    if (user_end > 0) token = basic_token_for(url.substr(0, user_end));
    url.remove_prefix(user_end + 1);
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::optional<Endpoint> endpoint = Endpoint::parse(url, kDefaultUpstreamPort);
  if (!endpoint) throw Error(cat(name, " is malformed; write it as http://[USER:PASSWORD@]HOST:PORT"));
  return {*endpoint, name, std::move(token)};
}

}  // namespace

std::string Upstream::str() const { return cat("the proxy ", endpoint.str(), " in ", variable); }

std::string Upstream::authorization() const {
  return token.empty() ? "" : cat("Proxy-Authorization: Basic ", token, "\r\n");
}

std::optional<Upstream> choose_upstream(const Environment& environment, const Endpoint& target, bool is_plain_http) {
  const auto name = first_set_variable(environment, is_plain_http ? kPlainProxyVariables : kTunnelProxyVariables);
  if (name.empty() || is_exempt_from_proxy(environment, target)) return std::nullopt;
  return parse_upstream(name, trim(variable(environment, name)));
}

void drop_proxy_passwords(Environment& environment) {
  std::erase_if(environment, [](const auto& entry) {
    const auto& [name, value] = entry;
    const size_t user_end = value.rfind('@');
    return user_end != std::string::npos && value.find(':') < user_end && value.find("://") == std::string::npos &&
           ascii_lower(name).ends_with("_proxy");
  });
}

}  // namespace policyc
