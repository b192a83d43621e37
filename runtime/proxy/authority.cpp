#include "runtime/proxy/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/openssl_start.h"

namespace policyc {
namespace {

constexpr size_t kMaxLeaves = 256;
constexpr long kSecondsInADay = 24L * 60 * 60;
constexpr long kCertificateDays = 30;  // A run may be a whole session of an agent.
constexpr int kSerialBits = 127;

using OwnedKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using OwnedCertificate = std::unique_ptr<X509, decltype(&X509_free)>;
using CertificateExtensions = std::vector<std::pair<int, std::string>>;

void certify_step(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw Error(cat("cannot make a certificate for this run: ", reason != nullptr ? reason : "OpenSSL failed"));
}

OwnedKey make_p256_key() {
  OwnedKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  certify_step(key != nullptr);
  return key;
}

/// Self-signed if there is no `issuer`. The `name` must not look like a host's, or some clients take it for one.
OwnedCertificate issue_certificate(const std::string& name, EVP_PKEY* key, const CertificateExtensions& extensions,
                                   X509* issuer, EVP_PKEY* issuer_key) {
  OwnedCertificate owned(X509_new(), X509_free);
  X509* const made = owned.get();
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> serial(BN_new(), BN_free);
  certify_step(made != nullptr && serial != nullptr);
  if (issuer == nullptr) issuer = made;
  certify_step(X509_set_version(made, X509_VERSION_3) == 1 &&
               BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
               BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
               X509_gmtime_adj(X509_getm_notBefore(made), -kSecondsInADay) != nullptr &&
               X509_gmtime_adj(X509_getm_notAfter(made), kCertificateDays * kSecondsInADay) != nullptr &&
               X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                          reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
               X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 && X509_set_pubkey(made, key) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [id, text] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, id, text.c_str()), X509_EXTENSION_free);
    certify_step(extension != nullptr && X509_add_ext(made, extension.get(), -1) == 1);
  }
  certify_step(X509_sign(made, issuer_key, EVP_sha256()) > 0);
  return owned;
}

}  // namespace

struct Authority::State {
  OwnedKey key = make_p256_key();
  OwnedCertificate certificate{nullptr, X509_free};
  OwnedKey leaf_key{nullptr, EVP_PKEY_free};
  std::deque<std::pair<Host, OwnedCertificate>> leaves;
};

Authority::Authority(const std::vector<std::string>& domains) {
  start_openssl();
  state_ = std::make_unique<State>();
  CertificateExtensions extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                      {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                      {NID_subject_key_identifier, "hash"}};
  if (!domains.empty())
    extensions.emplace_back(NID_name_constraints, cat("critical,permitted;DNS:", join(domains, ",permitted;DNS:")));
  state_->certificate =
      issue_certificate("policyc sandbox authority", state_->key.get(), extensions, nullptr, state_->key.get());
}

Authority::~Authority() = default;

std::string Authority::pem() const {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  certify_step(text != nullptr && PEM_write_bio_X509(text.get(), state_->certificate.get()) == 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return {data, static_cast<size_t>(size)};
}

Leaf Authority::leaf_for(const Host& host) {
  auto& [key, certificate, leaf_key, leaves] = *state_;
  const auto known = std::ranges::find_if(leaves, [&](const auto& leaf) { return leaf.first == host; });
  if (known != leaves.end()) return {known->second.get(), leaf_key.get()};

  if (!leaf_key) leaf_key = make_p256_key();
  const CertificateExtensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                                            {NID_key_usage, "critical,digitalSignature"},
                                            {NID_ext_key_usage, "serverAuth"},
                                            {NID_subject_key_identifier, "hash"},
                                            {NID_authority_key_identifier, "keyid:always"},
                                            {NID_subject_alt_name, cat(host.address() ? "IP:" : "DNS:", host.str())}};
  if (leaves.size() == kMaxLeaves) leaves.pop_front();
  leaves.emplace_back(host,
                      issue_certificate("policyc proxy", leaf_key.get(), extensions, certificate.get(), key.get()));
  return {leaves.back().second.get(), leaf_key.get()};
}

}  // namespace policyc
