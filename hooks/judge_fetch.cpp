// A fetch tool runs in the agent, where the proxy cannot see it, so its URL is put to the network rules.
#include <algorithm>

#include "base/text.h"
#include "compiler/policy/written_request.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

/// The host and port of a URL. Empty where parsers disagree on which they are.
std::string_view url_authority(std::string_view after_scheme) {
  const std::string_view authority = after_scheme.substr(0, after_scheme.find_first_of("/?#"));
  if (authority.find_first_of("\\ \t\r\n") != std::string_view::npos) return {};
  return authority.substr(authority.rfind('@') + 1);
}

std::string url_path(std::string_view after_scheme) {
  std::string_view path = after_scheme.substr(0, after_scheme.find_first_of("?#"));
  path = path.substr(std::min(path.find('/'), path.size()));
  return std::string(path.empty() ? "/" : path);
}

}  // namespace

Judgement judge_fetch(const PolicyView& policy, std::string_view url) {
  const size_t scheme_end = url.find("://");
  const std::string scheme = scheme_end == std::string_view::npos ? "" : ascii_lower(url.substr(0, scheme_end));
  if (scheme != "http" && scheme != "https")
    return unjudgeable(cat(shown_briefly(url), " is not an http or https URL"));
  const std::string_view authority = url_authority(url.substr(scheme_end + 3));
  const NetworkPolicy network(policy.settings.network);

  // Fetch tools try https for an http URL, so a deny of either port counts.
  std::optional<Verdict> best;
  for (const uint16_t port : {scheme == "http" ? kHttpPort : kHttpsPort, kHttpsPort}) {
    const std::optional<Endpoint> target = Endpoint::parse(authority, port);
    if (!target) return unjudgeable(cat(shown_briefly(url), " has no valid host"));
    Verdict verdict = network.endpoint(*target);
    if (verdict.rule.starts_with("network.deny"))
      return stopped_access(std::move(verdict), "Fetching from", target->str());
    if (!best) {
      const std::string path = url_path(url.substr(scheme_end + 3));
      Verdict request = judge_written_request(network.http(), *target, "GET", path);
      if (!request.allowed()) return stopped_access(std::move(request), "Fetching", cat(target->str(), path));
    }
    if (!best) best = std::move(verdict);
  }
  if (best.value().allowed()) return {std::move(*best)};
  best->decision = Decision::kAsk;
  return stopped_access(std::move(*best), "Fetching from", authority);
}

}  // namespace policyc
