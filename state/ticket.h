// Leave to run one command outside the sandbox: for one session, one exact command, one use, and a short time.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "state/session.h"

namespace policyc {

/// Long enough for a person to come back to a prompt.
inline constexpr std::chrono::seconds kTicketLifetime = std::chrono::minutes(30);

/// Returns the ticket, 32 random hexadecimal digits.
std::string issue_ticket(const Session& session, std::string_view command,
                         std::chrono::seconds lifetime = kTicketLifetime);

/// Whether `ticket` is good for `command`. It is spent either way.
bool redeem_ticket(const Session& session, std::string_view ticket, std::string_view command);

}  // namespace policyc
