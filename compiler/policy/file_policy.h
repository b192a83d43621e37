// Answers every question about files: for `explain`, the hook, the supervisor and the lowering alike.
// Paths given to it are clean and have had their symlinks followed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/path_rule.h"
#include "compiler/policy/places.h"

namespace policyc {

class FilePolicy {
 public:
  /// How the write denies bear on a folder's whole tree.
  enum class Reach : uint8_t {
    kClear,  ///< None can match at or beneath it.
    kMixed,  ///< Some subfolder may be clear.
    kNone,   ///< No subfolder is.
  };

  FilePolicy() = default;
  FilePolicy(PathRules rules, const Places& places);

  Verdict read(std::string_view path) const;
  /// Changing what is at `path`, removing it, or making a file there.
  Verdict write(std::string_view path) const;

  const PathRules& rules() const { return rules_; }

 private:
  PathRules rules_;
};

}  // namespace policyc
