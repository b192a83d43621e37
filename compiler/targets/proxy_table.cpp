#include "compiler/targets/proxy_table.h"

#include "base/text.h"

namespace policyc {
namespace {

std::string proxy_match_json(const HostRule& rule) {
  switch (rule.kind) {
    case HostRule::Kind::kAny:
      return R"("match": "any")";
    case HostRule::Kind::kLocalhost:
      return R"("match": "localhost")";
    case HostRule::Kind::kRange:
      return cat(R"("match": "range", "range": )", in_quotes(rule.range.str()));
    case HostRule::Kind::kSubdomains:
      return cat(R"("match": "subdomains", "name": )", in_quotes(rule.name));
    case HostRule::Kind::kName:
      break;
  }
  return cat(R"("match": "name", "name": )", in_quotes(rule.name));
}

std::string proxy_row_json(const HostRule& rule) {
  return cat('{', proxy_match_json(rule), R"(, "port": )", rule.port == kAnyPort ? "null" : cat(rule.port),
             R"(, "source": )", in_quotes(rule.rule.origin.str()), '}');
}

std::string proxy_row_json(const GuardedRange& guard) {
  return cat(R"({"range": )", in_quotes(guard.range.str()), R"(, "reason": )", in_quotes(guard.what), '}');
}

std::string proxy_row_json(const AddressRange& range) { return in_quotes(range.str()); }

std::string proxy_words_json(std::vector<std::string> words) {
  for (std::string& word : words) word = in_quotes(word);
  return words.empty() ? "null" : cat('[', join(words, ", "), ']');
}

std::string proxy_row_json(const RequestRule& rule) {
  return cat(R"({"host": )", proxy_row_json(rule.host), R"(, "methods": )", proxy_words_json(rule.methods),
             R"(, "paths": )", proxy_words_json(rule.paths), R"(, "group": )", rule.host.rule.group, '}');
}

std::string proxy_row_json(const CredentialRule& rule) {
  std::vector<std::string> hosts;
  hosts.reserve(rule.hosts.size());
  for (const HostRule& host : rule.hosts) hosts.push_back(proxy_row_json(host));
  return cat(R"({"env": )", in_quotes(rule.variable), R"(, "hosts": [)", join(hosts, ", "), "]}");
}

template <typename Rows>
std::string proxy_list_json(std::string_view key, const Rows& rows) {
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const auto& row : rows) lines.push_back(cat("\n    ", proxy_row_json(row)));
  return cat(",\n  ", in_quotes(key), ": [", join(lines, ","), lines.empty() ? "]" : "\n  ]");
}

}  // namespace

std::string proxy_table_json(const NetworkPolicy& policy) {
  return cat("{\n  \"version\": 1,\n  \"default\": \"deny\"", proxy_list_json("deny", policy.deny_rules()),
             proxy_list_json("allow", policy.allow_rules()), proxy_list_json("guarded", guarded_ranges()),
             proxy_list_json("private", private_ranges()), proxy_list_json("http", policy.http().rules()),
             proxy_list_json("credentials", policy.http().credentials()), "\n}\n");
}

}  // namespace policyc
