// Puts real agents, and the scripts in tests/agents that drive them, into a world. Its user may be unable to enter the
// checkout.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "tests/support/scratch.h"

namespace policyc::test {

/// Copies a file or a tree. Hard links spare copying hundreds of megabytes, where they can be made.
inline void link_or_copy(const std::filesystem::path& from, const std::filesystem::path& to) {
  using std::filesystem::copy_options;
  std::error_code other_disk;
  std::filesystem::copy(from, to, copy_options::recursive | copy_options::create_hard_links, other_disk);
  if (other_disk) std::filesystem::copy(from, to, copy_options::recursive | copy_options::skip_existing);
}

/// Puts `script` and the module that it imports in the world's `bin`, unless they are there.
inline void install_agent_driver(const Scratch& world, const std::string& script) {
  for (const std::string& name : {script, std::string("mock_api.py")}) {
    std::filesystem::copy_file(source_path("tests/agents/" + name), world.path("bin/" + name),
                               std::filesystem::copy_options::skip_existing);
  }
}

}  // namespace policyc::test
