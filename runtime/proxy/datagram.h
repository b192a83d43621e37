// Answers UDP queries from the address that each was sent to, which clients insist on.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace policyc {

/// Answers one datagram that is waiting on `socket`; false if there is none. An empty answer is not sent.
bool answer_datagram(int socket, const std::function<std::string(std::string_view)>& answer);

/// To be called once, before `answer_datagram`.
void record_datagram_destinations(int socket);

}  // namespace policyc
