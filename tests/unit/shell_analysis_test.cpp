#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/document.h"
#include "hooks/shell/analysis.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

using ShellCases = std::initializer_list<std::pair<std::string, std::string>>;

std::string shown_command(const FoundCommand& found) {
  std::vector<std::string> texts;
  for (const Word& word : found.command.words) texts.push_back(word.text);
  return join(texts, ",");
}

ShellAnalysis clear_analysis(const std::string& script) {
  ShellAnalysis analysis = analyse_shell(script);
  INFO(script.substr(0, 200));
  CHECK(analysis.opaque.value_or("") == "");
  return analysis;
}

/// Each script's last command, with commas between its words.
void check_last_commands(ShellCases cases) {
  for (const auto& [script, expected] : cases) {
    INFO(script);
    const ShellAnalysis analysis = clear_analysis(script);
    REQUIRE_FALSE(analysis.commands.empty());
    CHECK(shown_command(analysis.commands.back()) == expected);
  }
}

std::optional<FoundCommand> found_mark(const ShellAnalysis& analysis) {
  for (const FoundCommand& found : analysis.commands) {
    if (found.command.words.front().text == "mark") return found;
  }
  return std::nullopt;
}

std::string repeated_text(std::string_view text, size_t times) {
  std::string result;
  for (size_t i = 0; i < times; ++i) result += text;
  return result;
}

TEST_CASE("shell analysis agrees with every recorded run of bash") {
  const Result<std::string> rows = read_file(source_path("tests/data/shell.jsonl"), kMaxScriptBytes);
  REQUIRE(rows);
  REQUIRE(split(*rows, '\n').size() >= 34);
  for (const std::string_view row : split(*rows, '\n')) {
    INFO(row);
    const Node fields = parse_json(row, "shell.jsonl");
    const ShellAnalysis analysis = analyse_shell(std::ranges::find(fields.children, "command", &Node::key)->text);
    CHECK((analysis.opaque || found_mark(analysis)) == row.ends_with("true}"));
  }
}

TEST_CASE("shell analysis removes quotes and expands braces") {
  check_last_commands({
      {R"(a 'b c' "d\"\e" \f '' g\\)", R"(a,b c,d"\e,f,,g\)"},
      {R"($'\x61\142\u00e9\t\0z'b)", "ab\xc3\xa9\tb"},
      {"a\\\nb 'c\\\nd'", "ab,c\\\nd"},
      {"a {b,c{d,e}}f '{g,h}' {i} {,} {'',j}", "a,bf,cdf,cef,{g,h},{i},,j"},
      {"a {08..10} {c..a..2}", "a,08,09,10,c,a"},
      {"A=1 git >/dev/null push 2>&1 # x", "git,push"},
  });
}

TEST_CASE("shell analysis tells how much of a word is known") {
  const std::vector<Word> words =
      clear_analysis(R"(a '*' src/*.c ~/x "b$c" d$e "$@" f{1..999})").commands.at(0).command.words;
  std::vector<std::string> shown;
  for (const Word& word : words)
    shown.push_back(cat("LPU"[static_cast<int>(word.kind)], word.known_bytes, word.may_split ? "+" : ""));
  CHECK(join(shown, " ") == "L0 L0 P4+ P0 U1 U1+ U0+ U1+");
}

TEST_CASE("shell analysis looks through wrappers and global flags") {
  check_last_commands({
      {"sudo -Eu root A=1 env -i --unset B timeout -k 1 5 nice -n3 rm x", "rm,x"},
      {"/usr/bin/env -S 'A=1 rm \"x y\"' z", "rm,x y,z"},
      {"find . | xargs -n 1 rm", "rm,..."},
      {"xargs -I% mv % b", "mv,%,b"},
      {"find . -exec ls {} + -execdir rm {} ';' -print", "rm,{}"},
      {"bash -euo pipefail -c 'a; rm x' name", "rm,x"},
      {"watch -n 1 'a |' rm x", "rm,x"},
      {"flock -w 1 file -c 'rm x'", "rm,x"},
      {"su root -c 'rm x'", "rm,x"},
      {"trap 'rm x' EXIT", "rm,x"},
      {"alias a='rm x'", "rm,x,$@"},
      {"bash <<<'rm\\'", "rm"},
      {"coproc rm x", "rm,x"},
      {"uv run --with a rm x", "rm,x"},
      {"git -C dir -c a=b --no-pager push -f", "git,push,-f"},
      {"cargo +nightly publish", "cargo,publish"},
      {"command -v rm", "command,-v,rm"},
  });
}

TEST_CASE("shell analysis lets a command stand only for a harmless wrapper") {
  for (const char* script : {"timeout 5 mark", "nohup mark", "time mark", "xargs mark"}) {
    CHECK(found_mark(clear_analysis(script)).value().stands_for_outer);
  }
  for (const char* script : {"sudo mark", "env mark", "./timeout 5 mark", "time -o f mark", "bash -c mark"}) {
    const FoundCommand found = found_mark(clear_analysis(script)).value();
    CHECK(found.found_in == size_t{0});
    CHECK_FALSE(found.stands_for_outer);
  }
}

TEST_CASE("shell analysis reports assignments") {
  const ShellAnalysis analysis = clear_analysis("PATH=.; A=1 env B=2 mark");
  CHECK(analysis.assigned == std::vector<std::string>{"PATH"});
  CHECK(found_mark(analysis).value().command.variables == std::vector<std::string>{"A", "B"});
}

