#include "compiler/sources/flat_document.h"

#include "base/text.h"

namespace policyc {
namespace {

Node take_flat_node(FlatDocument& rest) {
  const FlatNode& flat = rest.nodes.front();
  Node node{.kind = flat.kind,
            .position = {flat.line},
            .text = std::string(rest.strings.substr(flat.key_bytes, flat.text_bytes)),
            .key = std::string(rest.strings.substr(0, flat.key_bytes)),
            .key_position = {flat.line}};
  rest.nodes = rest.nodes.subspan(1);
  rest.strings.remove_prefix(flat.key_bytes + flat.text_bytes);
  node.children.reserve(flat.children);
  for (uint32_t i = 0; i < flat.children; ++i) node.children.push_back(take_flat_node(rest));
  return node;
}

}  // namespace

Node built_in_document(std::string_view name) {
  for (FlatDocument document : flat_documents()) {
    if (document.name == name) return take_flat_node(document);
  }
  throw Error(cat("there is no built-in document ", in_quotes(name)));
}

}  // namespace policyc
