#include "runtime/proxy/openssl_start.h"

#include <openssl/ssl.h>

#include "base/error.h"

extern "C" {
/// Set by cli/late_relocation.c, where that is linked in.
bool (*policyc_relocate_openssl)() = nullptr;
}

namespace policyc {

void start_openssl() {
  // A configuration file can name modules to load, and this process is outside the sandbox.
  static const bool has_started = (policyc_relocate_openssl == nullptr || policyc_relocate_openssl()) &&
                                  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) == 1;
  if (!has_started) throw Error("cannot start OpenSSL");
}

}  // namespace policyc
