// The only file that includes toml++.
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 64
// Some of its assertions fail on bad input, such as a lone "[", which it goes on to report properly.
#define TOML_ASSERT(expr) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "compiler/sources/document.h"
#include "compiler/sources/source_text.h"

namespace policyc {
namespace {

/// The offset just past the bare or quoted key at `at` and the blanks around it; npos if there is no key.
size_t skip_toml_key(std::string_view text, size_t at) {
  constexpr std::string_view kBare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const size_t start = text.find_first_not_of(" \t", at);
  if (start == std::string_view::npos) return start;
  size_t end = text.find_first_not_of(kBare, start);
  if (const char quote = text[start]; quote == '"' || quote == '\'') {
    for (++end; end < text.size() && text[end] != quote; ++end) {
      if (quote == '"' && text[end] == '\\') ++end;
    }
    ++end;
  }
  return end == start ? std::string_view::npos : text.find_first_not_of(" \t", end);
}

/// toml++ limits the nesting of values but not of dotted keys, and recurses over both, so `a.a.a...` would overflow the
/// stack. This looks at strings and comments too; the limit is above the number of labels in any host name.
void refuse_long_dotted_keys(std::string_view text, std::string_view file) {
  constexpr int kMaxDots = 128;
  std::map<size_t, int> dots_before;
  for (size_t dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.', dot + 1)) {
    const auto chain = dots_before.extract(dot);
    const int count = chain ? chain.mapped() + 1 : 1;
    if (count > kMaxDots) fail_in_text(file, text, PositionFinder(text).at(dot), too_deep_message());
    const size_t next = skip_toml_key(text, dot + 1);
    if (next < text.size() && text[next] == '.') dots_before[next] = std::max(dots_before[next], count);
  }
}

Position start_of(const toml::source_region& region) {
  return {static_cast<int>(region.begin.line), static_cast<int>(region.begin.column)};
}

Node from_toml(const toml::node& value, size_t depth, std::string_view text, std::string_view file) {
  Node node{.position = start_of(value.source())};
  if (!value.is_value() && depth >= kMaxDocumentDepth) fail_in_text(file, text, node.position, too_deep_message());
  if (const toml::table* table = value.as_table()) {
    node.kind = Node::Kind::kTable;
    for (const auto& [key, member] : *table) {
      Node& child = node.children.emplace_back(from_toml(member, depth + 1, text, file));
      child.key = key.str();
      child.key_position = start_of(key.source());
    }
    std::ranges::sort(node.children, {},
                      [](const Node& child) { return std::pair(child.key_position.line, child.key_position.column); });
  } else if (const toml::array* list = value.as_array()) {
    node.kind = Node::Kind::kList;
    node.children.reserve(list->size());
    for (const toml::node& item : *list) node.children.push_back(from_toml(item, depth + 1, text, file));
  } else if (const auto* string = value.as_string()) {
    node.kind = Node::Kind::kString;
    node.text = string->get();
  } else if (const auto* boolean = value.as_boolean()) {
    node.kind = Node::Kind::kBoolean;
    node.text = boolean->get() ? "true" : "false";
  } else if (const auto* integer = value.as_integer()) {
    node.kind = Node::Kind::kInteger;
    node.text = std::to_string(integer->get());
  } else if (const auto* number = value.as_floating_point()) {
    node.kind = Node::Kind::kFloat;
    node.text = std::to_string(number->get());
  } else {
    node.kind = Node::Kind::kDate;
  }
  return node;
}

}  // namespace

Node parse_toml(std::string_view bytes, std::string_view file) {
  const std::string text = decode_text(bytes, file);
  refuse_long_dotted_keys(text, file);
  try {
    return from_toml(toml::parse(text), 0, text, file);
  } catch (const toml::parse_error& error) {
    std::string_view reason = error.description();
    if (reason.starts_with("Error ")) reason.remove_prefix(6);
    const std::string message = reason.find("TOML_MAX_NESTED_VALUES") != std::string_view::npos
                                    ? too_deep_message()
                                    : cat("invalid TOML ", printable(reason));
    fail_in_text(file, text, start_of(error.source()), message);
  }
}

}  // namespace policyc
