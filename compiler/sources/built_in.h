// The files under compiler/data/, which are compiled into the executable.
#pragma once

#include <span>
#include <string_view>

namespace policyc {

struct BuiltInFile {
  std::string_view name;  ///< Relative to compiler/data/, such as "presets/node.toml".
  std::string_view content;
};

/// In the order of their names.
std::span<const BuiltInFile> built_in_files();

/// The content of one. Throws if there is none of that name.
std::string_view built_in_file(std::string_view name);

}  // namespace policyc
