// OpenSSL costs a run nothing until something needs it.
#pragma once

namespace policyc {

/// Call it before any of OpenSSL but its base64 functions, as its tables are not relocated until then. Throws on
/// failure.
void start_openssl();

}  // namespace policyc
