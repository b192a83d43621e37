#include "hooks/shell/piece_reader.h"

#include <utility>

#include "hooks/shell/expansion.h"

namespace policyc {
namespace {

struct RedirectOperator {
  std::string_view text;
  Redirect::Kind kind;
};

// Each comes before those that it starts with.
constexpr RedirectOperator kRedirectOperators[] = {
    {"<<<", Redirect::Kind::kText},     {"<<-", Redirect::Kind::kText},      {"<<", Redirect::Kind::kText},
    {"<>", Redirect::Kind::kReadWrite}, {"<&", Redirect::Kind::kCopyInput},  {"<", Redirect::Kind::kRead},
    {"&>>", Redirect::Kind::kWrite},    {"&>", Redirect::Kind::kWrite},      {">>", Redirect::Kind::kWrite},
    {">|", Redirect::Kind::kWrite},     {">&", Redirect::Kind::kCopyOutput}, {">", Redirect::Kind::kWrite},
};

constexpr std::string_view kEvaluatingTests[] = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", "-R"};

/// Takes the `2` of `2>` or the `{name}` of `{name}>`.
std::string take_descriptor(ShellSource& source) {
  ShellSource ahead = source;
  std::string text;
  if (ahead.accept("{")) {
    while (is_name_byte(ahead.peek())) text += ahead.take();
    if (name_length(text) == 0 || !ahead.accept("}")) return "";
  } else {
    while (is_shell_digit(ahead.peek())) text += ahead.take();
  }
  if (!is_one_of(ahead.peek(), "<>")) return "";
  source = ahead;
  return text;
}

}  // namespace

void PieceReader::skip_space() {
  source_.skip_blanks();
  if (source_.peek() == '#') source_.take_raw_until('\n');
}

bool PieceReader::accept_newline() {
  if (!source_.accept("\n")) return false;
  for (const WaitingHeredoc& waiting : std::exchange(waiting_, {})) {
    Piece& piece = pieces_[waiting.piece];
    piece.redirects[waiting.redirect].target = read_heredoc(waiting.heredoc, source_, inquiry_, piece.substitutions);
  }
  return true;
}

void PieceReader::skip_lines() {
  skip_space();
  while (accept_newline()) skip_space();
}

bool PieceReader::accept_keyword(std::string_view keyword) {
  if (source_.peek() != keyword.front()) return false;
  ShellSource ahead = source_;
  if (!ahead.accept(keyword) || ahead.sees("<(") || ahead.sees(">(")) return false;
  if (ahead.peek() != '\0' && !is_one_of(ahead.peek(), " \t\n;&|()<>")) return false;
  source_ = ahead;
  return true;
}

void PieceReader::read_simple_command() {
  Piece& piece = pieces_.back();
  for (;;) {
    skip_space();
    if (!piece.words.empty() && source_.sees("&>") && inquiry_.may_be_plain_sh()) {
      // Without this operator, what follows the file's name is a new command.
      const size_t words_before = piece.words.size();
      const Inquiry::Level level(inquiry_);
      read_redirect(pieces_.size() - 1);
      read_simple_command();
      if (piece.words.size() != words_before) inquiry_.doubt("shells disagree on what follows &>");
      return;
    }
    if (read_redirect(pieces_.size() - 1)) continue;
    MarkedWord word =
        words().read_word(piece.words.empty() ? WordReader::Place::kCommandStart : WordReader::Place::kArgument);
    if (word.text.empty()) return;
    const size_t value = assignment_value_start(word);
    if (value == word.text.size() && source_.accept("(")) read_array(word);
    (value != 0 && piece.words.empty() ? piece.assignments : piece.words).push_back(std::move(word));
  }
}

void PieceReader::read_array(MarkedWord& assignment) {
  const size_t start = source_.position() - 1;
  const bool had_heredoc = awaits_heredoc();
  skip_lines();
  while (read_data(WordReader::Place::kArrayElement)) skip_lines();
  if (!source_.accept(")") || had_heredoc != awaits_heredoc()) inquiry_.doubt(kNotValidShell);
  assignment.add(source_.since(start), MarkedWord::kOneValue);
  const MarkedWord tail = words().read_word();
  assignment.text += tail.text;
  assignment.marks += tail.marks;
}

bool PieceReader::read_redirect(size_t piece) {
  ShellSource ahead = source_;
  const std::string descriptor = take_descriptor(ahead);
  if (!is_one_of(ahead.peek(), "<>&") || ahead.sees("<(") || ahead.sees(">(")) return false;
  const auto* found = std::ranges::find_if(kRedirectOperators, [&](const auto& row) { return ahead.accept(row.text); });
  if (found == std::end(kRedirectOperators)) return false;
  source_ = ahead;
  skip_space();

  Redirect redirect{found->kind};
  redirect.is_input =
      descriptor.empty() ? found->text.starts_with('<') : descriptor.find_first_not_of('0') == std::string::npos;
  if (found->text.ends_with('&') && source_.accept("-")) {
    redirect.target.add('-', MarkedWord::kPlain);  // A word of its own, whatever follows.
  } else {
    redirect.target = WordReader(source_, inquiry_, pieces_[piece].substitutions).read_word();
  }
  if (redirect.target.text.empty()) inquiry_.doubt(kNotValidShell);
  if (found->text == "<<<") {
    redirect.target.add('\n', MarkedWord::kQuoted);
  } else if (found->kind == Redirect::Kind::kText) {
    waiting_.push_back({{std::exchange(redirect.target, {}), found->text == "<<-", in_substitution_},
                        piece,
                        pieces_[piece].redirects.size()});
  }
  pieces_[piece].redirects.push_back(std::move(redirect));
  return true;
}

bool PieceReader::read_data(WordReader::Place place) {
  skip_space();
  MarkedWord word = words().read_word(place);
  if (word.text.empty()) return false;
  pieces_.back().data.push_back(std::move(word));
  return true;
}

void PieceReader::read_condition() {
  for (skip_lines(); !accept_keyword("]]"); skip_lines()) {
    if (read_data()) {
      const MarkedWord& word = pieces_.back().data.back();
      if (std::ranges::count(kEvaluatingTests, word.text) != 0) inquiry_.note_evaluation();
      if (word.is("=~")) read_data(WordReader::Place::kRegex);
    } else if (is_one_of(source_.peek(), "()<>")) {
      source_.take();
    } else if (!source_.accept("&&") && !source_.accept("||")) {
      return inquiry_.doubt(kNotValidShell);
    }
  }
}

void PieceReader::read_loop_header() {
  skip_space();
  if (!words().read_arithmetic()) {
    if (!read_data()) inquiry_.doubt(kNotValidShell);
    skip_lines();
    bool more = accept_keyword("in");
    while (more) more = read_data();
  }
  skip_space();
  source_.accept(";");
  skip_lines();
  if (!source_.sees("do")) inquiry_.doubt("a loop has no `do`");
}

void PieceReader::read_patterns() {
  source_.accept("(");
  while (read_data()) {
    skip_space();
    if (source_.accept(")")) return;
    if (!source_.accept("|")) break;
  }
  inquiry_.doubt(kNotValidShell);
}

}  // namespace policyc
