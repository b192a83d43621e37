#include "tests/unit/shell_generator.h"

#include "base/text.h"

namespace policyc::test {
namespace {

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char byte : text) {
    if (special.find(byte) != std::string_view::npos) result += '\\';
    result += byte;
  }
  return result;
}

std::string in_letters(size_t number) {
  std::string text = "Q";
  for (; number > 0; number /= 10) text += static_cast<char>('G' + number % 10);
  return text;
}

}  // namespace

/// In a form, %S is a statement, %Q a quoted one, %B one escaped for backticks, %C a command, %W a word, %X an
/// expansion, %L a new label, and %N a name that is the same throughout the form.
std::string ShellGenerator::fill(std::string_view form, int depth) {
  const std::string name = in_letters(++labels_);
  std::string text;
  for (size_t i = 0; i < form.size(); ++i) {
    switch (form[i] == '%' ? form[++i] : '\0') {
      case 'S':
        text += statement(depth - 1);
        break;
      case 'Q':
        text += quoted(statement(depth - 1));
        break;
      case 'B':
        text += with_backslashes(statement(depth - 1), "\\`$");
        break;
      case 'C':
        text += command(depth - 1);
        break;
      case 'W':
        text += word(depth - 1);
        break;
      case 'X':
        text += expansion(depth - 1);
        break;
      case 'L':
        text += in_letters(++labels_);
        break;
      case 'N':
        text += name;
        break;
      default:
        text += form[i];
    }
  }
  return text;
}

std::string ShellGenerator::quoted(const std::string& text) {
  switch (below(4)) {
    case 0:
      return cat('"', with_backslashes(text, "\\`$\""), '"');
    case 1:
      return cat("$'", with_backslashes(text, "\\'"), '\'');
    default:
      return shell_word(text);
  }
}

std::string ShellGenerator::script() { return statement(1 + static_cast<int>(below(4))); }

std::string ShellGenerator::statement(int depth) {
  if (depth <= 0) return command(0);
  return fill(pick({
                  "%C",
                  "%C %W",
                  "%C %W %W",
                  "echo %W",
                  "echo %W %W; %S",
                  "%S; %S",
                  "%S\n%S",
                  "%S && %S",
                  "! %C || %S",
                  "%S &&\n%S",
                  "%S | %S",
                  "%C |& %C | %C | %S",
                  "%C & %S",
                  "( %S )",
                  "(%S)",
                  "((%C); %S)",
                  "!(%S)",
                  "{ %S; }",
                  "{ %S\n} >%W",
                  "{ (%S) }",
                  "%C # it's %X\n%S",
                  "%C #\\\n%S",
                  "%C a#b; %S",
                  "%C \\\n&& %S",
                  "if %S; then %S; fi",
                  "if ! %C; then :; elif %S\nthen %S; else %S; fi",
                  "for v in %W; do %S; done",
                  "for v in do done\ndo %S\ndone",
                  "for ((i=1; i<2; i++)); do %S; done",
                  "set a; for v do %S; done",
                  "while read v; do %S; done <<<%W",
                  "until %C; do break; done",
                  "select v in %W; do :; done; %S",
                  "case %W in *) %S;; esac",
                  "case a in (b|%W) :;; a) %S;& c) %S\nesac",
                  "case in in\nin) %S;;& (esac) ;; esac",
                  "%N() { %S; }; %N",
                  "function %N { %S; }; %N",
                  "function %N() ( %S )\n%N",
                  "time %S",
                  "time -p { %S; }",
                  "coproc %C",
                  "coproc %N { %S; }",
                  "[[ %W ]]",
                  "[[ a == %W || ( -n %W ) ]]; %S",
                  "[[ a =~ (b|%X) ]]",
                  "[[ a < b ]] && %S",
                  "(( 1 + %X ))",
                  "((1<<2)); %S",
                  "v=%W",
                  "v=%W %C",
                  "v+=%W w=%W",
                  "a[%X]=1",
                  "a=(%W [1]=%W # )\n%W)",
                  "declare v=%W",
                  "export v=%W",
                  "declare -a a=(%W)",
                  ">%W %C",
                  "2>&1 %C",
                  "%C <%W",
                  "%C 3<>f >|g &>>h",
                  "{fd}>f %C",
                  "<&- %C",
                  "cat <<<%W",
                  "{ cat <<%N\n%X\n%N\n}",
                  "cat <<%N; %C\n  '%X' \"%X\"\n%N\n%S",
                  "cat <<'%N' 2>&1 | %C\n%X '\\\n%N\n%S",
                  "cat <<-%N &&\n\t%X\n\t%N\n%S",
                  "cat <<%N <<\\E\n%X\n%N\n\"\nE\n%S",
                  "cat <<%N\na\\\n%N\n'%X'\n%N\n%S",
                  "cat <<\"\"\n'\n\n%S",
                  "cat <<%N \"a\nb\" $(:\n%C)\n%X\n%N\n%S",
                  "bash <<'%N'\n%S\n%N\n:",
                  "sh <<%N\n%B\n%N\n:",
                  "bash -s <<<%Q",
                  "bash -c %Q",
                  "sh -ec %Q",
                  "bash --norc -o pipefail -c -- %Q",
                  "bash -oc pipefail %Q",
                  "eval %Q",
                  "eval -- %Q \\; %Q",
                  "command eval %Q",
                  "builtin eval %Q",
                  "trap %Q EXIT",
                  "trap -- %Q EXIT",
                  "flock -s f -c %Q",
                  "shopt -s expand_aliases; alias %N=%Q\n%N",
                  "(exec %C)",
                  "(exec -a b %C)",
                  "command %C",
                  "v=mark; $v %L",
                  "v=%Q; eval \"$v\"",
                  "echo %Q | sh",
                  "v='a[%X]'; echo $((v))",
                  "read 'a[%X]' <<<b",
                  "test -v 'a[%X]'",
                  "declare 'a[%X]=1'",
                  "let 'a[%X]'",
                  "a=(1); unset 'a[%X]'",
                  "v='a[%X]'; : ${!v}",
                  "v='a[%X]'; : ${v:v}",
                  "declare -i v; v='a[%X]'",
                  "declare -a a='(%X)'",
                  "v='%X'; : ${v@P}",
                  ": >&'%X'",
                  "v='-exec mark %L ;'; find . -prune $v",
              }),
              depth);
}

