#include "hooks/shell/scanner.h"

#include "hooks/shell/piece_reader.h"

namespace policyc {
namespace {

struct Compound {
  std::string_view opener;
  std::string_view closer;
  std::string_view outline;  ///< Every kind of loop has the same flow.
};

constexpr Compound kSubshellSyntax = {"(", ")", "("};
constexpr Compound kCompounds[] = {
    {"{", "}", "{"},          {"if", "fi", "if"},          {"while", "done", "while"}, {"until", "done", "while"},
    {"for", "done", "while"}, {"select", "done", "while"}, {"case", "esac", "case"},
};
constexpr std::string_view kInnerKeywords[] = {"then", "elif", "else", "do"};

class Scanner {
 public:
  Scanner(ShellSource& source, Inquiry& inquiry, bool in_substitution)
      : source_(source),
        inquiry_(inquiry),
        in_substitution_(in_substitution),
        reader_(source, inquiry, script_.pieces, in_substitution) {}

  Script scan() && {
    const Inquiry::Level level(inquiry_);
    for (reader_.skip_space(); !at_end(); reader_.skip_space()) {
      if (!scan_operator() && !scan_keyword()) scan_command();
    }
    if (!open_.empty()) reject();
    if (in_substitution_ && !source_.accept(")")) inquiry_.doubt("a closing ) is missing");
    if (in_substitution_ && reader_.awaits_heredoc())
      inquiry_.doubt("a heredoc starts in a substitution and ends outside it");
    end_command();
    return std::move(script_);
  }

 private:
  /// A compound command starts with a piece of its own. Its redirections go there, as they take effect first.
  struct OpenCompound {
    std::string_view closer;
    size_t piece;
    bool is_function_body;  ///< It gets braces in the outline, as the grammar takes no loop or `case` for a body.
  };

  bool at_end() { return source_.peek() == '\0' || (in_substitution_ && open_.empty() && source_.peek() == ')'); }

  void reject() {
    script_.malformed = true;
    inquiry_.doubt(kNotValidShell);
  }

  void emit(std::string_view token, bool ends_command = false) {
    script_.outline += token;
    script_.outline += ' ';
    after_command_ = ends_command;
  }

  void end_command() {
    if (after_command_) emit(";");
  }

  void emit_operator(std::string_view token) {
    if (!after_command_) reject();
    emit(token);
  }

  void add_placeholder() {
    script_.placeholders.push_back({script_.outline.size(), script_.pieces.size() - 1});
    emit("c", true);
  }

  void start_piece() {
    inquiry_.spend(16);
    script_.pieces.emplace_back();
  }

  void check_command_may_start() {
    if (after_command_) reject();
  }

  bool scan_operator() {
    if (reader_.accept_newline()) {
      end_command();
    } else if (source_.accept(";;&") || source_.accept(";;") || source_.accept(";&")) {
      emit(";;");
      scan_case_item();
    } else if (source_.accept(";")) {
      emit_operator(";");
    } else if (source_.accept("&&")) {
      emit_operator("&&");
    } else if (source_.accept("||")) {
      emit_operator("||");
    } else if (source_.accept("|&") || source_.accept("|")) {
      emit_operator("|");
    } else if (!source_.sees("&>") && source_.accept("&")) {
      emit_operator("&");
    } else if (source_.accept(")")) {
      close(")");
    } else if (source_.peek() == '(') {
      scan_parenthesis();
    } else {
      return false;
    }
    return true;
  }

  void scan_parenthesis() {
    check_command_may_start();
    start_piece();
    if (!inquiry_.may_be_plain_sh() && reader_.words().read_arithmetic()) {
      add_placeholder();
      return read_redirects(script_.pieces.size() - 1);
    }
    source_.take();
    open(kSubshellSyntax);
  }

  bool scan_keyword() {
    for (const Compound& compound : kCompounds) {
      if (reader_.accept_keyword(compound.opener)) {
        check_command_may_start();
        start_piece();
        open(compound);
        return true;
      }
      if (reader_.accept_keyword(compound.closer)) {
        close(compound.closer);
        return true;
      }
    }
    for (const std::string_view keyword : kInnerKeywords) {
      if (!reader_.accept_keyword(keyword)) continue;
      if (open_.empty() || open_.back().closer != (keyword == "do" ? "done" : "fi")) reject();
      end_command();
      emit(keyword);
      return true;
    }
    return reader_.accept_keyword("!") || scan_function_keyword() || scan_condition() || scan_prefix_keyword();
  }

