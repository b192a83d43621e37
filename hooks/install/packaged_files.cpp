#include "hooks/install/packaged_files.h"

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/document.h"

namespace policyc {

std::string packaged_file(std::span<const PackagedFile> files, std::string_view name, std::string_view executable) {
  constexpr std::string_view kPackagedExecutable = "/usr/bin/policyc";
  const std::string quoted = in_quotes(executable);
  executable = std::string_view(quoted).substr(1, quoted.size() - 2);
  std::string text(std::ranges::find(files, name, &PackagedFile::name)->content);
  for (size_t at = 0; (at = text.find(kPackagedExecutable, at)) != std::string::npos; at += executable.size()) {
    text.replace(at, kPackagedExecutable.size(), executable);
  }
  return text;
}

std::string text_or_empty(const std::string& path) {
  Result<std::string> text = read_file(path, kMaxDocumentBytes);
  if (!text && text.error() != ENOENT) fail_to(cat("read ", path), text.error());
  return text ? std::move(*text) : "";
}

}  // namespace policyc
