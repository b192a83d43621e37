// Tells one file from any other, even one that later gets the same inode number.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/error.h"

namespace policyc {

struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t born = 0;  ///< Nanoseconds since 1970; 0 on a file system that does not record it.

  bool is_socket = false;

  auto operator<=>(const FileIdentity&) const = default;
};

/// Of `name` in `folder`, without following a link; of `folder` itself if `name` is empty.
Result<FileIdentity> identify(int folder, const std::string& name);

/// No file made from now on is born before this.
int64_t file_clock_now();

}  // namespace policyc