  bool scan_function_keyword() {
    if (!reader_.accept_keyword("function")) return false;
    reader_.skip_space();
    std::vector<Script> never_run;
    if (!WordReader(source_, inquiry_, never_run).read_word().is_plain()) reject();
    accept_empty_parentheses();
    emit("f ( )");
    return true;
  }

  bool scan_condition() {
    if (!reader_.accept_keyword("[[")) return false;
    check_command_may_start();
    start_piece();
    const size_t start = source_.position();
    reader_.read_condition();
    if (inquiry_.may_be_plain_sh() && source_.since(start).find_first_of("|\n") != std::string_view::npos) {
      inquiry_.doubt("a shell without [[ would run its operands");
    }
    add_placeholder();
    read_redirects(script_.pieces.size() - 1);
    return true;
  }

  /// Drops `time` or `coproc NAME` before a compound command. Before a simple one they are wrappers.
  bool scan_prefix_keyword() {
    const size_t start = source_.position();
    if (reader_.accept_keyword("time")) {
      for (const std::string_view option : {"-p", "--"}) {
        source_.skip_blanks();
        reader_.accept_keyword(option);
      }
    } else if (reader_.accept_keyword("coproc")) {
      if (sees_compound()) return true;
      while (is_name_byte(source_.peek())) source_.take();
      if (!is_one_of(source_.peek(), " \t(")) source_.rewind(start);
    }
    if (source_.position() != start && sees_compound()) return true;
    source_.rewind(start);
    return false;
  }

  bool sees_compound() {
    source_.skip_blanks();
    const size_t start = source_.position();
    const auto accepts = [this](std::string_view keyword) { return reader_.accept_keyword(keyword); };
    const bool found = source_.peek() == '(' || std::ranges::any_of(kCompounds, accepts, &Compound::opener) ||
                       accepts("[[") || accepts("!") || accepts("function") || accepts("time") || accepts("coproc");
    source_.rewind(start);
    return found;
  }

  bool accept_empty_parentheses() {
    ShellSource ahead = source_;
    ahead.skip_blanks();
    if (!ahead.accept("(")) return false;
    ahead.skip_blanks();
    if (!ahead.accept(")")) return false;
    source_ = ahead;
    return true;
  }

  void scan_command() {
    check_command_may_start();
    start_piece();
    reader_.read_simple_command();
    const Piece& piece = script_.pieces.back();
    if (piece.words.size() == 1 && piece.words.front().is_plain() && piece.assignments.empty() &&
        piece.redirects.empty() && accept_empty_parentheses()) {
      script_.pieces.pop_back();
      emit("f ( )");
    } else if (script_.outline.ends_with("c | c | ")) {
      // The grammar takes quadratic time on a pipeline, so a long one shares a placeholder.
      script_.outline.resize(script_.outline.size() - 2);
      after_command_ = true;
    } else {
      add_placeholder();
    }
  }

  void open(const Compound& compound) {
    open_.push_back({compound.closer, script_.pieces.size() - 1, script_.outline.ends_with("f ( ) ")});
    inquiry_.check_nesting(open_.size());
    if (open_.back().is_function_body) emit("{");
    emit(compound.outline);
    add_placeholder();
    if (compound.opener == "case") {
      reader_.read_data();
      reader_.skip_lines();
      if (!reader_.accept_keyword("in")) reject();
      emit("in");
      return scan_case_item();
    }
    if (compound.opener == "for" || compound.opener == "select") reader_.read_loop_header();
    emit(";");
  }

  void scan_case_item() {
    if (open_.empty() || open_.back().closer != "esac") return reject();
    reader_.skip_lines();
    if (reader_.accept_keyword("esac")) return close("esac");
    start_piece();
    reader_.read_patterns();
    add_placeholder();
    emit(")");
  }

  void close(std::string_view closer) {
    if (open_.empty() || open_.back().closer != closer) return reject();
    end_command();
    emit(closer, true);
    if (open_.back().is_function_body) emit("; }", true);
    read_redirects(open_.back().piece);
    open_.pop_back();
  }

  void read_redirects(size_t piece) {
    reader_.skip_space();
    while (reader_.read_redirect(piece)) reader_.skip_space();
  }

  ShellSource& source_;
  Inquiry& inquiry_;
  bool in_substitution_;
  Script script_;
  PieceReader reader_;
  std::vector<OpenCompound> open_;
  bool after_command_ = false;
};

}  // namespace

Script scan_script(std::string_view text, Inquiry& inquiry) {
  inquiry.spend(text.size());
  ShellSource source(text);
  return Scanner(source, inquiry, false).scan();
}

Script scan_substitution(ShellSource& source, Inquiry& inquiry) { return Scanner(source, inquiry, true).scan(); }

}  // namespace policyc
