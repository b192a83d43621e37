// Reads the text of a git config file as git does. Includes are listed, not followed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// One setting, under the name that git acts on: `[a.B] c` and `[a "b"] c` give the same entry, and a NUL ends a name
/// or a value early.
struct GitConfigEntry {
  std::string section;  ///< In lower case. Empty for a key that comes before any section.
  std::optional<std::string> subsection;
  std::string key;
  /// Nothing for a key with no `=`, which means true. Unquoted tabs between words are kept; git before 2.45 reads each
  /// as a space.
  std::optional<std::string> value;
  int line = 0;

  /// Whether this is `section.key`, with no subsection.
  bool is(std::string_view section_name, std::string_view key_name) const {
    return section == section_name && !subsection && key == key_name;
  }
};

struct GitConfig {
  std::vector<GitConfigEntry> entries;  ///< In order, up to the first error.
  int bad_line = 0;                     ///< Where git would refuse the file, or its names pass 32 MiB in all; else 0.

  /// The last value of `section.key`, both given in lower case; empty when there is none.
  std::string last(std::string_view section, std::string_view key) const;
};

GitConfig parse_git_config(std::string_view text);

inline constexpr size_t kMaxGitConfigBytes = size_t{4} << 20;

}  // namespace policyc
