// What is kept for an agent's session: its record and its tickets.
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

}  // namespace policyc::test
