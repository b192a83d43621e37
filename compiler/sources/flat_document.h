// The built-in files that every start reads, parsed at build time. Parsing them took as long as all the rest of
// loading.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "compiler/sources/document.h"

namespace policyc {

/// A node, followed by its children. It holds no pointer, so a table of them costs nothing until it is read.
struct FlatNode {
  Node::Kind kind;
  int line;
  uint32_t key_bytes;  ///< Keys and texts stand one after another in the document's `strings`.
  uint32_t text_bytes;
  uint32_t children;
};

struct FlatDocument {
  std::string_view name;
  std::span<const FlatNode> nodes;
  std::string_view strings;
};

/// Defined in a generated file.
std::span<const FlatDocument> flat_documents();

/// What `parse_toml` gives for that built-in file, without the columns.
Node built_in_document(std::string_view name);

}  // namespace policyc
