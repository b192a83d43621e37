// Answers which requests an allowed host accepts, and which credentials go with them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/host_rule.h"
#include "compiler/policy/request_path.h"
#include "compiler/policy/settings.h"

namespace policyc {

/// One `[[network.http]]`. An empty list stands for all.
struct RequestRule {
  HostRule host;  ///< Its `rule` is the whole entry.
  std::vector<std::string> methods;
  std::vector<std::string> paths;

  /// Whether the host is under request rules because of this one. A port narrows that only on loopback, where each
  /// port is another service. `*` leaves loopback alone.
  bool restricts(const Endpoint& target) const;
  bool matches(const Endpoint& target, std::string_view method, const RequestPath& path) const;
};

/// One `[[credential]]`.
struct CredentialRule {
  std::string variable;
  std::vector<HostRule> hosts;
  Rule rule;

  bool goes_to(const Endpoint& target) const;
};

class HttpPolicy {
 public:
  HttpPolicy() = default;
  explicit HttpPolicy(const NetworkSettings& settings);

  /// The first rule that puts `target` under request rules, or null.
  const RequestRule* restricting(const Endpoint& target) const;
  /// Whether the proxy has to read the requests to `target`, for rules or for credentials.
  bool inspects(const Endpoint& target) const;
  /// For a host that is allowed. The request must match a rule of each group that restricts the host.
  Verdict request(const Endpoint& target, std::string_view method, const RequestPath& path) const;

  const std::vector<RequestRule>& rules() const { return rules_; }
  const std::vector<CredentialRule>& credentials() const { return credentials_; }
  bool empty() const { return rules_.empty() && credentials_.empty(); }

 private:
  std::vector<RequestRule> rules_;
  std::vector<CredentialRule> credentials_;
};

/// The rule that would allow a request which the entry `restricting` shuts out; empty if no policy can add one.
std::string remedy_for_request(const Rule& restricting, const Endpoint& target, std::string_view method,
                               const RequestPath& path);

/// Each says why `text` is invalid, with what to write instead; nothing if it is valid.
std::optional<std::string> http_method_problem(std::string_view text);
std::optional<std::string> credential_host_problem(std::string_view text);
std::optional<std::string> credential_variable_problem(std::string_view text);

}  // namespace policyc
