// A query to the sandbox's name server.
#include <arpa/nameser.h>

#include "base/text.h"
#include "runtime/proxy/byte_reader.h"
#include "runtime/proxy/dns_stub.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

/// Nothing if it is compressed, or has a byte that would need an escape.
std::optional<std::string> plain_question_name(std::string_view packet) {
  ByteReader reader(packet.substr(NS_HFIXEDSZ));
  std::vector<std::string> labels;
  while (const size_t size = reader.number(1)) {
    const std::string& label = labels.emplace_back(reader.take(size));
    if (size > NS_MAXLABEL || label.find_first_of(".\\") != std::string::npos) return std::nullopt;
  }
  return join(labels, ".");
}

}  // namespace

void fuzz_dns(std::string_view input) {
  const NetworkPolicy& policy = sample_policy().network;
  StandIns stand_ins;
  const DnsAnswer answer = answer_dns_query(input, policy, "machine", stand_ins);
  if (answer.denial) require_printable(describe(*answer.denial));
  const std::string_view reply = answer.packet;
  if (reply.empty()) return;

  require(reply.size() >= NS_HFIXEDSZ && reply.substr(0, 2) == input.substr(0, 2), "a reply has its query's id");
  require(reply.size() <= input.size() + 16, "a reply adds at most one record");
  require(answer_dns_query(reply, policy, "machine", stand_ins).packet.empty(), "a reply gets no reply");
  if (ByteReader(reply.substr(6)).number(2) == 0) return;

  const Address address = Address::from_bytes(reply.substr(reply.size() - NS_INADDRSZ));
  const std::optional<Host> meant = stand_ins.name_for(address);
  require(meant ? policy.endpoint({*meant}).allowed() : address == kLoopbackV4, "only an allowed name gets an address");
  if (const std::optional<std::string> name = plain_question_name(input)) {
    const std::optional<Host> asked = Host::parse(*name);
    require(asked && (meant ? asked == meant : is_loopback_name(*asked)), "the address stands for the name asked for");
  }
  require(answer_dns_query(input, policy, "machine", stand_ins).packet == reply, "a name keeps its address");
}

}  // namespace policyc::fuzz
