#include "hooks/shell/wrappers.h"

#include <algorithm>

#include "base/text.h"
#include "hooks/shell/source.h"
#include "hooks/shell/wrapper_options.h"

namespace policyc {
namespace {

using WordSpan = std::span<const Word>;

/// The arguments that a program adds while it runs.
Word added_arguments() { return {"...", Word::Kind::kUnknown, 0, true}; }

void fill_placeholder(std::vector<Word>& words, std::string_view placeholder, Inquiry& inquiry) {
  for (Word& word : words) {
    inquiry.spend(word.text.size() * (1 + placeholder.size() / 16));
    const size_t start = word.text.find(placeholder);
    if (start == std::string::npos) continue;
    word.known_bytes = std::min(start, certain_text(word).size());
    word.kind = Word::Kind::kUnknown;
  }
}

Word join_words(WordSpan words) {
  Word joined;
  for (const Word& word : words) {
    if (&word != words.data()) joined.text += ' ';
    joined.text += word.text;
    if (word.kind == Word::Kind::kUnknown || word.may_split) joined.kind = Word::Kind::kUnknown;
  }
  return joined;
}

/// Splits the value of `env -S`. Nothing if it uses that option's own escapes, variables or comments.
std::optional<std::vector<Word>> split_env_string(const Word& value) {
  if (value.kind != Word::Kind::kLiteral || value.text.find_first_of("\\$#") != std::string::npos) return std::nullopt;
  std::vector<Word> words;
  bool in_word = false;
  char quote = '\0';
  for (const char byte : value.text) {
    if (quote == '\0' && is_one_of(byte, " \t\n\v\f\r")) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (quote == '\0' && is_one_of(byte, "'\"")) {
      quote = byte;
    } else if (byte == quote) {
      quote = '\0';
    } else {
      words.back().text += byte;
    }
  }
  return words;
}

class Unwrapper {
 public:
  Unwrapper(const Wrapper& row, const Word& program, Inquiry& inquiry)
      : row_(row), program_(program), inquiry_(inquiry) {
    base_.shell = row.same_shell ? Wrapped::Shell::kSame
                  : row.plain_sh ? Wrapped::Shell::kPlainChild
                                 : Wrapped::Shell::kChild;
  }

  std::vector<Wrapped> unwrap(WordSpan words) && {
    if (row_.rest == Wrapper::Rest::kFindExpression) {
      read_find(words);
    } else if (row_.rest == Wrapper::Rest::kShellArguments) {
      read_shell(words);
    } else if (const WrapperArguments arguments = read_wrapper_arguments(row_, words); !arguments.has(row_.inert)) {
      if (read_options(arguments)) read_rest(arguments);
    }
    return std::move(found_);
  }

 private:
  void doubt() {
    inquiry_.doubt(cat("what ", in_quotes(program_.text.substr(0, 60)), " runs is not known until it runs"));
  }

  Wrapped& add(Wrapped::Kind kind, std::vector<Word> words = {}) {
    inquiry_.spend(base_.moves.size());
    Wrapped& wrapped = found_.emplace_back(base_);
    wrapped.kind = kind;
    wrapped.command.words = std::move(words);
    return wrapped;
  }

  Wrapped& add_script(const Word& text) { return add(Wrapped::Kind::kScript, {text}); }

  /// False if the options say all that runs.
  bool read_options(const WrapperArguments& arguments) {
    const bool runs_rest = row_.rest != Wrapper::Rest::kSubcommand && row_.rest != Wrapper::Rest::kData;
    if (arguments.has(row_.obscure) || (arguments.uncertain && (runs_rest || row_.permutes))) doubt();
    for (const auto& [name, value] : arguments.options) {
      if (!value) continue;
      if (!row_.obscure.empty() && ascii_lower(value->text).starts_with(row_.obscure)) doubt();
      if (list_has(row_.folder, name)) base_.moves.push_back(*value);
      if (list_has(row_.script, name)) add_script(*value);
      if (!list_has(row_.split, name)) continue;
      if (std::optional<std::vector<Word>> words = split_env_string(*value)) {
        words->insert(words->begin(), program_);
        words->insert(words->end(), arguments.rest.begin(), arguments.rest.end());
        add(Wrapped::Kind::kCommand, std::move(*words));
      } else {
        doubt();
      }
      return false;
    }
    base_.command.variables = arguments.variables;
    // A program of the same name in another folder could do anything.
    base_.stands_for_outer = program_.text.find('/') == std::string::npos &&
                             (row_.transparent == Wrapper::Transparent::kAlways ||
                              (row_.transparent == Wrapper::Transparent::kWithoutOptions && arguments.options.empty()));
    return found_.empty();
  }

  void read_rest(const WrapperArguments& arguments) {
    using enum Wrapper::Rest;
    std::vector<Word> rest = arguments.rest;
    const Wrapper::Rest kind = arguments.has(row_.direct) ? kCommand : row_.rest;
    if ((rest.empty() && (kind == kCommandOrShell || arguments.has(row_.shell))) || (kind == kData && row_.permutes)) {
      const bool is_local = is_one_of('/', program_.text) && !program_.text.starts_with('/');  // Such as `./script`.
      if (!is_local && !arguments.has("--help --version"))
        add(Wrapped::Kind::kInput).shell = Wrapped::Shell::kPlainChild;
    } else if (rest.empty()) {
      return;
    } else if (kind == kCommand || kind == kCommandOrShell) {
      add(Wrapped::Kind::kCommand, std::move(rest));
    } else if (kind == kSubcommand && !arguments.options.empty()) {
      rest.insert(rest.begin(), program_);
      add(Wrapped::Kind::kCommand, std::move(rest));
    } else if (kind == kJoinedScript) {
      add_script(join_words(rest));
    } else if (kind == kSourcedFile) {
      read_script_file(rest.front());
    } else if (kind == kTrap && (rest.size() > 1 || rest.front().may_split) && rest.front().text != "-") {
      add_script(rest.front()).shell = Wrapped::Shell::kLater;
    } else if (kind == kAliases) {
      read_aliases(rest);
    } else if (kind == kXargsCommand) {
      read_xargs(arguments, std::move(rest));
    }
  }

