#include "hooks/install/toml_edit.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"
#include "compiler/sources/document.h"

namespace policyc {
namespace {

/// Every value but tables, by key. An empty table says nothing, so it may come and go.
using TomlValues = std::map<TomlKey, std::pair<Node::Kind, std::string>>;

void collect_toml_values(const Node& node, TomlKey& key, TomlValues& values) {
  if (node.kind != Node::Kind::kTable) values[key] = {node.kind, node.text};
  for (size_t index = 0; index < node.children.size(); ++index) {
    key.push_back(node.kind == Node::Kind::kList ? cat(index) : node.children[index].key);
    collect_toml_values(node.children[index], key, values);
    key.pop_back();
  }
}

std::string spell_toml_key(std::span<const std::string> key) {
  constexpr std::string_view kBare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  std::vector<std::string> parts;
  for (const std::string& part : key) {
    parts.push_back(!part.empty() && part.find_first_not_of(kBare) == std::string::npos ? part : in_quotes(part));
  }
  return join(parts, ".");
}

/// TOML can spell a table as a header, as dotted keys or inline. Rather than tell them apart, an edit for each is tried
/// until the parser confirms one.
class TomlEditor {
 public:
  TomlEditor(const std::string& text, std::string_view file, const TomlKey& key)
      : text_(text), file_(file), key_(key), root_(parse_toml(text, file)), wanted_(values_of(root_)) {
    for (const Node* node = &root_; node != nullptr;) {
      path_.push_back(node);
      node = path_.size() <= key.size() ? node->find(key[path_.size() - 1]) : nullptr;
    }
  }

  std::string set(std::string_view value) {
    const Node parsed = parse_toml(cat("value = ", value), file_).children.at(0);
    wanted_[key_] = {parsed.kind, parsed.text};
    const bool done = found() ? replace_value(value) : add_value(value);
    return result_if(done, cat("set ", spell_toml_key(key_), " to ", value));
  }

  std::string append(std::string_view value) {
    const Node list = parse_toml(cat("value = [", value, ']'), file_).children.at(0);
    TomlKey item = key_;
    item.push_back(cat(found() ? path_.back()->children.size() : 0));
    wanted_[key_] = {list.kind, list.text};
    wanted_[item] = {list.children.at(0).kind, list.children.at(0).text};
    const bool done = found() ? add_item(*path_.back(), value) : add_value(cat('[', value, ']'));
    return result_if(done, cat("add ", value, " to ", spell_toml_key(key_)));
  }

  std::string remove() {
    if (!found()) return text_;
    wanted_.erase(key_);
    return result_if(remove_lines() || remove_inline(), cat("remove ", spell_toml_key(key_)));
  }

 private:
  static TomlValues values_of(const Node& root) {
    TomlValues values;
    TomlKey key;
    collect_toml_values(root, key, values);
    return values;
  }

  bool found() const { return path_.size() > key_.size(); }
  std::string_view newline() const { return text_.find("\r\n") == std::string::npos ? "\n" : "\r\n"; }
  size_t next_line(size_t offset) const { return std::min(text_.find('\n', offset), text_.size() - 1) + 1; }

  size_t offset_of(Position position) const {
    size_t offset = text_.starts_with("\xEF\xBB\xBF") ? 3 : 0;
    for (int line = 1; line < position.line; ++line) offset = next_line(offset);
    for (int column = 1; column < position.column && offset < text_.size(); ++column) {
      ++offset;
      while (offset < text_.size() && (text_[offset] & 0xC0) == 0x80) ++offset;
    }
    return offset;
  }

  bool attempt(size_t start, size_t end, std::string_view replacement) {
    result_ = cat(text_.substr(0, start), replacement, text_.substr(end));
    try {
      return values_of(parse_toml(result_, file_)) == wanted_;
    } catch (const DocumentError&) {
      return false;
    }
  }

  /// Tries the places on the line where what begins at `start` could end.
  bool attempt_from(size_t start, std::string_view replacement) {
    constexpr int kMaxEnds = 16;
    size_t end = start;
    for (int tried = 0; tried < kMaxEnds && end < next_line(start); ++tried) {
      end = std::min(text_.find_first_of(" \t\r\n,}#", end + 1), text_.size());
      if (attempt(start, end, replacement)) return true;
    }
    return false;
  }

