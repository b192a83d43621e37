#include "runtime/engines/trust_files.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <set>
#include <vector>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/proxy/base64_text.h"
#include "runtime/proxy/openssl_start.h"

namespace policyc {
namespace {

constexpr std::string_view kTrustFolderPrefix = "trust-";
constexpr size_t kMaxTrustStoreBytes = 8 << 20;

constexpr const char* kBundleFile = "bundle.pem";
constexpr const char* kExtraFile = "extra.pem";
constexpr const char* kJavaFile = "java.jks";

/// Each replaces its clients' own roots.
constexpr std::array kBundleVariables = {
    "SSL_CERT_FILE",     "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",          "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",     "DENO_CERT",
    "npm_config_cafile", "NPM_CONFIG_CAFILE", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};
/// Adds to Node's own roots.
constexpr const char* kExtraVariable = "NODE_EXTRA_CA_CERTS";
constexpr const char* kJavaVariable = "JAVA_TOOL_OPTIONS";
constexpr std::string_view kJavaStoreOption = "-Djavax.net.ssl.trustStore";
constexpr std::string_view kJavaStorePassword = "changeit";  // It guards nothing, and is the one that tools assume.

constexpr std::array kSystemBundles = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                       "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

constexpr std::string_view kPemBegin = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view kPemEnd = "-----END CERTIFICATE-----";

/// Certificates in DER, never parsed. Nothing else is taken from a file, which may also hold a key or be a planted
/// link.
class CertificateSet {
 public:
  void add_pem(std::string_view text) {
    for (size_t at = 0; (at = text.find(kPemBegin, at)) != std::string_view::npos;) {
      at += kPemBegin.size();
      const size_t end = text.find(kPemEnd, at);
      if (end == std::string_view::npos) return;
      if (std::optional<std::string> bytes = from_base64(trim(text.substr(at, end - at)))) add(std::move(*bytes));
      at = end;
    }
  }

  /// False if there is no such file.
  bool add_pem_file(const std::string& path) {
    const Result<std::string> text = read_once(path);
    if (text) add_pem(*text);
    return text || text.error() == EALREADY;
  }

  /// In a JKS file, each certificate follows its type and its length.
  void add_java_file(const std::string& path) {
    constexpr std::string_view kType("\0\5X.509\0\0", 9);
    const Result<std::string> store = read_once(path);
    if (!store) return;
    for (size_t at = 0; (at = store->find(kType, at)) != std::string::npos && store->size() - at > kType.size() + 2;) {
      at += kType.size() + 2;
      add(store->substr(at, static_cast<uint8_t>((*store)[at - 2]) << 8 | static_cast<uint8_t>((*store)[at - 1])));
    }
  }

  std::string as_pem() const {
    constexpr size_t kBytesInALine = 48;
    std::string text;
    for (const std::string_view certificate : certificates_) {
      text.append(kPemBegin) += '\n';
      for (size_t at = 0; at < certificate.size(); at += kBytesInALine)
        text.append(to_base64(certificate.substr(at, kBytesInALine))) += '\n';
      text.append(kPemEnd) += '\n';
    }
    return text;
  }

  /// JKS, which every JVM reads whatever its default type, and without a password.
  std::string as_java_store() const {
    std::string store;
    const auto put = [&store](uint64_t number, int size) {
      while (size-- > 0) store += static_cast<char>(number >> (8 * size));
    };
    const auto put_counted = [&](std::string_view bytes, int size) {
      put(bytes.size(), size);
      store += bytes;
    };
    constexpr uint32_t kMagic = 0xfeedfeed;
    constexpr uint32_t kVersion = 2;
    constexpr uint32_t kTrustedEntry = 2;
    for (const size_t word : {size_t{kMagic}, size_t{kVersion}, certificates_.size()}) put(word, 4);
    for (const std::string& certificate : certificates_) {
      put(kTrustedEntry, 4);
      put_counted(cat(store.size()), 2);  // An alias only has to be unique.
      put(0, 8);                          // When it was added.
      put_counted("X.509", 2);
      put_counted(certificate, 4);
    }
    std::string signed_text;
    for (const char letter : kJavaStorePassword) signed_text += {'\0', letter};
    signed_text.append("Mighty Aphrodite").append(store);  // The format's fixed salt.
    start_openssl();
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    if (EVP_Digest(signed_text.data(), signed_text.size(), digest.data(), &size, EVP_sha1(), nullptr) != 1)
      throw Error("cannot make a trust store for Java: OpenSSL has no SHA-1");
    return store.append(digest.begin(), digest.begin() + size);
  }

 private:
  /// One broken entry would make clients refuse the whole file, so at least its outer length has to be right.
  void add(std::string&& bytes) {
    if (bytes.size() < 4 || bytes[0] != '\x30' || bytes[1] != '\x82') return;
    if ((static_cast<uint8_t>(bytes[2]) * 256U) + static_cast<uint8_t>(bytes[3]) + 4 == bytes.size())
      certificates_.insert(std::move(bytes));
  }

