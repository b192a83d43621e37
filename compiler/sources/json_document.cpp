// Builds the tree from nlohmann's parse events, since its own tree keeps neither positions nor repeated keys.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "compiler/sources/document.h"
#include "compiler/sources/source_text.h"

namespace policyc {
namespace {

/// The offset just past the string whose opening quote is at `at`.
size_t skip_json_string(std::string_view text, size_t at) {
  while ((at = text.find('"', at + 1)) != std::string_view::npos) {
    size_t backslashes = 0;
    while (text[at - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return at + 1;
  }
  return text.size();
}

size_t skip_json_blanks(std::string_view text, size_t at) {
  while (at < text.size() && (text[at] == ' ' || text[at] == '\t' || text[at] == '\n')) ++at;
  return at;
}

/// `text` with comments and trailing commas turned into spaces, so that every offset stays as it was.
std::string strict_json(std::string text) {
  if (text.starts_with('\xEF')) text[0] = '?';  // The parser would pass over a second byte order mark.
  char previous = '[';
  size_t comma = std::string::npos;  // Set while the last token is a comma that follows a value.
  for (size_t at = 0; (at = skip_json_blanks(text, at)) < text.size();) {
    const bool block = text[at] == '/' && text[at + 1] == '*';
    if (block || (text[at] == '/' && text[at + 1] == '/')) {
      const size_t close = text.find(block ? "*/" : "\n", at + 2);
      if (block && close == std::string::npos) break;  // The parser names the place.
      for (const size_t end = block ? close + 2 : std::min(close, text.size()); at < end; ++at) text[at] = ' ';
      continue;
    }
    const char token = text[at];
    if ((token == ']' || token == '}') && comma != std::string::npos) text[comma] = ' ';
    comma = token == ',' && previous != '[' && previous != '{' ? at : std::string::npos;
    previous = token;
    at = token == '"' ? skip_json_string(text, at) : at + 1;
  }
  return text;
}

/// Whether the value of a string token is just what stands between its quotes.
bool is_plain_json_string(std::string_view token) {
  const auto is_special = [](unsigned char byte) { return byte < ' ' || byte == '\\'; };
  return token.size() > 1 && token.back() == '"' && std::none_of(token.begin(), token.end(), is_special);
}

/// The same tokens, with plain strings emptied and blanks run together. It is valid exactly when `strict` is. The
/// parser's time goes by the byte, and this is a sixth of a typical settings file.
std::string json_outline(std::string_view strict) {
  std::string outline;
  for (size_t at = 0, end = 0; at < strict.size(); at = end) {
    if (strict[at] == '"') {
      end = skip_json_string(strict, at);
      const std::string_view token = strict.substr(at, end - at);
      outline += is_plain_json_string(token) ? R"("")" : token;
    } else {
      outline += strict[at];
      end = std::max(skip_json_blanks(strict, at), at + 1);
    }
  }
  return outline;
}

/// Each event is one token, so stepping over a token per event finds where it starts.
class JsonTreeBuilder {
 public:
  JsonTreeBuilder(std::string_view text, std::string_view file, RepeatedKeys repeated)
      : text_(text), file_(file), repeated_(repeated), strict_(strict_json(std::string(text))), positions_(text) {}

  Node build() {
    if (!nlohmann::json::sax_parse(json_outline(strict_), this)) report_syntax_error();
    return std::move(root_);
  }

  bool null() { return add_scalar(Node::Kind::kNull, "null"); }
  bool boolean(bool value) { return add_scalar(Node::Kind::kBoolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return add_scalar(Node::Kind::kInteger, std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return add_scalar(Node::Kind::kInteger, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& spelling) { return add_scalar(Node::Kind::kFloat, spelling); }
  bool string(std::string& value) {
    Node& node = add(Node::Kind::kString);
    node.text = string_value(value);
    return true;
  }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(Node::Kind::kTable); }
  bool start_array(size_t /*size*/) { return open(Node::Kind::kList); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& parsed) {
    const Position position = take_token();
    std::string name = string_value(parsed);
    if (repeated_ == RepeatedKeys::kRefuse && !open_.back().keys.insert(name).second) {
      fail_in_text(file_, text_, position, cat("the key ", in_quotes(name), " appears twice; merge the two"));
    }
    open_.back().node->children.push_back({.key = std::move(name), .key_position = position});
    return true;
  }

  bool parse_error(size_t bytes_read, const std::string& /*token*/, const nlohmann::json::exception& error) {
    if (reads_outline_) return false;
    std::string_view reason = error.what();
    if (const size_t start = reason.find(" - "); start != std::string_view::npos) reason.remove_prefix(start + 3);
    reason = reason.substr(0, std::min<size_t>(reason.find("; last read"), 200));
    fail_in_text(file_, text_, positions_.at(bytes_read - 1), cat("invalid JSON: ", printable(reason)));
  }

 private:
  struct Container {
    Node* node;
    std::set<std::string> keys;
  };

  /// Starts again on the whole text, where the parser's offset means something.
  [[noreturn]] void report_syntax_error() const {
    JsonTreeBuilder exact(text_, file_, repeated_);
    exact.reads_outline_ = false;
    nlohmann::json::sax_parse(exact.strict_, &exact);
    fail_in_text(file_, text_, {}, "invalid JSON");
  }

  /// The value of the string token that was taken last. The parser gives none for a plain one.
  std::string string_value(std::string& parsed) const {
    return parsed.empty() ? strict_.substr(last_ + 1, next_ - last_ - 2) : std::move(parsed);
  }

  Position take_token() {
    size_t start = skip_json_blanks(strict_, next_);
    while (strict_[start] == ',' || strict_[start] == ':') start = skip_json_blanks(strict_, start + 1);
    if (strict_[start] == '"') {
      next_ = skip_json_string(strict_, start);
    } else if (std::string_view("[]{}").find(strict_[start]) != std::string_view::npos) {
      next_ = start + 1;
    } else {
      next_ = strict_.find_first_of(" \t\n,]}", start);
    }
    last_ = start;
    return positions_.at(start);
  }

  Node& add(Node::Kind kind) {
    Node* node = &root_;
    if (!open_.empty()) {
      Node& parent = *open_.back().node;
      node = parent.kind == Node::Kind::kTable ? &parent.children.back() : &parent.children.emplace_back();
    }
    node->kind = kind;
    node->position = take_token();
    return *node;
  }

  bool add_scalar(Node::Kind kind, std::string text) {
    add(kind).text = std::move(text);
    return true;
  }

  bool open(Node::Kind kind) {
    Node& node = add(kind);
    if (open_.size() == kMaxDocumentDepth) fail_in_text(file_, text_, node.position, too_deep_message());
    open_.push_back({&node, {}});
    return true;
  }

  bool close() {
    take_token();
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::string_view file_;
  RepeatedKeys repeated_;
  std::string strict_;
  PositionFinder positions_;
  bool reads_outline_ = true;
  size_t last_ = 0;  ///< Where the last token starts.
  size_t next_ = 0;
  Node root_;
  std::vector<Container> open_;
};

}  // namespace

Node parse_json(std::string_view bytes, std::string_view file, RepeatedKeys repeated) {
  const std::string text = decode_text(bytes, file);
  return JsonTreeBuilder(text, file, repeated).build();
}

}  // namespace policyc