  bool replace_value(std::string_view value) { return attempt_from(offset_of(path_.back()->position), value); }

  bool add_value(std::string_view value) {
    const std::span<const std::string> key(key_);
    const std::string entry = cat(spell_toml_key(key.subspan(path_.size() - 1)), " = ", value);
    const std::string_view line_end = text_.empty() || text_.ends_with('\n') ? "" : newline();
    const std::string table =
        cat(line_end, text_.empty() ? "" : newline(), '[', spell_toml_key(key.first(key.size() - 1)), ']', newline(),
            spell_toml_key(key.last(1)), " = ", value, newline());
    const size_t parent = offset_of(path_.back()->position);
    const size_t below = next_line(parent);
    if (attempt(text_.size(), text_.size(), table)) return true;
    if (parent >= text_.size()) return false;
    if (text_[parent] == '{') {
      return attempt(parent + 1, parent + 1, cat(entry, path_.back()->children.empty() ? "" : ", "));
    }
    return attempt(below, below, cat(below == text_.size() ? line_end : "", entry, newline()));
  }

  bool add_item(const Node& list, std::string_view value) {
    const size_t inside = offset_of(list.position) + 1;
    if (list.children.empty()) return attempt(inside, inside, value);
    const Position last = list.children.back().position;
    const size_t start = offset_of(last);
    const size_t below = next_line(start);
    if (last.line != list.position.line) {
      const size_t line = offset_of({last.line, 1});
      const std::string indent = text_.substr(line, text_.find_first_not_of(" \t", line) - line);
      if (attempt(below, below, cat(indent, value, ',', newline()))) return true;
    }
    const size_t end = std::min(text_.find_first_of(" \t\r\n,]#", text_.find_first_of("\"'", start + 1)), text_.size());
    return attempt(end, end, cat(", ", value));
  }

  bool remove_lines() {
    const int line = path_.back()->key_position.line;
    const size_t start = offset_of({line, 1});
    const size_t end = next_line(start);
    if (text_.find('#', offset_of(path_.back()->position)) < end) return false;
    const Node& parent = *path_[path_.size() - 2];
    size_t header = offset_of({line - 1, 1});
    if (parent.children.size() > 1 || parent.position.line != line - 1 ||
        !trim(std::string_view(text_).substr(header, start - header)).ends_with(']')) {
      return attempt(start, end, "");
    }
    if (text_.substr(0, header).ends_with(cat('\n', newline()))) header -= newline().size();
    return attempt(header, end, "");
  }

  /// The key may be the last part of a dotted one, so each part is tried as its start.
  bool remove_inline() {
    for (size_t depth = key_.size(); depth > 0; --depth) {
      const size_t start = offset_of(path_[depth]->key_position);
      const size_t comma = start == 0 ? std::string::npos : text_.find_last_not_of(" \t", start - 1);
      if (attempt_from(comma != std::string::npos && text_[comma] == ',' ? comma : start, "")) return true;
    }
    return false;
  }

  std::string result_if(bool done, std::string_view action) const {
    if (done) return result_;
    throw Error(cat(printable(file_), ": cannot ", action, " without disturbing the file; make that change by hand"));
  }

  const std::string& text_;
  std::string_view file_;
  const TomlKey& key_;
  Node root_;
  TomlValues wanted_;
  std::vector<const Node*> path_;  ///< From the root, as far along the key as the file goes.
  std::string result_;
};

}  // namespace

std::string set_toml_value(const std::string& text, std::string_view file, const TomlKey& key, std::string_view value) {
  return TomlEditor(text, file, key).set(value);
}

std::string append_toml_item(const std::string& text, std::string_view file, const TomlKey& key,
                             std::string_view value) {
  return TomlEditor(text, file, key).append(value);
}

std::string remove_toml_value(const std::string& text, std::string_view file, const TomlKey& key) {
  return TomlEditor(text, file, key).remove();
}

}  // namespace policyc
