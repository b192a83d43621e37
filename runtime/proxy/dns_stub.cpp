#include "runtime/proxy/dns_stub.h"

#include <ares.h>
#include <arpa/nameser.h>

#include "base/text.h"
#include "runtime/proxy/byte_reader.h"

namespace policyc {
namespace {

constexpr size_t kDnsIsResponse = 0x8000;
constexpr size_t kDnsOpcode = 0x7800;
constexpr size_t kDnsRecursionDesired = 0x0100;
constexpr size_t kDnsRecursionAvailable = 0x0080;
constexpr size_t kDnsPointerToQuestion = 0xc000 | NS_HFIXEDSZ;
constexpr size_t kDnsSecondsToLive = 3600;

struct DnsQuestion {
  std::string name;
  size_t type = 0;
  std::string_view bytes;
};

std::optional<DnsQuestion> read_dns_question(std::string_view query) {
  if (ByteReader(query.substr(4)).number(2) != 1) return std::nullopt;
  const auto* packet = reinterpret_cast<const unsigned char*>(query.data());
  char* name = nullptr;
  long length = 0;
  if (ares_expand_name(packet + NS_HFIXEDSZ, packet, static_cast<int>(query.size()), &name, &length) != ARES_SUCCESS) {
    return std::nullopt;
  }
  DnsQuestion question{name};
  ares_free_string(name);
  // c-ares leaves a label of one zero byte unescaped, which cuts the name short.
  if (question.name.ends_with('.') && !question.name.ends_with("\\.")) question.name += "\\000";
  question.bytes = ByteReader(query.substr(NS_HFIXEDSZ)).take(static_cast<size_t>(length) + NS_QFIXEDSZ);
  if (question.bytes.empty()) return std::nullopt;
  question.type = ByteReader(question.bytes.substr(static_cast<size_t>(length))).number(2);
  return question;
}

std::string dns_words(std::initializer_list<size_t> words) {
  std::string bytes;
  for (const size_t word : words) bytes += {static_cast<char>(word >> 8), static_cast<char>(word)};
  return bytes;
}

std::string dns_reply(std::string_view query, ns_rcode code, std::string_view question = {},
                      const std::optional<Address>& address = {}) {
  const size_t asked = ByteReader(query.substr(2)).number(2) & (kDnsOpcode | kDnsRecursionDesired);
  const size_t flags = asked | kDnsIsResponse | kDnsRecursionAvailable | code;
  std::string reply =
      cat(query.substr(0, 2), dns_words({flags, question.empty() ? 0U : 1U, address ? 1U : 0U, 0, 0}), question);
  if (address) {
    reply += dns_words({kDnsPointerToQuestion, ns_t_a, ns_c_in, 0, kDnsSecondsToLive, NS_INADDRSZ});
    reply.append(address->bytes.end() - NS_INADDRSZ, address->bytes.end());
  }
  return reply;
}

bool is_incidental_lookup(const std::string& name, std::string_view own_name) {
  return name.empty() || name == ascii_lower(own_name) || name.ends_with(".in-addr.arpa") ||
         name.ends_with(".ip6.arpa");
}

}  // namespace

std::optional<Address> StandIns::address_for(const Host& name) {
  // Starting from a hash gives a name the same address in every run, which suits files such as known_hosts.
  for (size_t slot = std::hash<std::string>()(name.str());; ++slot) {
    const Address address = Address::v4(198, static_cast<uint8_t>(18 + (slot >> 16 & 1)),
                                        static_cast<uint8_t>(slot >> 8), static_cast<uint8_t>(slot));
    if (address.bytes.back() == 0 || address.bytes.back() == 255) continue;
    if (const auto taken = names_.find(address); taken != names_.end()) {
      if (taken->second == name) return address;
      continue;
    }
    if (names_.size() == kCapacity) return std::nullopt;
    names_.emplace(address, name);
    return address;
  }
}

std::optional<Host> StandIns::name_for(const Address& address) const {
  const auto found = names_.find(address);
  return found == names_.end() ? std::nullopt : std::optional(found->second);
}

bool is_loopback_name(const Host& name) { return name.is_localhost() || name.str().ends_with(".localhost"); }

DnsAnswer answer_dns_query(std::string_view query, const NetworkPolicy& policy, std::string_view own_name,
                           StandIns& stand_ins) {
  if (query.size() < NS_HFIXEDSZ) return {};
  const size_t flags = ByteReader(query.substr(2)).number(2);
  if ((flags & kDnsIsResponse) != 0) return {};
  if ((flags & kDnsOpcode) != 0) return {dns_reply(query, ns_r_notimpl)};
  const auto question = read_dns_question(query);
  if (!question) return {dns_reply(query, ns_r_formerr)};

  const auto host = Host::parse(question->name);
  if (host && host->address()) return {dns_reply(query, ns_r_nxdomain, question->bytes)};
  const bool is_loopback = host && is_loopback_name(*host);
  const Verdict verdict = host ? policy.endpoint({*host}) : policy.host({});
  if (!host || (!is_loopback && !verdict.allowed())) {
    DnsAnswer answer{dns_reply(query, ns_r_nxdomain, question->bytes)};
    const std::string& name = host ? host->str() : question->name;
    if (!is_incidental_lookup(name, own_name)) {
      answer.denial = {DenialKind::kNetwork, name, verdict.rule, verdict.source, verdict.remedy};
    }
    return answer;
  }
  if (question->type != ns_t_a) return {dns_reply(query, ns_r_noerror, question->bytes)};
  const auto address = is_loopback ? kLoopbackV4 : stand_ins.address_for(*host);
  return {dns_reply(query, address ? ns_r_noerror : ns_r_servfail, question->bytes, address)};
}

}  // namespace policyc
