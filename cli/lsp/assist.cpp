#include "cli/lsp/assist.h"

#include <algorithm>

#include "base/text.h"
#include "cli/lsp/outline.h"
#include "cli/lsp/vocabulary.h"

namespace policyc::lsp {
namespace {

std::string_view text_in(const Cursor& cursor, Span span) {
  return cursor.text.substr(span.begin, span.end - span.begin);
}

class Completer {
 public:
  Completer(const Cursor& cursor, const std::vector<Word>& words, const Word& word)
      : cursor_(cursor), words_(words), word_(word), span_(word.content) {
    // An open string runs to the end of its line, and must not take the brackets there with it.
    if (word.lacks_closing_quote()) span_.end = cursor.offset;
  }

  std::vector<Completion> complete() {
    if (cursor_.offset < span_.begin || cursor_.offset > span_.end) return {};
    if (word_.role == Word::Role::kValue) {
      if (const Term* term = find_term(word_.path)) offer_values(*term);
      return std::move(offers_);
    }
    for (const Term& term : policy_terms()) {
      word_.role == Word::Role::kKey ? offer_key(term) : offer_header(term);
    }
    return std::move(offers_);
  }

 private:
  void offer_values(const Term& term) {
    for (Choice& choice : choices_for(term)) {
      std::string text = term.holds_strings() || word_.is_quoted() ? as_string(choice.text) : choice.text;
      if (term.is_list() && !word_.is_in_list && !word_.is_quoted()) text = cat('[', text, ']');
      offers_.push_back({choice.text, Completion::Kind::kValue, std::move(text), span_, {}, std::move(choice.doc)});
    }
  }

  void offer_key(const Term& term) {
    const bool is_new = next_byte() != (cursor_.json ? ':' : '=') && next_byte() != '.';
    if (const std::string header = term.header();
        word_.starts_line && is_new && !word_.is_quoted() && !header.empty()) {
      if (!has_header(term)) offer(term, header, header);
      return;
    }
    if (term.prefix() != word_.path || has_key(term.name())) return;
    if ((term.path == "lock" && !cursor_.administrator) || (term.path == "$schema" && !cursor_.json)) return;
    const std::string name(term.name());
    std::string text = cursor_.json || word_.is_quoted() ? as_string(name) : name;
    if (is_new && (!word_.is_quoted() || word_.lacks_closing_quote())) text += cursor_.json ? ": " : " = ";
    offer(term, name, std::move(text));
  }

  void offer_header(const Term& term) {
    const bool is_list = word_.role == Word::Role::kListHeader;
    if (is_list ? term.type != ValueType::kTableList : !term.is_table()) return;
    if (!term.path.starts_with(word_.path) || word_.is_quoted() || has_header(term)) return;
    const std::string rest = term.path.substr(word_.path.size());
    const bool is_closed = next_byte() == ']' || next_byte() == '.';
    offer(term, rest, is_closed ? rest : cat(rest, is_list ? "]]" : "]"));
  }

  void offer(const Term& term, const std::string& label, std::string text) {
    const auto kind = term.header().empty() ? Completion::Kind::kKey : Completion::Kind::kSection;
    offers_.push_back({label, kind, std::move(text), span_, std::string(term.type_name()), term.documentation()});
  }

  /// With those of its quotes that are not there yet.
  std::string as_string(const std::string& text) const {
    if (!word_.is_quoted()) return in_quotes(text);
    return word_.lacks_closing_quote() ? cat(text, cursor_.text[word_.span.begin]) : text;
  }

  char next_byte() const {
    const size_t at = cursor_.text.find_first_not_of(" \t", word_.span.end);
    return at == std::string_view::npos ? '\n' : cursor_.text[at];
  }

  bool is_elsewhere(const Word& other, Word::Role role, std::string_view prefix, std::string_view name) const {
    return other.role == role && other.span.begin != word_.span.begin && other.path == prefix &&
           text_in(cursor_, other.content) == name && !cursor_.text.substr(other.span.end).starts_with('.');
  }

  bool has_key(std::string_view name) const {
    return std::ranges::any_of(words_, [&](const Word& other) {
      return other.table == word_.table && is_elsewhere(other, Word::Role::kKey, word_.path, name);
    });
  }

  bool has_header(const Term& term) const {
    return std::ranges::any_of(words_, [&](const Word& other) {
      return is_elsewhere(other, Word::Role::kHeader, term.prefix(), term.name());
    });
  }

  const Cursor& cursor_;
  const std::vector<Word>& words_;
  const Word& word_;
  Span span_;
  std::vector<Completion> offers_;
};

}  // namespace

std::vector<Completion> complete_at(const Cursor& cursor) {
  const Outline outline = read_outline(cursor.text, cursor.json, cursor.offset);
  if (!outline.at_cursor) return {};
  return Completer(cursor, outline.words, *outline.at_cursor).complete();
}

std::optional<Hover> hover_at(const Cursor& cursor) {
  const std::optional<Word> word = read_outline(cursor.text, cursor.json, cursor.offset).at_cursor;
  if (!word || word->span.begin == word->span.end) return std::nullopt;
  const std::string_view typed = text_in(cursor, word->content);
  const bool is_value = word->role == Word::Role::kValue;
  const Term* term = find_term(is_value ? word->path : cat(word->path, typed));
  if (term == nullptr) return std::nullopt;
  if (!is_value) return Hover{word->span, term->documentation()};
  for (const Choice& choice : choices_for(*term)) {
    if (choice.text == typed && !choice.doc.empty()) return Hover{word->span, choice.doc};
  }
  return Hover{word->span, term->documentation()};
}

}  // namespace policyc::lsp
