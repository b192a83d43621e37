#include "hooks/shell/analysis.h"

#include "base/error.h"
#include "base/text.h"
#include "hooks/shell/expansion.h"
#include "hooks/shell/folders.h"
#include "hooks/shell/scanner.h"
#include "hooks/shell/variables.h"
#include "hooks/shell/wrappers.h"

namespace policyc {
namespace {

/// Where a command was found.
struct Origin {
  std::optional<size_t> outer;
  bool stands_for_outer = false;
  const Redirect* input = nullptr;  ///< What replaces its standard input, if the text says.
};

bool names_descriptor(const Word& word) {
  return word.kind == Word::Kind::kLiteral && word.text.find_first_not_of("0123456789-") == std::string::npos;
}

bool is_process_substitution(const Word& word) {
  return word.kind == Word::Kind::kUnknown && word.known_bytes == 0 && word.text.ends_with(')') &&
         (word.text.starts_with("<(") || word.text.starts_with(">("));
}

/// A leading `~` leaves the name certain, unless it is the whole word.
bool is_certain_text(const Word& word) {
  return word.kind == Word::Kind::kLiteral ||
         (word.kind == Word::Kind::kPattern && !word.may_split && is_one_of('/', word.text));
}

/// After `time`, bash reads `a[1 + 2]=x` as one assignment, where the scanner has split it into arguments.
bool is_known_program(const Word& word) {
  const size_t name = name_length(word.text);
  return is_certain_text(word) && (name == 0 || word.text[name] != '[');
}

/// In a script that comes on standard input, these change which text the shell reads next.
bool disturbs_input(const FoundCommand& found) {
  const std::vector<Word>& words = found.command.words;
  return words.front().text == "read" || (words.front().text == "exec" && words.size() == 1);
}

class Analyser {
 public:
  explicit Analyser(size_t script_bytes) : inquiry_(script_bytes) {}

  ShellAnalysis analyse(std::string_view text) && {
    add_script(scan_script(text, inquiry_), std::nullopt);
    result_.opaque = inquiry_.reason_for_doubt();
    return std::move(result_);
  }

 private:
  struct ScopeStart {
    size_t commands;
    size_t redirections;
  };

  void add_script(const Script& script, std::optional<size_t> outer) {
    const Inquiry::Level level(inquiry_);
    for (const FlowStep& step : flow_.parse(script, inquiry_)) {
      switch (step.kind) {
        case FlowStep::Kind::kPiece:
          open_scope(FlowStep::Kind::kGroup, step.in_subshell);
          add_piece(script.pieces[step.piece], outer);
          close_scope();
          break;
        case FlowStep::Kind::kAnd:
        case FlowStep::Kind::kOr:
        case FlowStep::Kind::kAlternative:
          folders_.branch(step.kind);
          break;
        case FlowStep::Kind::kEnd:
          close_scope();
          break;
        default:
          open_scope(step.kind, step.in_subshell);
      }
    }
  }

  void open_scope(FlowStep::Kind kind, bool in_subshell) {
    folders_.open(kind, in_subshell);
    scopes_.push_back({result_.commands.size(), result_.redirections.size()});
  }

  void close_scope() {
    const ScopeStart start = scopes_.back();
    scopes_.pop_back();
    if (!folders_.close()) return;
    for (FoundCommand& found : std::span(result_.commands).subspan(start.commands)) found.folder.reset();
    for (Redirection& found : std::span(result_.redirections).subspan(start.redirections)) found.folder.reset();
  }

  FolderTracker::Folder copy_folder() {
    if (folders_.current()) inquiry_.spend(folders_.current()->size());
    return folders_.current();
  }

  std::vector<Word> expand(std::span<const MarkedWord> marked) {
    std::vector<Word> words;
    for (const MarkedWord& word : marked) expand_word(word, inquiry_, words);
    return words;
  }

  void add_piece(const Piece& piece, std::optional<size_t> outer) {
    inspect_data(piece, inquiry_);
    for (const Script& substitution : piece.substitutions) {
      open_scope(FlowStep::Kind::kGroup, true);
      add_script(substitution, outer);
      close_scope();
    }
    Origin origin{outer};
    for (const Redirect& redirect : piece.redirects) {
      add_redirect(redirect);
      if (redirect.is_input) origin.input = &redirect;
    }

    Command command{expand(piece.words)};
    for (const MarkedWord& assignment : piece.assignments) {
      command.variables.push_back(assignment.text.substr(0, name_length(assignment.text)));
    }
    if (command.words.empty()) {
      result_.assigned.insert(result_.assigned.end(), command.variables.begin(), command.variables.end());
    } else {
      const size_t index = result_.commands.size();
      add_command(command, origin);
      add_likely_command(piece, command, {index, false, origin.input});
    }
    for (const MarkedWord& assignment : piece.assignments) values_.assign(assignment);
    if (!command.words.empty() && command.words.front().text == "export") {
      for (const MarkedWord& word : piece.words) values_.assign(word);
    }
  }

