#include "hooks/shell/heredoc.h"

#include "hooks/shell/expansion.h"
#include "hooks/shell/word_reader.h"

namespace policyc {
namespace {

std::string take_heredoc_line(ShellSource& source, bool joins_lines) {
  if (!joins_lines) return std::string(source.take_raw_until('\n'));
  std::string line;
  while (source.peek() != '\n' && source.peek() != '\0') {
    line += source.take_raw();
    if (line.back() != '\\') continue;
    if (const char escaped = source.take_raw()) line += escaped;
  }
  return line;
}

}  // namespace

MarkedWord read_heredoc(const Heredoc& heredoc, ShellSource& source, Inquiry& inquiry, std::vector<Script>& found) {
  const Word delimiter = to_word(heredoc.delimiter);
  if (delimiter.kind == Word::Kind::kUnknown || delimiter.text.find_first_of("$\x01\x7f") != std::string::npos) {
    inquiry.doubt("a heredoc's delimiter looks like an expansion");
  }
  const bool expands = heredoc.delimiter.is_plain();

  std::string body;
  while (ShellSource(source).take_raw() != '\0') {
    const size_t start = source.position();
    std::string line = take_heredoc_line(source, expands);
    const bool joined = line.size() != source.since(start).size();
    if (heredoc.strips_tabs && line != delimiter.text) line.erase(0, line.find_first_not_of('\t'));
    // Inside `$(...)`, bash also ends the body at a line that starts with the delimiter and has a `)` anywhere.
    if (heredoc.in_substitution && line.starts_with(delimiter.text) &&
        line.find(')', delimiter.text.size()) != std::string::npos) {
      if (joined || line[delimiter.text.size()] != ')' || inquiry.may_be_plain_sh()) {
        inquiry.doubt("shells disagree on where a heredoc ends");
      }
      source.rewind(source.position() - (line.size() - delimiter.text.size()));
      inquiry.spend(line.size());
      break;
    }
    source.take_raw();
    if (line == delimiter.text) {
      if (joined) inquiry.doubt("shells disagree on where a heredoc ends");
      break;
    }
    body += line;
    body += '\n';
  }

  inquiry.spend(body.size());
  if (!expands) return {body, std::string(body.size(), MarkedWord::kQuoted)};
  ShellSource text(body);
  return WordReader(text, inquiry, found).read_body();
}

}  // namespace policyc
