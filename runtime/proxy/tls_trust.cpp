#include "runtime/proxy/tls_trust.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "compiler/policy/policy.h"

namespace policyc {
namespace {

constexpr size_t kMaxAnchorFileSize = size_t{16} << 20;
constexpr const char* kDistributionBundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",                                  // Alpine
};

/// OpenSSL reads only a folder's entries with names such as "5ad8a5d6.0".
bool is_subject_hash(std::string_view name) {
  return name.size() > 9 && name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '.' &&
         name.find_first_not_of("0123456789", 9) == std::string_view::npos;
}

/// Why the file does not count; empty if it does.
std::string add_anchor_file(const Policy& policy, const std::string& path, std::string& pem) {
  const ResolvedPath resolved = resolve_path(disk(), std::filesystem::absolute(path).string());
  const auto is_writable = [&](const std::string& step) { return policy.files.write(step).allowed(); };
  if (is_writable(resolved.path) || std::ranges::any_of(resolved.links, is_writable)) {
    return "ignored, as the sandbox can write to it";
  }
  const Result<std::string> text = read_file(resolved.path, kMaxAnchorFileSize);
  if (!text) return describe_errno(text.error());
  pem += cat(*text, '\n');
  return {};
}

std::string add_anchor_folder(const Policy& policy, const std::string& folder, std::string& pem) {
  const Result<std::vector<FolderEntry>> entries =
      disk().list(resolve_path(disk(), std::filesystem::absolute(folder).string()).path);
  if (!entries) return describe_errno(entries.error());
  std::string first_problem;
  for (const FolderEntry& entry : *entries) {
    if (!is_subject_hash(entry.name)) continue;
    const std::string problem = add_anchor_file(policy, cat(folder, '/', entry.name), pem);
    if (first_problem.empty() && !problem.empty()) first_problem = cat(entry.name, ": ", problem);
  }
  return first_problem;
}

}  // namespace

TrustAnchors read_trust_anchors(const Policy& policy) {
  TrustAnchors anchors;
  std::vector<std::string> sources;
  const auto note = [&](std::string_view source, const std::string& problem) {
    sources.push_back(cat(printable(source), problem.empty() ? "" : cat(" (", problem, ')')));
  };
  const Environment& environment = policy.places.environment;
  if (const std::string file(variable(environment, "SSL_CERT_FILE")); !file.empty()) {
    note(file, add_anchor_file(policy, file, anchors.pem));
  }
  const std::string folders(variable(environment, "SSL_CERT_DIR"));
  for (const std::string_view folder : split(folders, ':')) {
    note(folder, add_anchor_folder(policy, std::string(folder), anchors.pem));
  }
  for (const char* bundle : kDistributionBundles) {
    if (sources.empty() && disk().type_of(bundle)) note(bundle, add_anchor_file(policy, bundle, anchors.pem));
  }
  anchors.account = sources.empty() ? "no trust store" : join(sources, ", ");
  return anchors;
}

}  // namespace policyc