  /// Adds `rm x` for `A=rm; $A x`, so that a rule can deny what would otherwise only be asked about.
  void add_likely_command(const Piece& piece, const Command& command, const Origin& origin) {
    const Word& program = command.words.front();
    if (is_known_program(program) && !inquiry_.reason_for_doubt() && !program.text.ends_with("find")) return;
    if (const auto words = values_.substitute(piece.words, inquiry_)) {
      const Command likely{expand(*words), command.variables};
      open_scope(FlowStep::Kind::kBranches, false);
      if (!likely.words.empty()) add_command(likely, origin);
      close_scope();
    }
  }

  void add_redirect(const Redirect& redirect) {
    using enum Redirect::Kind;
    if (redirect.kind == kText || redirect.kind == kCopyInput) return;
    for (const Word& path : expand({&redirect.target, 1})) {
      if (is_process_substitution(path) || (redirect.kind == kCopyOutput && names_descriptor(path))) continue;
      if (redirect.kind == kRead || redirect.kind == kReadWrite)
        result_.redirections.push_back({path, false, copy_folder()});
      if (redirect.kind != kRead) result_.redirections.push_back({path, true, copy_folder()});
    }
  }

  void add_command(const Command& command, const Origin& origin) {
    const Inquiry::Level level(inquiry_);
    for (const Word& word : command.words) inquiry_.spend(word.text.size() + sizeof word);
    for (const std::string& name : command.variables) inquiry_.spend(name.size() + 16);
    const size_t index = result_.commands.size();
    result_.commands.push_back({command, origin.outer, origin.stands_for_outer, copy_folder()});

    const Word& program = command.words.front();
    if (!is_known_program(program)) {
      inquiry_.doubt(cat("the program ", in_quotes(program.text.substr(0, 60)), " is not known until it runs"));
    }
    inspect_builtin(command.words, inquiry_);
    folders_.run(command.words);
    for (Wrapped& wrapped : unwrap(command.words, inquiry_)) {
      std::vector<std::string>& variables = wrapped.command.variables;
      variables.insert(variables.begin(), command.variables.begin(), command.variables.end());
      inquiry_.spend(16 * variables.size());
      add_wrapped(wrapped, {index, wrapped.stands_for_outer, origin.input});
    }
  }

  void add_wrapped(const Wrapped& wrapped, const Origin& origin) {
    using enum Wrapped::Shell;
    const bool in_child = wrapped.shell == kChild || wrapped.shell == kPlainChild;
    const bool was_plain = inquiry_.may_be_plain_sh();
    if (in_child) inquiry_.set_plain_sh(wrapped.shell == kPlainChild);
    open_scope(wrapped.shell == kLater ? FlowStep::Kind::kFunction : FlowStep::Kind::kGroup, in_child);
    for (const Word& folder : wrapped.moves) folders_.move_to(folder);

    if (wrapped.kind == Wrapped::Kind::kCommand) {
      add_command(wrapped.command, origin);
    } else if (wrapped.kind == Wrapped::Kind::kScript) {
      add_text(wrapped.command.words.front(), origin);
    } else if (origin.input != nullptr && origin.input->kind == Redirect::Kind::kText) {
      const size_t first = result_.commands.size();
      add_text(to_word(origin.input->target), origin);
      if (std::ranges::any_of(std::span(result_.commands).subspan(first), disturbs_input)) {
        inquiry_.doubt("a script on a shell's input may read or replace that input");
      }
    } else if (origin.input == nullptr || origin.input->kind != Redirect::Kind::kRead ||
               names_stream(to_word(origin.input->target))) {
      inquiry_.doubt("a shell reads commands from its input");
    }
    close_scope();
    inquiry_.set_plain_sh(was_plain);
  }

  /// Text that is only partly known is read all the same, for the commands that it does show.
  void add_text(const Word& text, const Origin& origin) {
    if (!is_certain_text(text)) inquiry_.doubt("it runs shell text that is not known until it runs");
    add_script(scan_script(text.text, inquiry_), origin.outer);
  }

  Inquiry inquiry_;
  FlowParser flow_;
  FolderTracker folders_;
  LikelyValues values_;
  std::vector<ScopeStart> scopes_;
  ShellAnalysis result_;
};

}  // namespace

ShellAnalysis analyse_shell(std::string_view script) {
  if (script.size() > kMaxScriptBytes) {
    throw Error(cat("the command is longer than ", kMaxScriptBytes, " bytes; put long content in a file"));
  }
  if (is_one_of('\0', script)) throw Error("the command contains a zero byte; remove it");
  return Analyser(script.size()).analyse(script);
}

}  // namespace policyc
