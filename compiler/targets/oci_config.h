// An OCI bundle's config.json. Every one has private namespaces, a read-only root, a masked /proc and no new
// privileges; this holds what varies.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"

namespace policyc {

struct OciMount {
  std::string destination;
  std::string type;
  std::string source;
  std::vector<std::string> options;
};

struct OciArgumentTest {
  unsigned index = 0;
  uint64_t value = 0;
  std::optional<uint64_t> mask;  ///< With one, the masked argument equals `value`. Without, the argument exceeds it.
};

/// Calls that fail with `error` when all the tests pass.
struct OciRefusal {
  std::vector<std::string> calls;
  int error = 0;
  std::vector<OciArgumentTest> tests = {};
};

struct OciConfig {
  std::string root = "rootfs";
  std::vector<std::string> argv;
  Environment environment;
  std::string working_folder = "/";
  std::vector<std::string> capabilities;
  /// The host's user and group that are root inside. If unset, the runtime starts in a user namespace already.
  std::optional<std::pair<uid_t, gid_t>> owner;
  std::optional<std::pair<uint64_t, uint64_t>> open_files;  ///< The soft and the hard limit.
  std::vector<OciMount> mounts;                             ///< After those of /proc and /dev.
  std::vector<std::string> masked;
  std::vector<OciRefusal> refusals;
  std::optional<uint64_t> memory;
  std::optional<uint64_t> processes;
  std::vector<std::string> left_out;  ///< For an annotation.
};

/// Throws at text that is not UTF-8.
std::string oci_config_json(const OciConfig& config);

}  // namespace policyc
