#include "cli/allow.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "cli/allow_save.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "runtime/engines/host_probe.h"
#include "state/approvals.h"
#include "state/log.h"

namespace policyc {
namespace {

Places places_to_approve_in(const PolicyOptions& options) {
  return options.places ? *options.places : find_places(options.workspace);
}

std::vector<std::string> approved_hosts(const Approvals& approvals) {
  ApprovedHosts record = approvals.read();
  if (record.error != 0) tell(approvals.complaint(record));
  return std::move(record.hosts);
}

/// Listing and revoking must work while the policy is invalid.
std::optional<LoadedSettings> settings_if_valid(const PolicyOptions& options) {
  try {
    return load_settings(options);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> why_no_effect(const LoadedSettings& loaded, const std::string& host) {
  return loaded.approvals_barred ? loaded.approvals_barred : why_approval_is_void(loaded.settings.network, host);
}

/// The rules that still bear on some of what is approved.
std::string remaining_limits(const NetworkSettings& network, const std::string& host) {
  const HostRule approved = HostRule::compile({.text = host});
  std::string lines;
  for (const Rules* rules : {&network.deny, &network.http}) {
    for (const Rule& rule : *rules) {
      const HostRule limit = HostRule::compile(rule);
      const bool is_deny = rules == &network.deny;
      if (is_deny && limit.port != kAnyPort && approved.port != kAnyPort && limit.port != approved.port) continue;
      if (!covers_hosts(limit, approved) && !covers_hosts(approved, limit)) continue;
      lines += cat(is_deny ? "Still denied: " : "Requests are still limited by: ", rule.str(), "  (", rule.origin.str(),
                   ")\n");
    }
  }
  return lines;
}

void list_approvals(const AllowOptions& options) {
  const Places places = places_to_approve_in(options.policy);
  const std::optional<LoadedSettings> loaded = settings_if_valid(options.policy);
  std::vector<std::string> items;
  for (const std::string& host : approved_hosts({places.state, places.workspace})) {
    const std::optional<std::string> why = loaded ? why_no_effect(*loaded, host) : std::nullopt;
    items.push_back(options.json
                        ? cat(R"({"host": )", in_quotes(host), why ? cat(R"(, "ignored": )", in_quotes(*why)) : "", '}')
                        : cat(printable(host), why ? cat("  (ignored: ", *why, ')') : "", '\n'));
  }
  if (options.json) {
    return print(cat(R"({"version": 1, "workspace": )", in_quotes(places.workspace), R"(, "approvals": [)",
                     join(items, ", "), "]}\n"));
  }
  if (items.empty()) tell(cat("no host is approved for ", printable(places.workspace)));
  print(join(items, ""));
}

void revoke_approval(const PolicyOptions& options, const std::string& host) {
  const Places places = places_to_approve_in(options);
  const Approvals approvals(places.state, places.workspace);
  const UniqueFd lock = approvals.lock();
  std::vector<std::string> hosts = approved_hosts(approvals);
  if (std::erase(hosts, host) == 0) {
    throw Error(cat(host, " is not approved for ", printable(places.workspace), "; see policyc allow --list"));
  }
  approvals.write(hosts);
  append_to_log(places.home, {{"", places.workspace, options.agent, "network", "revoked", host}});
  print(cat("Revoked ", host, " for ", printable(places.workspace), ".\n"));
  const std::optional<LoadedSettings> loaded = settings_if_valid(options);
  if (!loaded || why_approval_is_void(loaded->settings.network, host)) return;
  const HostRule revoked = HostRule::compile({.text = host});
  for (const Rule& rule : loaded->settings.network.allow) {
    const HostRule other = HostRule::compile(rule);
    const bool shares_port = other.port == kAnyPort || revoked.port == kAnyPort || other.port == revoked.port;
    if (shares_port && covers_hosts(other, revoked)) {
      print(cat("Still allowed by: ", rule.str(), "  (", rule.origin.str(), ")\n"));
    }
  }
}

void grant_approval(const PolicyOptions& options, const std::string& host, const std::string& save) {
  const LoadedSettings loaded = load_settings(options);
  if (const auto why = why_no_effect(loaded, host)) throw Error(cat("nothing was approved: ", *why));
  const Places& places = loaded.places;
  const Approvals approvals(places.state, places.workspace);
  const UniqueFd lock = approvals.lock();
  std::vector<std::string> hosts = approved_hosts(approvals);
  if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  if (hosts.size() > Approvals::kMaxHosts) {
    throw Error(cat("a workspace can have at most ", Approvals::kMaxHosts,
                    " approvals; revoke some, or list the hosts in network.allow"));
  }
  // A saved host is approved too, since a running sandbox does not read its policy files again.
  const std::string saved = save.empty() ? "" : save_allowed_host(places, save == "project", host);
  approvals.write(hosts);
  append_to_log(places.home, {{"", places.workspace, options.agent, "network", "approved", host}});
  print(cat("Approved ", host, " for ", printable(places.workspace), ", running sandboxes included.\n",
            remaining_limits(loaded.settings.network, host), saved, "To undo it: ",
            ApprovalRequest{.host = host, .revoke = true}.command(), save.empty() ? "\n" : ", and edit that file\n"));
}

}  // namespace

int allow_command(const AllowOptions& options) {
  if (options.list) {
    list_approvals(options);
    return 0;
  }
  ApprovalRequest request = options.request;
  request.host = approvable_host(request.host);
  if (inside_a_sandbox()) {
    throw Error(
        cat("nothing was changed: approvals take a person, outside the sandbox. They can run this in another "
            "terminal, or an agent can send it as a command of its own, which asks them: ",
            request.command()));
  }
  if (request.revoke) {
    revoke_approval(options.policy, request.host);
  } else {
    grant_approval(options.policy, request.host, request.save);
  }
  return 0;
}

}  // namespace policyc
