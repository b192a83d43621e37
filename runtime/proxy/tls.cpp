#include "runtime/proxy/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/authority.h"
#include "runtime/proxy/openssl_start.h"
#include "runtime/proxy/tls_trust.h"

namespace policyc {
namespace {

constexpr size_t kTlsRecordSize = 16384;
constexpr unsigned char kOfferedProtocols[] = "\x08http/1.1\x08http/1.0";
constexpr unsigned kFirstProtocolSize = 9;

std::string last_tls_error() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "a TLS error";
}

void require_tls(bool succeeded) {
  if (!succeeded) throw Error(cat("cannot set up TLS: ", last_tls_error()));
}

int read_incoming(BIO* bio, char* buffer, size_t room, size_t* size) {
  std::string& incoming = static_cast<TlsStream*>(BIO_get_data(bio))->incoming;
  BIO_clear_retry_flags(bio);
  *size = incoming.copy(buffer, room);
  incoming.erase(0, *size);
  if (*size > 0) return 1;
  incoming.shrink_to_fit();
  BIO_set_retry_read(bio);
  return 0;
}

int write_outgoing(BIO* bio, const char* bytes, size_t size, size_t* written) {
  static_cast<TlsStream*>(BIO_get_data(bio))->outgoing.append(bytes, size);
  *written = size;
  return 1;
}

/// OpenSSL's own memory buffers never shrink, so each idle connection would keep its largest.
const BIO_METHOD* string_transport() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "strings");
    require_tls(made != nullptr);
    BIO_meth_set_read_ex(made, read_incoming);
    BIO_meth_set_write_ex(made, write_outgoing);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH ? 1 : 0; });
    return made;
  }();
  return method;
}

int choose_http1(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size, const unsigned char* wanted,
                 unsigned wanted_size, void* /*unused*/) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, kOfferedProtocols,
                                            sizeof kOfferedProtocols - 1, wanted, wanted_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

std::shared_ptr<SSL_CTX> new_tls_context() {
  start_openssl();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  require_tls(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1);
  SSL_CTX_set_security_level(context.get(), 2);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

void add_anchors(X509_STORE* store, const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                       BIO_free);
  require_tls(text != nullptr);
  // One damaged entry does not cost the rest.
  for (int left = BIO_pending(text.get()) + 1; BIO_pending(text.get()) < left;) {
    left = BIO_pending(text.get());
    X509* const certificate = PEM_read_bio_X509_AUX(text.get(), nullptr, nullptr, const_cast<char*>(""));
    if (certificate != nullptr) X509_STORE_add_cert(store, certificate);
    X509_free(certificate);
  }
  ERR_clear_error();
}

}  // namespace

TlsStream::TlsStream(SSL_CTX* context) : ssl_(SSL_new(context), SSL_free) {
  require_tls(ssl_ != nullptr);
  BIO* const transport = BIO_new(string_transport());
  require_tls(transport != nullptr);
  BIO_set_data(transport, this);
  BIO_set_init(transport, 1);
  SSL_set_bio(ssl_.get(), transport, transport);
}

TlsStream::Step TlsStream::step_after(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Step::kNeedsMore;
  problem_ = last_tls_error();
  if (is_untrusted()) problem_ = X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get()));
  return Step::kFailed;
}

TlsStream::Step TlsStream::handshake() {
  ERR_clear_error();
  const int result = SSL_do_handshake(ssl_.get());
  return result == 1 ? Step::kDone : step_after(result);
}

TlsStream::Step TlsStream::read(std::string& plain) {
  ERR_clear_error();
  char record[kTlsRecordSize];
  for (;;) {
    const int size = SSL_read(ssl_.get(), record, sizeof record);
    if (size <= 0) return SSL_get_error(ssl_.get(), size) == SSL_ERROR_ZERO_RETURN ? Step::kDone : step_after(size);
    plain.append(record, static_cast<size_t>(size));
  }
}

bool TlsStream::write(std::string_view plain) {
  size_t written = 0;
  return plain.empty() || SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written) == 1;
}

void TlsStream::announce_end() { SSL_shutdown(ssl_.get()); }

bool TlsStream::peer_has_ended() const { return (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0; }

bool TlsStream::is_untrusted() const { return SSL_get_verify_result(ssl_.get()) != X509_V_OK; }

std::shared_ptr<TlsStream> TlsContexts::toward_client(const Host& host) {
  if (authority_ == nullptr) throw Error("this run has no certificate authority");
  if (!for_clients_) {
    for_clients_ = new_tls_context();
    SSL_CTX_set_alpn_select_cb(for_clients_.get(), choose_http1, nullptr);
  }
  auto stream = std::make_shared<TlsStream>(for_clients_.get());
  SSL* const ssl = stream->ssl_.get();
  const Leaf leaf = authority_->leaf_for(host);
  require_tls(SSL_use_certificate(ssl, leaf.certificate) == 1 && SSL_use_PrivateKey(ssl, leaf.key) == 1);
  SSL_set_accept_state(ssl);
  return stream;
}

std::shared_ptr<TlsStream> TlsContexts::toward_server(const Host& host) {
  if (!for_servers_) {
    std::shared_ptr<SSL_CTX> context = new_tls_context();
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    require_tls(SSL_CTX_set_alpn_protos(context.get(), kOfferedProtocols, kFirstProtocolSize) == 0);
    const TrustAnchors anchors = policy_ != nullptr ? read_trust_anchors(*policy_) : TrustAnchors();
    add_anchors(SSL_CTX_get_cert_store(context.get()), anchors.pem);
    trust_account_ = anchors.account;
    for_servers_ = std::move(context);
  }
  auto stream = std::make_shared<TlsStream>(for_servers_.get());
  SSL* const ssl = stream->ssl_.get();
  X509_VERIFY_PARAM* const check = SSL_get0_param(ssl);
  // As for curl, a listed certificate is an anchor even if it is not a root.
  X509_VERIFY_PARAM_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (host.address()) {
    require_tls(X509_VERIFY_PARAM_set1_ip_asc(check, host.str().c_str()) == 1);
  } else {
    require_tls(X509_VERIFY_PARAM_set1_host(check, host.str().data(), host.str().size()) == 1 &&
                SSL_set_tlsext_host_name(ssl, host.str().c_str()) == 1);
  }
  SSL_set_connect_state(ssl);
  return stream;
}

}  // namespace policyc
