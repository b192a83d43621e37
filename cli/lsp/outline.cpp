#include "cli/lsp/outline.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace policyc::lsp {
namespace {

/// No key of ours is this long, and without a limit each word could hold a copy of most of the file.
constexpr size_t kMaxOutlinePath = 64;

class OutlineReader {
 public:
  OutlineReader(std::string_view text, bool json, size_t cursor) : text_(text), json_(json), cursor_(cursor) {}

  Outline read() {
    if (text_.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
    open_.push_back({.expects = json_ ? Expects::kValue : Expects::kKey});
    while (at_ < text_.size()) step();
    if (at_ == cursor_ && !touches_cursor_) outline_.at_cursor = word_here({at_, at_}, {at_, at_});
    return std::move(outline_);
  }

 private:
  enum class Expects : uint8_t { kKey, kValue, kHeader, kListHeader, kNothing };

  struct Container {
    Expects expects = Expects::kKey;
    bool is_list = false;
    std::string prefix;  ///< What its keys stand under.
    std::string key;     ///< The whole path of the key being read.
    bool after_dot = false;
    size_t table = 0;
  };

  void step() {
    const char byte = text_[at_];
    const std::string_view rest = text_.substr(at_);
    const bool is_comment = json_ ? rest.starts_with("//") || rest.starts_with("/*") : byte == '#';
    if (!is_comment && !is_separator(byte)) return read_word();
    if (at_ == cursor_ && !touches_cursor_) outline_.at_cursor = word_here({at_, at_}, {at_, at_});
    if (is_comment) return skip_comment();
    ++at_;
    if (byte == ' ' || byte == '\t') return;
    if (byte == '\n' || byte == '\r') return end_line();
    punctuate(byte);
    is_line_blank_ = false;
  }

  bool is_separator(char byte) const {
    if (byte == '.') return !json_ && open_.back().expects != Expects::kValue;
    return std::string_view(json_ ? " \t\r\n[]{},:" : " \t\r\n[]{},=#").find(byte) != std::string_view::npos;
  }

  void skip_comment() {
    const bool is_block = text_.substr(at_).starts_with("/*");
    const size_t close = is_block ? text_.find("*/", at_ + 2) : text_.find_first_of("\r\n", at_);
    const size_t start = at_;
    at_ = close == std::string_view::npos ? text_.size() : close + (is_block ? 2 : 0);
    touches_cursor_ |= cursor_ > start && cursor_ <= at_;
  }

  void end_line() {
    is_line_blank_ = true;
    if (json_) return;
    while (open_.size() > 1 && !open_.back().is_list) close();
    if (open_.size() > 1) return;
    end_header();
    start_key();
  }

  void punctuate(char byte) {
    Container& top = open_.back();
    if (byte == '[' && !json_ && is_line_blank_) {
      // No list of a policy holds lists, so this is a header even if a list was left open.
      open_.resize(1);
      open_.back() = {.expects = Expects::kHeader, .table = ++tables_};
    } else if (byte == '[' && top.expects == Expects::kHeader) {
      top.expects = Expects::kListHeader;
    } else if (byte == '[') {
      open_.push_back({.expects = Expects::kValue, .is_list = true, .key = top.key});
    } else if (byte == '{') {
      open_.push_back({.prefix = top.key.empty() ? "" : top.key + '.', .table = ++tables_});
    } else if (byte == ']' || byte == '}') {
      end_header();
      if (byte == '}' && top.is_list) close();
      close();
    } else if (byte == '.') {
      top.after_dot = true;
    } else if (byte != ',') {
      top.expects = Expects::kValue;
    } else if (!top.is_list) {
      start_key();
    }
  }

  void start_key() {
    open_.back().expects = Expects::kKey;
    open_.back().after_dot = false;
  }

  void end_header() {
    Container& top = open_.back();
    if (top.expects != Expects::kHeader && top.expects != Expects::kListHeader) return;
    top.prefix = top.key + '.';
    top.expects = Expects::kNothing;
  }

  void close() {
    if (open_.size() == 1) return;
    open_.pop_back();
    end_value();
  }

  void end_value() {
    if (open_.back().is_list) return;
    // In JSON the comma before a new key is often typed last.
    open_.back().expects = json_ && open_.size() > 1 ? Expects::kKey : Expects::kNothing;
  }

  /// Moves past a string, and returns what is between its quotes. One that is left open ends with its line.
  Span take_string() {
    const char quote = text_[at_];
    const bool is_long = !json_ && text_.substr(at_, 3) == std::string(3, quote);
    const std::string mark(is_long ? 3 : 1, quote);
    at_ += mark.size();
    const size_t begin = at_;
    for (; at_ < text_.size() && (is_long || !is_line_end(at_)); ++at_) {
      if (text_.substr(at_).starts_with(mark)) return {begin, std::exchange(at_, at_ + mark.size())};
      if (quote == '"' && text_[at_] == '\\' && !is_line_end(at_ + 1)) ++at_;
    }
    return {begin, at_};
  }

  bool is_line_end(size_t at) const { return at >= text_.size() || text_[at] == '\n' || text_[at] == '\r'; }

  void read_word() {
    const size_t begin = at_;
    Span content{begin, begin};
    if (text_[at_] == '"' || (!json_ && text_[at_] == '\'')) {
      content = take_string();
    } else {
      while (at_ < text_.size() && !is_separator(text_[at_])) ++at_;
      content.end = at_;
    }
    recover_if_key();
    const std::optional<Word> word = word_here({begin, at_}, content);
    is_line_blank_ = false;
    if (cursor_ >= begin && cursor_ <= at_) {
      touches_cursor_ = true;
      outline_.at_cursor = word;
    }
    if (!word) return;
    outline_.words.push_back(*word);
    if (word->role == Word::Role::kValue) return end_value();
    const std::string_view name = text_.substr(content.begin, std::min(content.end - content.begin, kMaxOutlinePath));
    open_.back().key = cat(word->path, name).substr(0, kMaxOutlinePath);
    open_.back().after_dot = false;
  }

  /// A word that is assigned to is a key, even if the value before it was never finished.
  void recover_if_key() {
    const size_t next = text_.find_first_not_of(" \t", at_);
    if (next == std::string_view::npos || text_[next] != (json_ ? ':' : '=')) return;
    if (open_.back().expects != Expects::kValue || (!json_ && !is_line_blank_)) return;
    while (open_.back().is_list) open_.pop_back();
    start_key();
  }

  std::optional<Word> word_here(Span span, Span content) const {
    const Container& top = open_.back();
    if (top.expects == Expects::kNothing) return std::nullopt;
    Word word{.span = span, .content = content, .table = top.table, .is_in_list = top.is_list};
    if (top.expects == Expects::kValue) {
      word.role = Word::Role::kValue;
      word.path = top.key;
      return word;
    }
    if (top.expects == Expects::kHeader) word.role = Word::Role::kHeader;
    if (top.expects == Expects::kListHeader) word.role = Word::Role::kListHeader;
    word.path = top.after_dot ? top.key + '.' : top.prefix;
    word.starts_line = !json_ && is_line_blank_;
    return word;
  }

  std::string_view text_;
  bool json_;
  size_t cursor_;
  size_t at_ = 0;
  size_t tables_ = 0;
  bool is_line_blank_ = true;
  bool touches_cursor_ = false;  ///< A word or a comment does.
  std::vector<Container> open_;
  Outline outline_;
};

}  // namespace

Outline read_outline(std::string_view text, bool json, size_t cursor) {
  return OutlineReader(text, json, cursor).read();
}

}  // namespace policyc::lsp
