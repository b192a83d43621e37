#include "state/ticket.h"

#include <sys/random.h>

#include <array>
#include <charconv>
#include <ctime>

#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

/// The expiry follows, in seconds since 1970.
std::string ticket_heading(std::string_view command) { return cat("policyc ticket 1\n", sha256_hex(command), '\n'); }

}  // namespace

std::string issue_ticket(const Session& session, std::string_view command, std::chrono::seconds lifetime) {
  std::array<char, 32> seed{};
  if (getrandom(seed.data(), seed.size(), 0) != static_cast<ssize_t>(seed.size())) fail_to("make a ticket");
  std::string ticket = sha256_hex({seed.data(), seed.size()}).substr(0, 32);
  session.put(cat("ticket.", ticket), cat(ticket_heading(command), time(nullptr) + lifetime.count()));
  return ticket;
}

bool redeem_ticket(const Session& session, std::string_view ticket, std::string_view command) {
  if (!is_state_id(ticket)) return false;
  const std::optional<std::string> record = session.take(cat("ticket.", ticket));
  const std::string heading = ticket_heading(command);
  if (!record || !record->starts_with(heading)) return false;
  time_t expiry = 0;
  std::from_chars(record->data() + heading.size(), record->data() + record->size(), expiry);
  return time(nullptr) < expiry;
}

}  // namespace policyc
