// The certificate authority of one run. The command trusts it, so the proxy can stand in for the hosts whose requests
// it has to read. Its key is only ever in the launcher's memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/policy/host.h"

struct evp_pkey_st;
struct x509_st;

namespace policyc {

/// For `SSL_use_certificate` and `SSL_use_PrivateKey`, which take references of their own.
struct Leaf {
  x509_st* certificate;
  evp_pkey_st* key;
};

class Authority {
 public:
  /// Makes a new key. Call it only after the supervisor is forked. Throws if OpenSSL fails. Given `domains`, it is
  /// good for no name outside them.
  explicit Authority(const std::vector<std::string>& domains = {});
  ~Authority();
  Authority(const Authority&) = delete;
  Authority& operator=(const Authority&) = delete;

  /// The authority's own certificate, as PEM.
  std::string pem() const;
  /// A server certificate for `host`, valid until the next call. Recent ones are kept. For one thread; throws.
  Leaf leaf_for(const Host& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace policyc