std::string ShellGenerator::command(int depth) {
  if (depth < 0 || below(3) != 0) {
    return fill(cat(pick({"mark", "mark", "mark", "mark", "\\mark", "'mark'", "m\"ar\"k", "ma\\\nrk", "$'\\x6dark'",
                          "$\"mark\"", "{mark,}", "{,}{,m''ark}", "mar{k..k}", "$'mark\\c@a'", "''mark"}),
                    pick({" ", " ", " ", "\t", " \\\n ", " 2>&1 "}), "%L"),
                depth);
  }
  return fill(pick({
                  "env %C",
                  "env -u v v=%W %C",
                  "env --un v -C . -- %C",
                  "env -S 'v=1 mark \"%L\"'",
                  "env -vS'-u v' %C",
                  "timeout 3 %C",
                  "timeout --foreground -k 1 --sig KILL 3 %C",
                  "nice %C",
                  "nice -n 1 %C",
                  "nice -1 %C",
                  "nohup %C",
                  "stdbuf -oL -e L %C",
                  "flock -s -w 1 f %C",
                  "xargs %C",
                  "xargs -n 1 -P1 -- %C",
                  "xargs -a one -I @ %C @",
                  "xargs -a one -i %C {}",
                  "find . -prune -exec %C {} \\;",
                  "find . -prune -exec %C {} + -exec %C ';'",
                  "bash -c %Q",
                  "sh -c %Q",
              }),
              depth);
}

std::string ShellGenerator::word(int depth) {
  return fill(pick({
                  "a",          "%X",       "%X",         "\"%X\"",   "a%X\"b\"", "\"'%X'\"", "'\"'%X",     "\\\"%X",
                  "\"\\\"%X\"", "\\\\%X",   "\"\\\\%X\"", "$'\\''%X", "$\"%X\"",  "'a\\'%X",  "{a,%X}",     "<(%S)",
                  ">(%S)",      "a<(%S)",   "a#%X",       "a\r#%X",   "$#%X",     "$$%X",     "\"$\"%X",    "\"$'%X'\"",
                  "'a; b'",     "\"a\nb\"", "\\;",        "}",        "]]",       "esac",     "\xc3\xa9%X", "[%X]",
              }),
              depth);
}

std::string ShellGenerator::expansion(int depth) {
  if (depth < 0) return fill(pick({"$(mark %L)", "`mark %L`"}), depth);
  return fill(pick({
                  "$(%S)",
                  "$( %S )",
                  "$(%S\n)",
                  "$(%C # )\n)",
                  "$\\\n( %S)",
                  "`%B`",
                  "` %B `",
                  "$((%C) )",
                  "$((1 + %X))",
                  "$(( (1) + \"%X\" ))",
                  "$[%X]",
                  "${u:-%W}",
                  "${u-%X}",
                  "${u:=%W}",
                  "${u:-'%X'}",
                  "${u:-\"}\"%X}",
                  "${u:-\\}%X}",
                  "${u:-{%X}",
                  "${u:- #%X}",
                  "${PWD:+%W}",
                  "${IFS#%W}",
                  "${IFS%%%W}",
                  "${IFS^^%X}",
                  "${IFS:%X}",
                  "${a[%X]}",
                  "${#a[%X]}",
                  "$(case a in a) %S;; esac)",
                  "$(cat <<%N\n) %X\n%N\n)",
                  "$(cat <<'%N'\n`')\n%N\n%S)",
                  "$(cat <<%N\n%X\n%N)",
              }),
              depth);
}

std::string ShellGenerator::damage(std::string text) {
  constexpr std::string_view kPunctuation = "'\"`\\$(){}[]#;&|<> \n";
  for (size_t edits = 1 + below(3); edits > 0; --edits) {
    const size_t place = text.find_first_of(kPunctuation, below(text.size()));
    if (place != std::string::npos && below(3) == 0) {
      text.erase(place, 1);
    } else {
      text.insert(place == std::string::npos ? text.size() : place + below(2),
                  pick({"'", "\"", "`", "\\", "\\\n", "$",  "(",  ")",  "{", "}", "[", "]", "#",  ";",
                        "&", "|",  "<", ">",  " ",    "\n", "\t", "\r", "!", "=", "-", ",", "''", "<<"}));
    }
  }
  return text;
}

}  // namespace policyc::test