  Result<std::string> read_once(const std::string& path) {
    if (path.empty()) return Errno{ENOENT};
    if (!paths_.insert(path).second) return Errno{EALREADY};
    return read_file(path, kMaxTrustStoreBytes);
  }

  std::set<std::string> certificates_;
  std::set<std::string> paths_;
};

std::string earlier_java_store(const Environment& environment) {
  const std::string options = variable(environment, kJavaVariable);
  const std::string option = cat(kJavaStoreOption, '=');
  if (const size_t at = options.rfind(option); at != std::string::npos) {
    std::string path = options.substr(at + option.size());
    path = path.substr(0, path.find(' '));
    std::erase_if(path, [](char letter) { return letter == '"' || letter == '\''; });
    return path;
  }
  const std::string home = variable(environment, "JAVA_HOME");
  return home.empty() ? home : join_path(home, "lib/security/cacerts");
}

bool remove_trust_folder(const std::string& path, const UniqueFd& folder) {
  for (const char* name : {kBundleFile, kExtraFile, kJavaFile}) unlinkat(folder.get(), name, 0);
  return rmdir(path.c_str()) == 0;
}

UniqueFd lock_trust_folder(const std::string& path, int how) {
  UniqueFd folder = open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  return folder && flock(folder.get(), how | LOCK_NB) == 0 ? std::move(folder) : UniqueFd();
}

}  // namespace

std::vector<std::string> sweep_trust_folders(const std::string& holder) {
  std::vector<std::string> removed;
  const Result<std::vector<FolderEntry>> entries = disk().list(holder);
  if (!entries) return removed;
  for (const FolderEntry& entry : *entries) {
    if (!entry.name.starts_with(kTrustFolderPrefix)) continue;
    std::string path = join_path(holder, entry.name);
    const UniqueFd folder = lock_trust_folder(path, LOCK_EX);
    if (folder && remove_trust_folder(path, folder)) removed.push_back(std::move(path));
  }
  return removed;
}

std::string random_word(size_t size) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz234567";
  std::string word(size, '\0');
  if (getrandom(word.data(), size, 0) != static_cast<ssize_t>(size)) fail_to("get random bytes");
  for (char& letter : word) letter = kLetters[static_cast<uint8_t>(letter) % kLetters.size()];
  return word;
}

TrustFiles::TrustFiles(const Places& places) {
  const std::string holder(parent_of(places.private_folder));
  sweep_trust_folders(holder);
  // Another run's sweep may take a folder before it is locked.
  constexpr int kAttempts = 8;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    path_ = join_path(holder, cat(kTrustFolderPrefix, random_word(12)));
    must(mkdir(path_.c_str(), 0700), cat("make ", printable(path_)));
    folder_ = lock_trust_folder(path_, LOCK_SH);
    if (folder_ && access(path_.c_str(), F_OK) == 0) return;
    rmdir(path_.c_str());
  }
  throw Error(cat("cannot lock a folder in ", printable(holder), "; set TMPDIR to a folder on a local file system"));
}

TrustFiles::~TrustFiles() { remove_trust_folder(path_, folder_); }

void TrustFiles::write(const std::string& authority_pem, const Environment& before) const {
  const auto save = [this](const char* name, const std::string& content) {
    const UniqueFd file = open_without_links(folder_.get(), name, O_WRONLY | O_CREAT | O_EXCL, 0400);
    if (!file || !write_all(file.get(), content)) fail_to(cat("write ", printable(join_path(path_, name))));
  };
  CertificateSet trusted;
  trusted.add_pem(authority_pem);
  trusted.add_pem_file(variable(before, kExtraVariable));
  save(kExtraFile, trusted.as_pem());

  for (const char* path : kSystemBundles) {
    if (trusted.add_pem_file(path)) break;
  }
  for (const char* name : kBundleVariables) trusted.add_pem_file(variable(before, name));
  save(kBundleFile, trusted.as_pem());

  trusted.add_java_file(earlier_java_store(before));
  save(kJavaFile, trusted.as_java_store());
}

void TrustFiles::announce(Environment& environment) const {
  for (const char* name : kBundleVariables) environment[name] = join_path(path_, kBundleFile);
  environment[kExtraVariable] = join_path(path_, kExtraFile);

  std::string& options = environment[kJavaVariable];
  const bool names_a_store = options.find(kJavaStoreOption) != std::string::npos;
  const std::string_view quote = path_.find_first_of(" \t'") != std::string::npos ? "\"" : "";
  options += cat(options.empty() ? "" : " ", kJavaStoreOption, '=', quote, join_path(path_, kJavaFile), quote);
  if (names_a_store)
    options += cat(' ', kJavaStoreOption, "Type=JKS ", kJavaStoreOption, "Password=", kJavaStorePassword);
}

}  // namespace policyc
