#include "state/approvals.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxApprovalBytes = 128 << 10;

}  // namespace

Approvals::Approvals(const std::string& state_folder, const std::string& workspace)
    : path_(cat(state_folder, "/approvals/", sha256_hex(workspace))),
      heading_(cat("policyc approvals 1\n", in_quotes(workspace), '\n')) {}

// The last line is a checksum, since a host that has lost its port or a letter is another grant.
std::string Approvals::content_for(const std::vector<std::string>& hosts) const {
  const std::string content = cat(heading_, join(hosts, "\n"), '\n');
  return cat(content, sha256_hex(content), '\n');
}

ApprovedHosts Approvals::read() const {
  const Result<std::string> content = read_file(path_, kMaxApprovalBytes);
  if (!content) return {.error = content.error() == ENOENT || content.error() == ENOTDIR ? 0 : content.error()};
  if (!content->starts_with(heading_)) return {.error = EBADMSG};
  std::vector<std::string> hosts;
  for (const std::string_view line : split(std::string_view(*content).substr(heading_.size()), '\n')) {
    hosts.emplace_back(line);
  }
  if (!hosts.empty()) hosts.pop_back();
  if (hosts.size() > kMaxHosts || *content != content_for(hosts)) return {.error = EBADMSG};
  return {std::move(hosts)};
}

UniqueFd Approvals::lock() const {
  make_folders(std::string(parent_of(path_)));
  // Write-only, so that a sandboxed command cannot open it and hold up a revocation.
  const std::string path = join_path(parent_of(path_), "lock");
  UniqueFd file = open_own_file(path, O_WRONLY, 0200);
  if (!file || flock(file.get(), LOCK_EX) < 0) fail_on_own_file("lock", path);
  return file;
}

void Approvals::write(const std::vector<std::string>& hosts) const {
  if (!hosts.empty()) return write_own_file(path_, content_for(hosts));
  if (unlink(path_.c_str()) < 0 && errno != ENOENT) fail_to(cat("remove ", printable(path_)));
}

std::string Approvals::complaint(const ApprovedHosts& record) const {
  const bool is_damaged = record.error == EBADMSG || record.error == EISDIR || record.error == EINVAL;
  return cat("ignored the approved hosts in ", printable(path_), ": ",
             is_damaged ? "it is damaged or from a newer policyc; approve them again, or remove it"
                        : describe_errno(record.error));
}

}  // namespace policyc
