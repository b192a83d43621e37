#include "hooks/shell/expansion.h"

#include <charconv>

#include "base/text.h"
#include "hooks/shell/source.h"

namespace policyc {
namespace {

constexpr size_t kMaxBraceWords = 256;
constexpr size_t kNowhere = std::string::npos;

bool is_plain_at(const MarkedWord& word, size_t index, char byte) {
  return index < word.text.size() && word.text[index] == byte && word.marks[index] == MarkedWord::kPlain;
}

bool is_expansion_mark(char mark) { return mark == MarkedWord::kOneValue || mark == MarkedWord::kManyValues; }

std::optional<int> sequence_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool is_zero_padded(std::string_view number) {
  return (number.size() > 1 && number.starts_with('0')) || (number.size() > 2 && number.starts_with("-0"));
}

/// The items of `1..5`, `01..10..3` or `a..e`. Nothing for any other text, or if they are too many.
std::optional<std::vector<MarkedWord>> sequence_items(const MarkedWord& inside) {
  const std::vector<std::string_view> fields = split(inside.text, '.');
  if (!inside.is_plain() || fields.size() < 2 || fields.size() > 3) return std::nullopt;
  if (inside.text != join({fields.begin(), fields.end()}, "..")) return std::nullopt;
  const bool letters =
      fields[0].size() == 1 && fields[1].size() == 1 && is_name_start(fields[0][0]) && is_name_start(fields[1][0]);
  const std::optional<int> first = letters ? fields[0][0] : sequence_number(fields[0]);
  const std::optional<int> last = letters ? fields[1][0] : sequence_number(fields[1]);
  const std::optional<int> step = fields.size() == 3 ? sequence_number(fields[2]) : 1;
  if (!first || !last || !step) return std::nullopt;

  const int64_t stride = std::max<int64_t>(std::abs(int64_t{*step}), 1) * (*first <= *last ? 1 : -1);
  const int64_t count = (int64_t{*last} - *first) / stride + 1;
  const bool padded = is_zero_padded(fields[0]) || is_zero_padded(fields[1]);
  const size_t width = padded ? std::max(fields[0].size(), fields[1].size()) : 0;
  if (count > int64_t{kMaxBraceWords} || width > 32) return std::nullopt;
  std::vector<MarkedWord> items;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = *first + i * stride;
    std::string text = letters ? std::string(1, static_cast<char>(value)) : cat(value);
    if (letters && !is_name_start(text[0])) return std::nullopt;
    if (text.size() < width) text.insert(value < 0 ? 1 : 0, width - text.size(), '0');
    items.emplace_back().add(text, MarkedWord::kPlain);
  }
  return items;
}

struct BraceGroup {
  std::vector<size_t> cuts;  ///< The `{`, each of its commas, and the `}`.
  bool is_sequence() const { return cuts.size() == 2; }
};

/// Like bash, passes over a `}` until there has been a comma or a `..`.
std::optional<BraceGroup> find_brace_group(const MarkedWord& word, Inquiry& inquiry) {
  for (size_t open = word.text.find('{'); open != kNowhere; open = word.text.find('{', open + 1)) {
    if (!is_plain_at(word, open, '{') || (open == 0 && is_plain_at(word, 1, '}'))) continue;
    BraceGroup group{{open}};
    bool has_dots = false;
    size_t depth = 0;
    for (size_t i = open + 1; i < word.text.size(); ++i) {
      inquiry.spend(1);
      if (word.marks[i] != MarkedWord::kPlain) continue;
      const char byte = word.text[i];
      if (byte == '{') {
        ++depth;
      } else if (depth > 0) {
        if (byte == '}') --depth;
      } else if (byte == ',') {
        group.cuts.push_back(i);
      } else if (byte == '.' && is_plain_at(word, i + 1, '.') && !is_plain_at(word, i + 2, '}')) {
        has_dots = true;
      } else if (byte == '}' && (has_dots || group.cuts.size() > 1)) {
        group.cuts.push_back(i);
        return group;
      }
    }
  }
  return std::nullopt;
}

/// False if the result is too large or cannot be told.
bool expand_braces(const MarkedWord& word, Inquiry& inquiry, size_t depth, std::vector<MarkedWord>& result) {
  if (result.size() >= kMaxBraceWords || depth > kMaxShellNesting) return false;
  inquiry.spend(word.text.size() + 16);
  const std::optional<BraceGroup> group = find_brace_group(word, inquiry);
  if (!group) {
    result.push_back(word);
    return true;
  }
  std::vector<MarkedWord> items;
  for (size_t i = 0; i + 1 < group->cuts.size(); ++i) {
    items.push_back(word.part(group->cuts[i] + 1, group->cuts[i + 1] - group->cuts[i] - 1));
  }
  if (group->is_sequence()) {
    std::optional<std::vector<MarkedWord>> sequence = sequence_items(items.front());
    if (!sequence) return false;
    items = std::move(*sequence);
  }
  // Bash expands the three parts apart, so a brace left in one never pairs with a brace in another.
  std::vector<MarkedWord> middles;
  std::vector<MarkedWord> tails;
  for (const MarkedWord& item : items) {
    if (!expand_braces(item, inquiry, depth + 1, middles)) return false;
  }
  if (!expand_braces(word.part(group->cuts.back() + 1), inquiry, depth + 1, tails)) return false;
  if (result.size() + middles.size() * tails.size() > kMaxBraceWords) return false;
  const MarkedWord head = word.part(0, group->cuts.front());
  for (const MarkedWord& middle : middles) {
    for (const MarkedWord& tail : tails) {
      result.push_back({head.text + middle.text + tail.text, head.marks + middle.marks + tail.marks});
      inquiry.spend(result.back().text.size() + 16);
    }
  }
  return true;
}

}  // namespace

