// The proxy's parsers and tables, with no network.
#include <set>

#include "runtime/proxy/dns_stub.h"
#include "runtime/proxy/http_message.h"
#include "runtime/proxy/machine.h"
#include "runtime/proxy/opening.h"
#include "runtime/proxy/socks.h"
#include "tests/support/catch.h"
#include "tests/support/network_samples.h"

namespace policyc::test {
namespace {

using HostNames = std::vector<std::string>;

TEST_CASE("a SOCKS request is read only once it is whole") {
  const std::string bytes = socks_opening(kSocksConnect, "a.test", 443).substr(3);
  for (size_t size = 0; size < bytes.size(); ++size) CHECK_FALSE(parse_socks_request(bytes.substr(0, size)));
  const SocksRequest request = parse_socks_request(bytes + "data").value();
  CHECK(cat(request.host, ':', request.port) == "a.test:443");
  CHECK(request.size == bytes.size());
  CHECK_FALSE(parse_socks_greeting("\5\1\2").value().acceptable);
}

TEST_CASE("a server name is found however the hello is split") {
  const std::string hello = client_hello({"a.test"}, GENERATE(1U, 7U, 16384U));
  for (size_t size = 2; size < hello.size(); ++size) {
    REQUIRE(read_opening(hello.substr(0, size)).state == Opening::State::kIncomplete);
  }
  CHECK(read_opening(hello).state == Opening::State::kComplete);
  CHECK(read_opening(hello).hosts == HostNames{"a.test"});
}

TEST_CASE("every host in an opening is found") {
  CHECK(read_opening(client_hello({"a.test", "b.test"})).hosts == HostNames{"a.test", "b.test"});
  CHECK(read_opening("\r\nGET http://a.test/ HTTP/1.1\nhOst:b.test\nHost : c.test\n\n").hosts ==
        HostNames{"a.test", "b.test", "c.test"});
}

TEST_CASE("an opening that could hide its host is malformed") {
  for (const std::string& bytes : {"\x15\3\1" + with_length(2, "\1\1") + client_hello({"a.test"}),
                                   std::string("GET / HTTP/1.1\r\nHost: a.test\r\n .b.test\r\n\r\n"),
                                   "GET /" + std::string(kMaxOpeningSize, 'x')}) {
    CHECK(read_opening(bytes).state == Opening::State::kMalformed);
  }
}

TEST_CASE("other protocols are never held back") {
  for (const char* bytes : {"SSH-2.0-client\r\n", "EHLO me\r\n", "GET key\r\n", "*1\r\n", "\1\2"}) {
    CHECK(read_opening(bytes).state == Opening::State::kComplete);
  }
  CHECK(read_opening("hello there").state == Opening::State::kUndecided);
}

TEST_CASE("the name server gives stand-ins for allowed names and names the others") {
  const NetworkPolicy policy = network_policy({"*.a.test:443"});
  StandIns stand_ins;
  const auto ask = [&](const std::string& query) { return answer_dns_query(query, policy, "Box", stand_ins); };

  const std::string answer = ask(dns_query("X.a.test")).packet;
  const Address address = Address::from_bytes(answer.substr(answer.size() - 4));
  CHECK(AddressRange{Address::v4(198, 18, 0, 0), 96 + 15}.contains(address));
  CHECK(stand_ins.name_for(address).value().str() == "x.a.test");
  CHECK(ask(dns_query("X.a.test")).packet == answer);
  CHECK(ask(dns_query("x.a.test", 28)).packet.substr(2, 6) == big_endian(0x818000010000, 6));

  CHECK(ask(dns_query("b.test")).packet.substr(2, 6) == big_endian(0x818300010000, 6));
  CHECK(ask(dns_query("b.test")).denial.value().remedy == R"(network.allow = ["b.test"])");
  for (const char* name : {"box", "localhost", "1.2.0.192.in-addr.arpa"}) CHECK_FALSE(ask(dns_query(name)).denial);

  const std::string query = dns_query("x.a.test");
  for (size_t size = 12; size < query.size(); ++size) CHECK(ask(query.substr(0, size)).packet.substr(3, 1) == "\x81");
  CHECK(ask("short").packet.empty());
  CHECK(ask(answer).packet.empty());
}

TEST_CASE("stand-in addresses are distinct and bounded in number") {
  StandIns stand_ins;
  std::set<Address> given;
  for (size_t i = 0; i < StandIns::kCapacity; ++i) {
    given.insert(stand_ins.address_for(Host::parse(cat('h', i)).value()).value());
  }
  CHECK(given.size() == StandIns::kCapacity);
  CHECK_FALSE(stand_ins.address_for(Host::parse("more").value()));
  CHECK(stand_ins.address_for(Host::parse("h0").value()));
}

TEST_CASE("a request with ambiguous framing is refused") {
  for (const char* fields :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nContent-Length: 2", "Transfer-Encoding: gzip", "Transfer-Encoding : chunked",
        "Content-Length: +1", "Host: a.test\r\nHost: b.test"}) {
    CAPTURE(fields);
    std::string inbox = cat("POST http://a.test/ HTTP/1.1\r\n", fields, "\r\n\r\n");
    CHECK(HttpRequest::make()->read_head(inbox) == HttpProgress::kMalformed);
  }
}

TEST_CASE("a forwarded request loses its proxy fields and keeps its framing") {
  std::string inbox =
      "PUT http://a.test/x HTTP/1.1\r\nProxy-Authorization: secret\r\nConnection: hop, transfer-encoding\r\nHop: 1\r\n"
      "Kept: 1\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nHost: b.test\r\n\r\nnext";
  const auto request = HttpRequest::make();
  REQUIRE(request->read_head(inbox) == HttpProgress::kDone);
  std::string out = request->forwarded_head("/x", "a.test");
  REQUIRE(request->read_body(inbox, out) == HttpProgress::kDone);
  CHECK(out ==
        "PUT /x HTTP/1.1\r\nHost: a.test\r\nKept: 1\r\nTransfer-Encoding: chunked\r\nConnection: keep-alive\r\n\r\n"
        "3\r\nabc\r\n0\r\n\r\n");
  CHECK(inbox == "next");
}

TEST_CASE("a hosts file gives every name of a line and skips what is wrong") {
  const auto entries = parse_hosts_file("# note\r\n192.0.2.1\tA.test  b.test # c.test\r\nnonsense d.test\n");
  REQUIRE(entries.size() == 2);
  CHECK(cat(entries[0].name.str(), ' ', entries[1].name.str(), ' ', entries[1].address.str()) ==
        "a.test b.test 192.0.2.1");
}

TEST_CASE("only a socket that listens on loopback counts as a listener") {
  const std::string table =
      " sl local_address rem_address st\n 0: 0100007F:0050 00000000:0000 0A\n"
      " 1: 0100007F:0051 0100007F:0050 01\n 2: 010200C0:0052 00000000:0000 0A\n";
  CHECK(table_has_loopback_listener(table, 80));
  CHECK_FALSE(table_has_loopback_listener(table, 81));
  CHECK_FALSE(table_has_loopback_listener(table, 82));
}

}  // namespace
}  // namespace policyc::test
