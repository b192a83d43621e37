// The files under integrations/ that an installer copies, compiled in.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace policyc {

struct PackagedFile {
  std::string_view name;
  std::string_view content;
};

/// The content, with `executable` in place of the packaged one. That stands only inside double-quoted strings.
std::string packaged_file(std::span<const PackagedFile> files, std::string_view name, std::string_view executable);

/// A settings file's text. Empty if it is absent; throws if it cannot be read.
std::string text_or_empty(const std::string& path);

}  // namespace policyc
