// The certificates by which the proxy verifies servers: those that the machine trusts, outside the sandbox.
#pragma once

#include <string>

namespace policyc {

struct Policy;

struct TrustAnchors {
  std::string pem;
  std::string account;  ///< Where they came from, and what was left out. Safe to print.
};

/// From SSL_CERT_FILE and SSL_CERT_DIR, or else the distribution's bundle. A file that a command could change or
/// replace is left out, as it would let the command vouch for a server of its own.
TrustAnchors read_trust_anchors(const Policy& policy);

}  // namespace policyc
