#include "state/log.h"
#include "state/ticket.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {

TEST_CASE("the first record of a session stands") {
  const Scratch home;
  const std::string id = Session::id_for("claude", "../x", "/w");
  CHECK_FALSE(Session::load(home.path(), id));
  Session::create(home.path(), id, {{"workspace", "/w\n=é"}});
  CHECK(Session::create(home.path(), id, {{"workspace", "/"}}).field("workspace") == "/w\n=é");
  CHECK_FALSE(Session::load(home.path(), "../sessions/" + id));

  home.write(".local/state/policyc/agents/sessions/" + id + "/record", "policyc session 1\nworkspace=/");
  CHECK_THROWS_WITH(Session::load(home.path(), id), has("damaged"));
}

TEST_CASE("a ticket is good once for one command in one session until it expires") {
  const Scratch home;
  const Session session = Session::create(home.path(), Session::id_for("claude", "a", "/w"), {{"agent", "claude"}});
  const Session other = Session::create(home.path(), Session::id_for("claude", "b", "/w"), {{"agent", "claude"}});
  const std::string ticket = issue_ticket(session, "make");
  CHECK_FALSE(redeem_ticket(other, ticket, "make"));
  CHECK(redeem_ticket(session, ticket, "make"));
  CHECK_FALSE(redeem_ticket(session, ticket, "make"));
  CHECK_FALSE(redeem_ticket(session, issue_ticket(session, "make"), "make; more"));
  CHECK_FALSE(redeem_ticket(session, issue_ticket(session, "make", std::chrono::seconds(0)), "make"));
  CHECK_FALSE(redeem_ticket(session, std::string(32, '0'), "make"));
}

TEST_CASE("the log keeps text as text and stays bounded") {
  const Scratch home;
  append_to_log(home.path(), {{.kind = "command", .target = "a\n\"b\x1b"}});
  REQUIRE(read_log(home.path()).size() == 1);
  CHECK(read_log(home.path())[0].target == "a\n\"b\x1b");

  const std::vector<LogEntry> batch(500, {.target = std::string(5000, 'x')});
  for (int i = 0; i < 10; ++i) append_to_log(home.path(), batch);
  const std::string folder = ".local/state/policyc/agents/";
  CHECK(home.read(folder + "log.jsonl").size() < 4 << 20);
  CHECK(home.read(folder + "log.jsonl.1").size() < 6 << 20);
}

}  // namespace policyc::test
