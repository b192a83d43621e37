// The harness under scripts/test-container. A test can neither mount nor make a namespace there, so it gets a container
// to itself, with the network made and with scratch files in the places that it would have covered.
#pragma once

#include <string_view>

namespace policyc::test {

bool in_test_container();

/// Throws unless loopback is the only network device that is up.
void require_only_loopback();

/// Sets the content of /etc/hosts, /etc/resolv.conf or /etc/passwd, given by its last name.
void write_container_etc(std::string_view name, std::string_view content);

/// Removes what has been made in the container's /tmp since the first call.
void reset_container_tmp();

}  // namespace policyc::test