Word to_word(const MarkedWord& marked) {
  Word word;
  word.text.reserve(marked.text.size());
  const size_t last_bracket = marked.text.rfind(']');
  for (size_t i = 0; i < marked.text.size(); ++i) {
    const char byte = marked.text[i];
    const char mark = marked.marks[i];
    if (mark == MarkedWord::kEmptyQuotes) continue;
    const bool plain = mark == MarkedWord::kPlain;
    const bool glob =
        plain && (is_one_of(byte, "*?(") || (byte == '[' && last_bracket != kNowhere && last_bracket > i));
    if (word.kind == Word::Kind::kLiteral && (glob || is_expansion_mark(mark) || (plain && i == 0 && byte == '~'))) {
      word.kind = Word::Kind::kPattern;
      word.known_bytes = byte == '(' && i > 0 ? word.text.size() - 1 : word.text.size();
    }
    if (is_expansion_mark(mark) || (plain && byte == '(')) word.kind = Word::Kind::kUnknown;
    word.may_split = word.may_split || glob || mark == MarkedWord::kManyValues;
    word.text += byte;
  }
  return word;
}

void expand_word(const MarkedWord& marked, Inquiry& inquiry, std::vector<Word>& words) {
  const size_t brace = marked.text.find('{');
  std::vector<MarkedWord> expanded;
  if (brace == kNowhere) {
    words.push_back(to_word(marked));
  } else if (expand_braces(marked, inquiry, 0, expanded)) {
    for (const MarkedWord& item : expanded) {
      if (!item.text.empty()) words.push_back(to_word(item));
    }
  } else {
    const Word head = to_word(marked.part(0, brace));
    const size_t known = head.kind == Word::Kind::kLiteral ? head.text.size() : head.known_bytes;
    words.push_back({to_word(marked).text, Word::Kind::kUnknown, known, true});
  }
}

size_t assignment_value_start(const MarkedWord& word) {
  size_t i = name_length(word.text);
  if (i == 0 || word.marks.find_first_not_of(MarkedWord::kPlain) < i) return 0;
  if (is_plain_at(word, i, '[')) {
    size_t depth = 1;
    for (++i; i < word.text.size() && depth > 0; ++i) {
      if (is_plain_at(word, i, '[')) ++depth;
      if (is_plain_at(word, i, ']')) --depth;
    }
  }
  if (is_plain_at(word, i, '+')) ++i;
  return is_plain_at(word, i, '=') ? i + 1 : 0;
}

bool holds_quoted_code(const MarkedWord& word) {
  for (size_t i = word.text.find_first_of("$`<>"); i != kNowhere; i = word.text.find_first_of("$`<>", i + 1)) {
    if (is_expansion_mark(word.marks[i])) continue;
    if (word.text[i] == '`') return true;
    const size_t next = word.marks.find_first_not_of(MarkedWord::kEmptyQuotes, i + 1);
    if (word.text[i] != '$') {
      if (next != kNowhere && (word.text[next] == '(' || word.text.compare(next, 2, "\\\n") == 0)) return true;
      continue;
    }
    if (next == kNowhere) return is_one_of('[', word.text);
    if (is_expansion_mark(word.marks[next]) || is_one_of(word.text[next], "(\\") ||
        word.text.compare(next, 2, "{ ") == 0)
      return true;
  }
  return false;
}

}  // namespace policyc
