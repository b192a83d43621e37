// Drives the programs in tests/programs/, and records what their calls leave behind.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/world.h"

namespace policyc::test {

using Lines = std::vector<std::string>;

/// Puts a program from tests/programs/ on the world's PATH.
void install_test_program(const World& world, const std::string& name);

/// The arguments that make `calls` through file_calls: with no sandbox, or under `policyc run` with `flags`.
Lines bare_calls(const Lines& calls);
Lines sandboxed_calls(const Lines& calls, const Lines& flags = {});

Lines lines_of(const std::string& text);

enum class TreeDetail : uint8_t {
  kComparable,  ///< What two trees made by the same calls have in common.
  kExact,       ///< Also each file's inode and change time, which any change at all moves.
};

/// One line for each entry beneath `folder`: its relative path, mode, owner, link count, and content or target.
std::string describe_tree(const std::string& folder, TreeDetail detail);

}  // namespace policyc::test
