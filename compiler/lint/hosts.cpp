// Checks the host rules: those that cannot apply, and those through which data can reach a stranger.
#include <algorithm>

#include "base/text.h"
#include "compiler/lint/findings.h"
#include "compiler/policy/network_policy.h"

namespace policyc {
namespace {

struct OpenHosts {
  std::string_view what;
  std::string_view hosts;  ///< Parted by spaces. "*.x" means that anyone can have a name under x.
};

constexpr OpenHosts kOpenHosts[] = {
    {"push to a repository or gist of their own",
     "github.com api.github.com gist.github.com uploads.github.com gitlab.com bitbucket.org api.bitbucket.org "
     "codeberg.org huggingface.co"},
    {"post a paste or a file",
     "pastebin.com paste.ee paste.rs dpaste.com dpaste.org hastebin.com termbin.com 0x0.st transfer.sh file.io "
     "catbox.moe gofile.io content.dropboxapi.com drive.google.com docs.google.com script.google.com"},
    {"own a bucket",
     "s3.amazonaws.com *.s3.amazonaws.com s3.us-east-1.amazonaws.com storage.googleapis.com *.storage.googleapis.com "
     "*.blob.core.windows.net *.r2.cloudflarestorage.com *.digitaloceanspaces.com *.backblazeb2.com"},
    {"open a tunnel to their own machine",
     "*.ngrok.io *.ngrok.app *.ngrok.dev *.ngrok-free.app *.ngrok-free.dev *.trycloudflare.com *.loca.lt *.serveo.net "
     "*.lhr.life *.devtunnels.ms *.ts.net *.nip.io *.sslip.io *.duckdns.org"},
    {"receive messages",
     "webhook.site *.m.pipedream.net *.requestcatcher.com discord.com hooks.slack.com api.telegram.org ntfy.sh"},
    {"run a server",
     "*.workers.dev *.pages.dev *.vercel.app *.netlify.app *.herokuapp.com *.fly.dev *.onrender.com *.deno.dev "
     "*.appspot.com *.run.app *.web.app *.cloudfunctions.net *.azurewebsites.net *.cloudfront.net *.on.aws "
     "*.app.github.dev"},
    {"register a name", "*.co.uk *.org.uk *.com.au *.co.nz *.co.jp *.co.kr *.co.in *.co.za *.com.br *.com.cn *.eu.org"},
};

constexpr std::string_view kPrivateTopLevels[] = {"internal", "local", "localhost", "localdomain", "lan",     "corp",
                                                  "home",     "test",  "example",   "invalid",     "private", "svc"};

/// Leaves the ports aside.
bool names_all_hosts_of(const HostRule& wide, const HostRule& narrow) {
  using enum HostRule::Kind;
  if (wide.kind == kAny || narrow.kind == kAny) return wide.kind == kAny;
  if (narrow.kind == kLocalhost) return wide.matches(kLoopbackV4) && wide.matches(kLoopbackV6);
  if (narrow.kind == kRange) return wide.matches(narrow.range.first) && wide.range.bits <= narrow.range.bits;
  if (wide.kind == kSubdomains && narrow.name.ends_with(cat('.', wide.name))) return true;
  return wide.kind == narrow.kind && wide.name == narrow.name;
}

const HostRule* deny_over(const NetworkPolicy& network, const HostRule& rule) {
  const auto found = std::ranges::find_if(network.deny_rules(), [&](const HostRule& deny) {
    return (deny.port == kAnyPort || deny.port == rule.port) && names_all_hosts_of(deny, rule);
  });
  return found == network.deny_rules().end() ? nullptr : &*found;
}

bool is_partly_allowed(const NetworkPolicy& network, const HostRule& rule) {
  return deny_over(network, rule) == nullptr && std::ranges::any_of(network.allow_rules(), [&](const HostRule& allow) {
           const bool shares_port = allow.port == kAnyPort || rule.port == kAnyPort || allow.port == rule.port;
           return shares_port && (names_all_hosts_of(allow, rule) || names_all_hosts_of(rule, allow));
         });
}

/// The hosts of the table that the policy leaves wholly open, each as one example.
std::vector<std::pair<Host, std::string>> unrestricted_examples(const NetworkPolicy& network) {
  std::vector<std::pair<Host, std::string>> examples;
  for (const auto& [what, hosts] : kOpenHosts) {
    for (const std::string_view name : split(hosts, ' ')) {
      const std::optional<Host> host = Host::parse(name.starts_with('*') ? cat("any-name", name.substr(1)) : cat(name));
      if (!host || !network.endpoint({*host}).allowed() || network.http().restricting({*host}) != nullptr) continue;
      examples.emplace_back(*host, cat(name, ", where anyone can ", what));
    }
  }
  return examples;
}

/// Whether the rule covers a part of the internet in which anyone can have a host.
bool is_open_ended(const NetworkPolicy& network, const HostRule& rule) {
  constexpr int kWidestV4Network = 96 + 8;
  constexpr int kWidestV6Network = 7;
  if (rule.kind == HostRule::Kind::kRange) {
    return rule.range.bits < (rule.range.first.is_v4() ? kWidestV4Network : kWidestV6Network);
  }
  const bool is_top_level = rule.kind == HostRule::Kind::kSubdomains && rule.name.find('.') == std::string::npos &&
                            std::ranges::count(kPrivateTopLevels, rule.name) == 0;
  return (rule.kind == HostRule::Kind::kAny || is_top_level) &&
         std::ranges::none_of(network.http().rules(),
                              [&](const RequestRule& http) { return names_all_hosts_of(http.host, rule); });
}

}  // namespace

void lint_hosts(const NetworkSettings& settings, Findings& findings) {
  const NetworkPolicy network(settings);
  const auto examples = unrestricted_examples(network);
  for (const HostRule& allow : network.allow_rules()) {
    const auto leak = std::ranges::find_if(examples, [&](const auto& example) { return allow.matches(example.first); });
    if (const HostRule* deny = deny_over(network, allow)) {
      findings.add_shadowed(allow.rule, deny->rule);
    } else if (is_open_ended(network, allow)) {
      findings.add("leaky-host", allow.rule,
                   "lets commands send whatever they can read to anyone's server; name the hosts that they need");
    } else if (leak != examples.end()) {
      findings.add("leaky-host", allow.rule,
                   cat("lets commands send data to ", leak->second, "; ",
                       allow.kind == HostRule::Kind::kName ? "" : "name narrower hosts, or ",
                       "limit the methods and paths with [[network.http]]"));
    }
  }
  for (const RequestRule& http : network.http().rules()) {
    if (is_partly_allowed(network, http.host)) continue;
    findings.add("ineffective-rule", http.host.rule,
                 "is for a host that is not allowed, and does not allow it; add the host to network.allow");
  }
  for (const CredentialRule& credential : network.http().credentials()) {
    const std::vector<std::string> written = credential.rule.field("hosts");
    for (size_t i = 0; i < written.size(); ++i) {
      if (is_partly_allowed(network, credential.hosts[i])) continue;
      findings.add("ineffective-rule", credential.rule,
                   cat("is for ", in_quotes(written[i]), ", which is not allowed; add the host to network.allow"));
    }
  }
}

}  // namespace policyc