  void read_aliases(WordSpan words) {
    for (const Word& word : words) {
      const size_t equals = certain_text(word).find('=');
      if (equals == std::string_view::npos) {
        if (word.kind != Word::Kind::kLiteral) doubt();
        continue;
      }
      Word text = word_after(word, equals + 1);
      if (text.text.find_first_of("#\\") != std::string::npos || text.text.find("<<") != std::string::npos) doubt();
      text.text += " \"$@\"";  // Whatever follows the alias where it is used.
      add_script(text).shell = Wrapped::Shell::kLater;
    }
  }

  void read_xargs(const WrapperArguments& arguments, std::vector<Word> words) {
    bool appends = true;
    for (const auto& [name, value] : arguments.options) {
      if (list_has("-L -l -n --max-lines --max-args", name)) appends = true;
      if (!list_has("-I -i --replace", name)) continue;
      if (value && value->kind != Word::Kind::kLiteral) doubt();
      fill_placeholder(words, value ? value->text : "{}", inquiry_);
      appends = false;
    }
    if (appends) words.push_back(added_arguments());
    add(Wrapped::Kind::kCommand, std::move(words));
  }

  /// Any `-exec` counts, even one that is the value of another test or lies inside another `-exec`.
  void read_find(WordSpan words) {
    for (size_t start = 0; start < words.size(); ++start) {
      if (!list_has("-exec -execdir -ok -okdir", words[start].text)) continue;
      std::vector<Word> command;
      bool batches = false;
      for (const Word& word : words.subspan(start + 1)) {
        batches = word.text == "+" && !command.empty() && command.back().text == "{}";
        if (batches || word.text == ";") break;
        inquiry_.spend(word.text.size() + 16);
        command.push_back(word);
      }
      if (command.empty()) continue;
      fill_placeholder(command, "{}", inquiry_);
      if (batches) command.back().may_split = true;
      Wrapped& wrapped = add(Wrapped::Kind::kCommand, std::move(command));
      if (words[start].text.ends_with("dir")) wrapped.moves.push_back(added_arguments());
    }
  }

  /// Shells do not use getopt: `+` also starts options, and values come from later words, as in `-oc pipefail text`.
  void read_shell(WordSpan words) {
    std::string letters;
    size_t next = 0;
    for (size_t values = 0; next < words.size(); ++next) {
      const std::string& text = words[next].text;
      if (values == 0 && !text.starts_with('-') && !text.starts_with('+')) break;
      if (words[next].kind != Word::Kind::kLiteral) doubt();
      if (values > 0) {
        --values;
      } else if (text == "--" || text == "-") {
        ++next;
        break;
      } else if (text == "--version" || text == "--help") {
        return;
      } else if (list_has("--rcfile --init-file -rcfile -init-file", text)) {
        values = 1;
      } else if (!text.starts_with("--") &&
                 !list_has("-norc -noprofile -login -posix -restricted -verbose -noediting", text)) {
        letters += text;
        values = static_cast<size_t>(std::ranges::count(text, 'o') + std::ranges::count(text, 'O'));
      }
    }
    const WordSpan rest = words.subspan(next);
    if (is_one_of('c', letters)) {
      if (!rest.empty()) add_script(rest.front());
    } else if (rest.empty() || is_one_of('s', letters)) {
      add(Wrapped::Kind::kInput);
    } else {
      const Word& file = rest.front();
      const bool may_be_option = file.kind == Word::Kind::kUnknown && file.known_bytes == 0;
      if (may_be_option && (file.may_split || (rest.size() > 1 && !is_one_of('/', file.text)))) doubt();
      read_script_file(file);
    }
  }

  void read_script_file(const Word& file) {
    if (list_has("/dev/stdin /dev/fd/0 /proc/self/fd/0", file.text)) {
      add(Wrapped::Kind::kInput);
    } else if (names_stream(file)) {
      doubt();
    }
  }

  const Wrapper& row_;
  const Word& program_;
  Inquiry& inquiry_;
  Wrapped base_;
  std::vector<Wrapped> found_;
};

}  // namespace

std::vector<Wrapped> unwrap(std::span<const Word> words, Inquiry& inquiry) {
  const std::string_view path = words.front().text;
  const Wrapper* row = find_wrapper(path.substr(path.rfind('/') + 1), words.size() > 1 ? words[1].text : "");
  if (row == nullptr) return {};
  return Unwrapper(*row, words.front(), inquiry).unwrap(words.subspan(row->subcommand.empty() ? 1 : 2));
}

bool names_stream(const Word& path) {
  if (path.kind == Word::Kind::kUnknown && path.text.find("<(") != std::string::npos) return true;
  const std::vector<std::string_view> names = split(path.text, '/');
  if (names.empty()) return false;
  const bool in_devices = std::ranges::any_of(names, [](std::string_view name) { return list_has("dev proc", name); });
  return list_has("stdin stdout stderr", names.back()) ||
         (in_devices && (path.may_split || std::ranges::any_of(names, [](std::string_view name) {
                           return list_has("fd tcp udp", name);
                         })));
}

}  // namespace policyc
