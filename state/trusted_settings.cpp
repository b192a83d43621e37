#include "state/trusted_settings.h"

#include <unistd.h>

#include "base/file_view.h"
#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxTrustedSettingsBytes = size_t{16} << 20;
/// A record that was cut short could have lost the restrictions that its grants depend on.
constexpr std::string_view kTrustedSettingsEnd = "\nend\n";

std::string trusted_settings_heading(const std::string& file) {
  return cat("version = 1\nfile = ", in_quotes(file), '\n');
}

}  // namespace

TrustedSettings::TrustedSettings(const std::string& state_folder, const std::string& workspace)
    : folder_(cat(state_folder, "/trusted-settings/", sha256_hex(workspace))) {}

std::string TrustedSettings::record_of(const std::string& file) const { return join_path(folder_, sha256_hex(file)); }

std::vector<std::string> TrustedSettings::lines(const std::string& file) const {
  const Result<std::string> content = read_file(record_of(file), kMaxTrustedSettingsBytes);
  const std::string heading = trusted_settings_heading(file);
  if (!content || !content->starts_with(heading)) return {};
  std::string_view body = std::string_view(*content).substr(heading.size());
  if (!body.ends_with(kTrustedSettingsEnd)) return {};
  body.remove_suffix(kTrustedSettingsEnd.size());
  const std::vector<std::string_view> found = split(body, '\n');
  return {found.begin(), found.end()};
}

void TrustedSettings::grant(const std::string& file, const std::vector<std::string>& lines) const {
  make_folders(folder_);
  write_own_file(record_of(file), cat(trusted_settings_heading(file), join(lines, "\n"), kTrustedSettingsEnd));
}

bool TrustedSettings::revoke() const {
  const Result<std::vector<FolderEntry>> records = disk().list(folder_);
  if (!records && records.error() == ENOENT) return false;
  if (!records) fail_to(cat("list ", printable(folder_)), records.error());
  for (const FolderEntry& record : *records) {
    const std::string path = join_path(folder_, record.name);
    if (unlink(path.c_str()) < 0 && errno != ENOENT) fail_to(cat("remove ", printable(path)));
  }
  return !records->empty();
}

}  // namespace policyc
