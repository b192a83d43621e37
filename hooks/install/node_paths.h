// Finds a value in an agent's settings by the keys that lead to it.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "compiler/sources/document.h"

namespace policyc {

inline const Node* member_at(const Node* node, std::initializer_list<std::string_view> path) {
  for (const std::string_view key : path) node = node == nullptr ? nullptr : node->find(key);
  return node;
}

inline std::span<const Node> items_at(const Node& node, std::initializer_list<std::string_view> path) {
  const Node* list = member_at(&node, path);
  return list == nullptr ? std::span<const Node>() : list->children;
}

}  // namespace policyc
