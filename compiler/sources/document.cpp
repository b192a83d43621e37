#include "compiler/sources/document.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/sources/source_text.h"

namespace policyc {

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::kTable) return nullptr;
  const auto member = std::ranges::find(children, name, &Node::key);
  return member == children.end() ? nullptr : &*member;
}

std::string_view describe(Node::Kind kind) {
  constexpr std::string_view kNames[] = {"null",   "true or false", "a whole number", "a number",
                                         "a date", "a string",      "a list",         "a table"};
  return kNames[static_cast<size_t>(kind)];
}

std::string Problem::str() const {
  std::string result = printable(file);
  if (position.line > 0) result += cat(':', position.line, ':', position.column);
  result += cat(": ", message);
  if (!excerpt.empty()) result += cat("\n  ", position.line, " | ", excerpt);
  return result;
}

bool is_json(std::string_view bytes, std::string_view file) {
  if (file.ends_with(".json")) return true;
  const std::string text = decode_text(bytes, file);
  const size_t first = text.find_first_not_of(" \t\n");
  // No TOML file starts with a brace or a slash.
  return first != std::string::npos && (text[first] == '{' || text[first] == '/');
}

Node parse_document(std::string_view bytes, std::string_view file) {
  return is_json(bytes, file) ? parse_json(bytes, file) : parse_toml(bytes, file);
}

}  // namespace policyc
