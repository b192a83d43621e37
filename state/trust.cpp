#include "state/trust.h"

#include <unistd.h>

#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {

TrustRecord::TrustRecord(const std::string& state_folder, const std::string& workspace)
    : path_(cat(state_folder, "/trust/", sha256_hex(workspace))),
      heading_(cat("version = 1\nworkspace = ", in_quotes(workspace), "\nsha256 = ")) {}

Trust TrustRecord::check(const std::string& digest) const {
  const std::string expected = cat(heading_, in_quotes(digest), '\n');
  const Result<std::string> content = read_file(path_, expected.size());
  if (!content) return content.error() == ENOENT ? Trust::kNever : Trust::kUnreadable;
  if (*content == expected) return Trust::kTrusted;
  return content->starts_with(heading_) && content->size() == expected.size() ? Trust::kChanged : Trust::kUnreadable;
}

void TrustRecord::grant(const std::string& digest) const {
  make_folders(std::string(parent_of(path_)));
  write_own_file(path_, cat(heading_, in_quotes(digest), '\n'));
}

bool TrustRecord::revoke() const {
  if (unlink(path_.c_str()) == 0) return true;
  const int code = errno;
  if (code != ENOENT) fail_on_own_file("delete", path_, code);
  return false;
}

}  // namespace policyc
