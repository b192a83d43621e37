#include "compiler/diff/host_classes.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace policyc::diff {
namespace {

/// Two ordinary addresses, two that carry an IPv4 address, and the first past each range of those that do.
constexpr const char* kLandmarkAddresses[] = {
    "192.0.2.1", "2001:db8::1", "64:ff9b::c000:201", "2002:c000:201::", "127.0.0.1",   "::1",
    "::1:0:0",   "::1:0:0:0",   "::ffff:1:0:0",      "64:ff9b::1:0:0",  "64:ff9b:2::", "2003::"};

Address neighbour(Address address, int direction) {
  for (size_t i = address.bytes.size(); i-- > 0;) {
    address.bytes[i] = static_cast<uint8_t>(address.bytes[i] + direction);
    if (address.bytes[i] != (direction > 0 ? 0 : 0xff)) break;
  }
  return address;
}

Address last_of(const AddressRange& range) {
  Address last = range.first;
  for (auto bit = static_cast<size_t>(range.bits); bit < 128; ++bit) last.bytes[bit / 8] |= 0x80U >> bit % 8;
  return last;
}

}  // namespace

HostRules reach_rules(const Comparison& comparison) {
  HostRules rules;
  for (const Policy* policy : {&comparison.after, &comparison.before}) {
    for (const HostRule& rule : policy->network.allow_rules()) rules.push_back(&rule);
    for (const HostRule& rule : policy->network.deny_rules()) rules.push_back(&rule);
  }
  return rules;
}

std::vector<Address> address_classes(const HostRules& rules) {
  std::vector<AddressRange> ranges;
  for (const HostRule* rule : rules) {
    if (rule->kind == HostRule::Kind::kRange) ranges.push_back(rule->range);
  }
  ranges.insert(ranges.end(), private_ranges().begin(), private_ranges().end());
  for (const GuardedRange& guard : guarded_ranges()) ranges.push_back(guard.range);
  ranges.push_back({kLoopbackV4});

  std::vector<Address> addresses;
  std::set<Address> seen;
  const auto add = [&](const Address& address) {
    if (seen.insert(address).second) addresses.push_back(address);
  };
  for (const AddressRange& range : ranges) add(range.bits < 128 ? neighbour(range.first, 1) : range.first);
  for (const char* text : kLandmarkAddresses) add(Address::parse(text).value());
  for (const AddressRange& range : ranges) {
    add(range.first);
    add(neighbour(last_of(range), 1));
  }
  return addresses;
}

std::vector<Host> host_classes(const HostRules& rules) {
  std::set<std::string> names;
  for (const HostRule* rule : rules) names.insert(rule->name);
  std::vector<Host> hosts;
  std::set<std::string> seen;
  const auto add = [&](const std::optional<Host>& host) {
    if (host && seen.insert(host->str()).second) hosts.push_back(*host);
  };
  // One letter first, as a longer label may not fit beneath a long name.
  const auto add_unlisted = [&](const std::string& parent) {
    constexpr std::string_view kLetters = "xyzabcdefghijklmnopqrstuvw0123456789-_";
    for (size_t i = 0;; ++i) {
      const std::string name = i < kLetters.size() ? cat(kLetters[i], '.', parent) : cat(i, '.', parent);
      if (!names.contains(name)) return add(Host::parse(name));
    }
  };
  for (const HostRule* rule : rules) {
    if (rule->kind == HostRule::Kind::kName) add(Host::parse(rule->name));
    if (rule->kind == HostRule::Kind::kSubdomains) add_unlisted(rule->name);
  }
  std::string top = "example";
  while (names.contains(top)) top += 'x';
  add_unlisted(top);
  add(Host::parse("localhost"));
  for (const Address& address : address_classes(rules)) add(Host(address));
  return hosts;
}

HostRules rules_about(const Host& host, const HostRules& rules, Work& work) {
  work.spend(rules.size());
  const bool is_localhost = host.is_localhost();
  HostRules about;
  for (const HostRule* rule : rules) {
    if (rule->matches(host) || (is_localhost && (rule->matches(kLoopbackV4) || rule->matches(kLoopbackV6)))) {
      about.push_back(rule);
    }
  }
  return about;
}

std::vector<uint16_t> port_classes(const HostRules& rules) {
  std::set<uint16_t> named;
  for (const HostRule* rule : rules) named.insert(rule->port);
  uint16_t other = named.contains(443) ? 80 : 443;
  while (named.contains(other)) ++other;
  named.erase(kAnyPort);
  std::vector<uint16_t> ports = {other};
  ports.insert(ports.end(), named.begin(), named.end());
  return ports;
}

}  // namespace policyc::diff
