// Checks one policy file against the table of keys, and turns it into entries.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/sources/document.h"
#include "compiler/sources/keys.h"

namespace policyc {

inline constexpr size_t kMaxProblemsPerFile = 50;

struct PolicyFile {
  std::vector<Entry> entries;
  std::vector<Problem> problems;  ///< In the file's order. A syntax error hides those after it.
};

PolicyFile read_policy_file(std::string_view bytes, const std::string& file, Layer layer);
/// The same for a file that is parsed already. Its problems have no excerpt.
PolicyFile read_policy_document(const Node& root, const std::string& file, Layer layer);

}  // namespace policyc
