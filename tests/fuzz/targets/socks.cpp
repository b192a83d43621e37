// What a SOCKS client sends: a greeting, then a request.
#include "runtime/proxy/socks.h"

#include "runtime/proxy/byte_reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

void check_socks_request(std::string_view bytes) {
  const std::optional<SocksRequest> request = parse_socks_request(bytes);
  require(request || bytes.size() < 262, "the longest request is enough for an answer");
  if (!request || request->size == 0) return require(!request || request->command == 0, "a bad request has no command");
  require(request->size <= bytes.size(), "a request lies within the input");
  require(!parse_socks_request(bytes.substr(0, request->size - 1)), "a request waits for its last byte");
  const std::optional<SocksRequest> alone = parse_socks_request(bytes.substr(0, request->size));
  require(alone && alone->host == request->host && alone->port == request->port, "what follows a request is no part");
  require(request->port == ByteReader(bytes.substr(request->size - 2)).number(2), "the port comes last");

  const std::optional<Host> host = Host::parse(request->host);
  if (bytes[3] != 3) {
    const Host sent(Address::from_bytes(bytes.substr(4, request->size - 6)));
    require(host == sent, "an address survives being spelt");
  }
  if (host) require_printable(sample_policy().network.endpoint({*host, request->port}).remedy);
}

}  // namespace

void fuzz_socks(std::string_view input) {
  const std::optional<SocksGreeting> greeting = parse_socks_greeting(input);
  if (!greeting) return require(input.size() < 257, "the longest greeting is enough for an answer");
  require(greeting->size <= input.size(), "a greeting lies within the input");
  require(!parse_socks_greeting(input.substr(0, greeting->size - 1)), "a greeting waits for its last byte");
  if (greeting->acceptable) check_socks_request(input.substr(greeting->size));
}

}  // namespace policyc::fuzz
