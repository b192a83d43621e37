// Judges a request that is known only by its URL, for the hook and `explain`.
#pragma once

#include <string_view>

#include "compiler/policy/http_policy.h"

namespace policyc {

/// As `HttpPolicy::request`, for a path that has yet to be normalised.
inline Verdict judge_written_request(const HttpPolicy& http, const Endpoint& target, std::string_view method,
                                     std::string_view path) {
  const std::optional<RequestPath> normal = RequestPath::parse(path);
  const RequestRule* const rule = http.restricting(target);
  if (normal || rule == nullptr) return http.request(target, method, normal.value_or(RequestPath()));
  return {Decision::kDeny, "servers disagree on where such a path leads", rule->host.rule.origin.str()};
}

}  // namespace policyc
