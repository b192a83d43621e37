#include "hooks/install/json_text.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

JsonText::Path without_last(const JsonText::Path& path) { return {path.begin(), path.end() - 1}; }

}  // namespace

JsonText::JsonText(std::string file) : file_(std::move(file)) {
  Result<std::string> bytes = read_file(file_, kMaxDocumentBytes);
  if (!bytes && bytes.error() != ENOENT) fail_to(cat("read ", file_), bytes.error());
  text_ = bytes && !trim(*bytes).empty() ? std::move(*bytes) : "{}\n";
  line_end_ = text_.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  if (parse_json(text_, file_).kind != Node::Kind::kTable || text_.find('\0') != std::string::npos) {
    throw Error(cat(printable(file_), " must hold a JSON object, saved as UTF-8"));
  }
}

std::optional<Node> JsonText::get(const Path& path) const {
  const Node root = parse_json(text_, file_);
  const Node* node = &root;
  for (const std::string& key : path) {
    if (node->kind != Node::Kind::kTable) {
      throw DocumentError({file_, node->position, cat(in_quotes(node->key), " must be an object")});
    }
    node = node->find(key);
    if (node == nullptr) return std::nullopt;
  }
  return *node;
}

size_t JsonText::skip_blank(size_t at) const {
  while ((at = text_.find_first_not_of(kJsonSpace, at)) != std::string::npos && text_[at] == '/') {
    at = text_[at + 1] == '*' ? text_.find("*/", at + 2) + 2 : text_.find_first_of("\r\n", at);
  }
  return at;
}

// The text has been parsed, so from here on it is known to be well formed.
size_t JsonText::end_of_value(size_t at) const {
  if (text_[at] == '"') {
    for (++at; text_[at] != '"'; ++at) at += text_[at] == '\\' ? 1 : 0;
    return at + 1;
  }
  if (text_[at] != '{' && text_[at] != '[') return text_.find_first_of(" \t\r\n,]}/", at);
  for (at = skip_blank(at + 1); text_[at] != '}' && text_[at] != ']';) {
    at = skip_blank(text_[at] == ',' || text_[at] == ':' ? at + 1 : end_of_value(at));
  }
  return at + 1;
}

std::vector<JsonText::Span> JsonText::children_of(const Span& container) const {
  std::vector<Span> children;
  for (size_t at = skip_blank(container.value + 1); at + 1 < container.end;) {
    const size_t value = text_[container.value] == '{' ? skip_blank(skip_blank(end_of_value(at)) + 1) : at;
    children.push_back({at, value, end_of_value(value)});
    at = skip_blank(children.back().end);
    if (text_[at] == ',') at = skip_blank(at + 1);
  }
  return children;
}

JsonText::Span JsonText::locate(const Path& path) const {
  if (path.empty()) {
    const size_t start = skip_blank(text_.starts_with("\uFEFF") ? 3 : 0);
    return {start, start, end_of_value(start)};
  }
  const Node parent = get(without_last(path)).value();
  return children_of(locate(without_last(path))).at(parent.find(path.back()) - parent.children.data());
}

std::string JsonText::indent_at(size_t at) const {
  const size_t line = text_.rfind('\n', at) + 1;
  return text_.substr(line, text_.find_first_not_of(" \t", line) - line);
}

std::string JsonText::indented(std::string_view value, const std::string& indent) const {
  std::string result;
  for (const char c : trim(value)) result += c == '\n' ? line_end_ + indent : std::string(1, c);
  return result;
}

void JsonText::insert_into(const Span& container, std::string_view item) {
  const std::vector<Span> children = children_of(container);
  const std::string outer = indent_at(container.begin);
  const bool has_own_lines = !children.empty() && text_.find('\n', container.value) < children.back().begin;
  const std::string indent = has_own_lines ? indent_at(children.back().begin) : outer + "  ";
  const size_t close = container.end - 1;
  const size_t at = text_.find_last_not_of(kJsonSpace, close - 1) + 1;  // After any comment on the last entry.
  const bool closes_on_own_line = text_.find('\n', at) < close;
  text_.insert(at, cat(line_end_, indent, indented(item, indent), closes_on_own_line ? "" : line_end_ + outer));
  if (!children.empty() && (skip_blank(children.back().end) > at || text_[skip_blank(children.back().end)] != ',')) {
    text_.insert(children.back().end, ",");
  }
}

void JsonText::erase_from(const Span& container, size_t index) {
  const std::vector<Span> children = children_of(container);
  const Span& item = children.at(index);
  const size_t after = skip_blank(item.end);
  const bool has_comma = text_[after] == ',';
  if (has_comma) text_.erase(after, 1);
  // The line end before the entry goes with it, unless a comment would then swallow what follows.
  const size_t gap = text_.find_last_not_of(kJsonSpace, item.begin - 1) + 1;
  const char next = text_[text_.find_first_not_of(" \t", item.end)];
  const size_t begin = next == '\r' || next == '\n' ? gap : item.begin;
  text_.erase(begin, item.end - begin);
  if (!has_comma && index > 0) text_.erase(skip_blank(children[index - 1].end), 1);
  const size_t first = text_.find_first_not_of(kJsonSpace, container.value + 1);
  if (text_[first] == '}' || text_[first] == ']') text_.erase(container.value + 1, first - container.value - 1);
}

void JsonText::set(const Path& path, std::string_view value) {
  if (get(path)) {
    const Span old = locate(path);
    text_.replace(old.value, old.end - old.value, indented(value, indent_at(old.begin)));
    return;
  }
  if (!get(without_last(path))) set(without_last(path), "{}");
  insert_into(locate(without_last(path)), cat(in_quotes(path.back()), ": ", value));
}

void JsonText::append(const Path& path, std::string_view value) {
  const std::optional<Node> list = get(path);
  if (!list) set(path, "[]");
  if (list && list->kind != Node::Kind::kList) {
    throw DocumentError({file_, list->position, cat(in_quotes(list->key), " must be a list")});
  }
  insert_into(locate(path), value);
}

void JsonText::remove(const Path& path) {
  if (!get(path)) return;
  const Node parent = get(without_last(path)).value();
  erase_from(locate(without_last(path)), parent.find(path.back()) - parent.children.data());
  remove_if_empty(without_last(path));
}

void JsonText::remove_items(const Path& path, const std::function<bool(const Node&)>& unwanted) {
  const std::optional<Node> list = get(path);
  if (!list || list->kind != Node::Kind::kList || std::ranges::none_of(list->children, unwanted)) return;
  for (size_t index = list->children.size(); index-- > 0;) {
    if (unwanted(list->children[index])) erase_from(locate(path), index);
  }
  remove_if_empty(path);
}

void JsonText::remove_if_empty(const Path& path) {
  const Span container = locate(path);
  if (!path.empty() && container.end == container.value + 2) remove(path);
}

}  // namespace policyc
