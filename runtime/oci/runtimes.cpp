#include "runtime/oci/runtimes.h"

#include <unistd.h>

#include <algorithm>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

std::optional<std::string> find_runtime_program(std::string_view program, const std::string& search_path,
                                                const std::vector<std::string>& untrusted) {
  const auto is_untrusted = [&](const std::string& path) {
    return std::ranges::any_of(untrusted, [&](const std::string& folder) { return is_within(path, folder); });
  };
  const std::string folders = cat(search_path, ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin");
  for (const std::string_view folder : split(folders, ':')) {
    if (!folder.starts_with('/')) continue;
    const std::string named = join_path(folder, program);
    if (access(named.c_str(), X_OK) < 0) continue;
    const ResolvedPath real = resolve_path(disk(), named);
    const Result<FileType> type = disk().type_of(real.path);
    if (type && *type == FileType::kFile && !is_untrusted(real.path) && std::ranges::none_of(real.links, is_untrusted))
      return real.path;
  }
  return std::nullopt;
}

std::string how_to_install(const OciRuntime& runtime) {
  return cat("install the package ", runtime.program, ", as with: sudo apt-get install ", runtime.program);
}

}  // namespace policyc
