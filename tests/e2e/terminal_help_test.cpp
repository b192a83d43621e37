// What a person at a terminal sees: colour, help and the man page.
#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::vector<std::string> listed_subcommands(const World& world) {
  const std::string names = world.outside(R"(policyc --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')").out;
  const std::vector<std::string_view> lines = split(names, '\n');
  REQUIRE(lines.size() > 15);
  return {lines.begin(), lines.end()};
}

}  // namespace

TEST_CASE("colour appears only on a terminal that wants it", "[once]") {
  World world;
  world.environment["TERM"] = "xterm";
  const auto on_terminal = [&](const std::string& script) {
    return Process(world.launch({"script", "-qec", script, "/dev/null"})).finish().out;
  };
  CHECK_THAT(on_terminal("policyc explain host a.test"), has("\033[31mdeny\033[0m: host"));
  CHECK_THAT(on_terminal("NO_COLOR= policyc explain write a"), has("\033[32mallow\033[0m"));
  CHECK_THAT(on_terminal("policyc --help"), has("\033[1mrun\033[0m"));
  CHECK_THAT(on_terminal("policyc doctor"), has("\033[32mholds"));
  for (const char* script : {"NO_COLOR=1 policyc explain host a.test", "TERM=dumb policyc explain host a.test",
                             "policyc explain host a.test | cat", "policyc explain --json host a.test"}) {
    INFO(script);
    CHECK_THAT(on_terminal(script), has("deny") && !has("\033"));
  }
}

TEST_CASE("a person who starts in the home folder is told that it is writable", "[once]") {
  const World world;
  const auto warns = [&](const std::string& script) {
    return Process(world.launch({"script", "-qec", script, "/dev/null"}))
               .finish()
               .out.find("all of your home folder") != std::string::npos;
  };
  CHECK(warns("cd; policyc run -- true"));
  CHECK(!warns("policyc run -- true"));
  CHECK(!warns("policyc run --workspace ~ -- true"));
  CHECK(world.outside("cd; policyc run -- true").err.empty());
}

TEST_CASE("policyc's own files are refused inside a sandbox with a reason", "[once]") {
  const World world;
  world.write("ws/policyc.toml", "");
  world.prepare("policyc trust");
  CHECK_THAT(world.inside("policyc trust").err, has("try a terminal of your own"));
  CHECK_THAT(world.inside("policyc clean").err, has("a person must run this"));
}

TEST_CASE("every subcommand has examples, and the man page has all of its flags", "[once]") {
  const World world;
  const std::string page = world.outside(R"(policyc manual | sed 's/\\-/-/g')").out;
  for (const std::string& name : listed_subcommands(world)) {
    INFO(name);
    const std::string help = world.policyc({name, "--help"}).out;
    CHECK_THAT(help, !has(" :{"));
    CHECK_THAT(help.substr(help.find("Examples:\n")), has("policyc " + name));
    const size_t start = page.find(cat(".SS ", name, '\n'));
    REQUIRE(start != std::string::npos);
    const std::string section = page.substr(start, page.find("\n.RE", start) - start);
    for (const std::string_view line : split(help, '\n')) {
      if (!line.starts_with("  --")) continue;
      CHECK_THAT(section, has(cat("\\fB", split(line, ' ')[0], "\\fR")));
    }
  }
}

TEST_CASE("the man page passes mandoc's lint and renders", "[once]") {
  SKIP_UNLESS(have_program("mandoc"), "mandoc is not installed");
  const World world;
  const Outcome lint = world.outside("policyc manual | mandoc -Tlint -Wwarning");
  CHECK(lint.out + lint.err == "");
  CHECK(lint.status == 0);
  CHECK_THAT(world.outside("policyc manual | mandoc -Tascii | sed 's/.\x08//g'").out,
             has("policyc run [OPTIONS] (-- COMMAND... | -c SCRIPT)") && has("policyc run -- make test"));
}

TEST_CASE("a tab completes commands, flags, values, files and the wrapped command in each shell", "[once]") {
  const auto [shell, setup] = GENERATE(table<std::string, std::string>({
      {"bash", "source <(policyc completion bash)"},
      {"bash", "source /usr/share/bash-completion/bash_completion; source <(policyc completion bash)"},
      {"zsh", "policyc completion zsh >~/_policyc; fpath=(~ $fpath); autoload compinit; compinit -u"},
      {"fish", "policyc completion fish | source"},
  }));
  SKIP_UNLESS(have_program(shell) && read_file("/usr/share/bash-completion/bash_completion", 1 << 20),
              shell + " or bash-completion is not installed");
  const World world;
  world.write("ws/team.toml", "");
  world.write("ws/two words.toml", "");
  world.write("ws/subfolder/a", "");
  world.write("ws/subfile", "");
  world.write("bin/wrapped-program", "");
  world.prepare("chmod +x ../bin/wrapped-program");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"policyc expl", "ain"},
      {"policyc --vers", "ion"},
      {"policyc help doc", "tor"},
      {"policyc run --eng", shell == "zsh" ? "ine=" : "ine"},
      {"policyc run --engine super", "visor"},
      {"policyc doctor --engine=names", "paces"},
      {"policyc compile --target landl", "ock"},
      {"policyc compile --arch ar", "m64"},
      {"policyc install --dry-run cla", "ude"},
      {"policyc check --format js", "on"},
      {"policyc check team.toml two", "\\ words.toml"},
      {"policyc explain --allow-host a.test:443 wr", "ite"},
      {"policyc explain write tea", "m.toml"},
      {"policyc run --policy team.toml --policy tea", "m.toml"},
      {"policyc run --workspace sub", "folder/"},
      {"policyc run --trace -- wrapped-pro", "gram"},
      {"policyc run -- wrapped-program tea", "m.toml"},
      {"policyc run -- wrapped-program --eng", ""},
  };
  std::vector<std::string> argv{"python3", "-c", *read_file(source_path("tests/support/type_tab.py"), 1 << 20), shell,
                                setup};
  std::string expected;
  for (const auto& [typed, added] : cases) {
    argv.push_back(typed);
    expected += cat(typed, added, '\n');
  }
  const Outcome outcome = Process(world.launch(argv)).finish();
  INFO(setup << '\n' << outcome.err);
  CHECK(outcome.out == expected);
}