TEST_CASE("shell analysis reports redirections as reads and writes") {
  std::vector<std::string> shown;
  for (const Redirection& found :
       clear_analysis("a <b >>c 2>&1 <>d >&e <<<f > >(g); { cd h; i &>j; } >k").redirections) {
    shown.push_back(cat(found.folder.value_or("?"), found.writes ? ">" : "<", found.path.text));
  }
  CHECK(join(shown, " ") == "<b >c <d >d >e >k h>j");
}

TEST_CASE("shell analysis follows cd") {
  for (const auto& [script, folder] : ShellCases{
           {"cd a && cd ../b && mark", "a/../b"},
           {"cd a; cd /b; mark", "/b"},
           {"cd; cd a; mark", "~/a"},
           {"cd '~'; mark", "./~"},
           {"cd a || exit; mark", "a"},
           {"cd a && b | c | d; mark", "a"},
           {"cd a && b | mark", "a"},
           {"cd a && b | c && mark", "a"},
           {"b | c && cd a && mark", "a"},
           {"eval 'cd a'; command cd b; mark", "a/b"},
           {"env -C a mark", "a"},
           {"(cd a); b $(cd a); cd a | b | cd a | b; cd a & bash -c 'cd a'; mark", ""},
           {"cd $a; mark", "?"},
           {"cd a; cd -; mark", "?"},
           {"cd a || mark", "?"},
           {"b && cd a; mark", "?"},
           {"if b; then cd a; else mark; fi", "?"},
           {"for b in c d; do mark; cd a; done", "?"},
           {"f() { cd a; }; cd /b; f; mark", "?"},
       }) {
    INFO(script);
    CHECK(found_mark(clear_analysis(script)).value().folder.value_or("?") == folder);
  }
}

TEST_CASE("shell analysis calls opaque what it cannot see") {
  for (const char* script : {"$CMD x",
                             "eval \"$x\"",
                             "a | sh",
                             "a | sudo -s",
                             "bash <(a)",
                             "bash < <(a)",
                             ". /dev/stdin",
                             "sh -c \"a $b\"",
                             "m*k",
                             "xargs sh -c",
                             "find . -exec {} ';'",
                             "env $a b",
                             "env -S 'a\\_b'",
                             "sh <<E\n$a\nE",
                             "git -c alias.p=push p",
                             "hash -p /bin/rm ls",
                             "alias a=sudo",
                             "a='b[$(c)]'; ((a))",
                             "PS4='$(a)'; set -x",
                             "a ${ b; }",
                             "a 'b",
                             "a $(b",
                             "if a; then b",
                             "a &&",
                             "a ) b",
                             "a ;; b",
                             "a; then b",
                             "test -v 'a[${b#<(c)}]'",
                             "time a[1 2]=b c",
                             "bash <<<'exec <<<a'",
                             "{ a; } b",
                             "sh -c 'a &>f b'"}) {
    INFO(script);
    CHECK(analyse_shell(script).opaque);
  }
}

TEST_CASE("shell analysis still finds the commands that opaque text shows") {
  for (const char* script :
       {"A=mark; $A", "A='sudo mark'; ${A} x", "a='mark x'; eval \"$a\"", "bash -c \"mark $a\"", "fi; mark"}) {
    INFO(script);
    const ShellAnalysis analysis = analyse_shell(script);
    CHECK(analysis.opaque);
    CHECK(found_mark(analysis));
  }
}

TEST_CASE("shell analysis has no doubt about everyday commands") {
  for (const char* script : {"",
                             "# a",
                             "bash x.sh",
                             "bash \"$dir/x.sh\" a",
                             "sh < x.sh",
                             "python -c 'a(\"$(b)\")'",
                             "source .venv/bin/activate",
                             "~/bin/a",
                             "./script",
                             "[ -f a ] && b",
                             "i=$((i + 1))",
                             "git -C $a status",
                             "a &",
                             "a & b & wait",
                             "(a &)",
                             "git commit -m \"$(cat <<'EOF'\nFix `a` (it's $(b))\nEOF\n)\"",
                             "case $a in esac",
                             "case $a in b) ;; *) c & ;; esac",
                             "f() {\n  local a=$1\n}\n",
                             "f()\n{ a; }",
                             "f() for a in b; do c; done",
                             "while a; do b & done; wait",
                             "for ((i = 0; i < 3; i++)) do a; done",
                             "a |\n  b",
                             "ls !(a|b)",
                             "echo \"${a[@]}\" ${#b} ${c//d/e}"}) {
    clear_analysis(script);
  }
}

TEST_CASE("shell analysis takes long flat scripts") {
  for (const char* unit : {"a;", "a|", "a&&", "a|b&&", "(a)|", "a <<E\nb\nE\n", "if a; then b; fi\n"}) {
    INFO(unit);
    CHECK(found_mark(clear_analysis(repeated_text(unit, 10000) + "mark")));
  }
  CHECK(found_mark(clear_analysis(cat("mark <<E\n", repeated_text("a b\n", kMaxScriptBytes / 4 - 4), "E"))));
}

TEST_CASE("shell analysis refuses what is past its limits") {
  CHECK_THROWS_WITH(analyse_shell(std::string(kMaxScriptBytes + 1, 'a')), has("longer than"));
  CHECK_THROWS_WITH(analyse_shell(std::string("a\0b", 3)), has("zero byte"));
  for (const char* unit : {"$(", "( ", "{ ", "\"${a:-", "$((", "<(", "if ", "eval ", "env ", "a <<E\n$("}) {
    INFO(unit);
    CHECK_THROWS_AS(analyse_shell(repeated_text(unit, 20000)), Error);
  }
  CHECK_THROWS_WITH(analyse_shell(cat(repeated_text("$((a ", 25), repeated_text(") )", 25))), has("too complex"));
}

}  // namespace
}  // namespace policyc::test
