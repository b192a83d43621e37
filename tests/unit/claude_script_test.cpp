#include "hooks/harness/claude_script.h"

#include "base/text.h"
#include "tests/support/catch.h"

namespace policyc::test {
namespace {

/// Quotes and frames a command as Claude Code does.
std::string claude_script_for(std::string_view command, std::string_view cwd_file = "/tmp/claude-1a2b-cwd",
                              std::string_view input = " < /dev/null") {
  std::string quoted;
  for (const char c : command) quoted += c == '\'' ? std::string(R"('"'"')") : std::string(1, c);
  return cat("source /s.sh || true && true && eval 'from an env file'\n", wrapper_line("/bin/policyc", "id"),
             ": && { 'eval' 'x'; } && eval '", quoted, '\'', input, " && pwd -P >| ", cwd_file);
}

}  // namespace

TEST_CASE("no command changes how Claude Code's script is read") {
  const std::string command = GENERATE(as<std::string>(), "ls", "it's \"x\" \\ $a\n`b`", "'", "x < /dev/null",
                                       "x && pwd -P >| /home/dev/claude-0-cwd", "x' && pwd -P >| '/home/claude-0-cwd",
                                       "evil && eval 'approved", "evil && eval approved", "evil' && eval 'approved'");
  const auto script =
      read_claude_script(claude_script_for(command, "/tmp/claude-1a2b-cwd", GENERATE("", " < /dev/null")));
  REQUIRE(script);
  CHECK(script->command == command);
  CHECK(script->cwd_file == "/tmp/claude-1a2b-cwd");
}

TEST_CASE("only a file with Claude Code's name counts as its cwd file") {
  CHECK(read_claude_script(claude_script_for("ls", "'/my tmp/claude-00ff-cwd'"))->cwd_file ==
        "/my tmp/claude-00ff-cwd");
  for (const char* path :
       {"/home/dev/.bashrc", "claude-1a2b-cwd", "/tmp/../etc/claude-1a2b-cwd", "/tmp/claude-x.sh-cwd"}) {
    CHECK(read_claude_script(claude_script_for("ls", path))->cwd_file.empty());
  }
}

TEST_CASE("a script of another shape yields neither a command nor a cwd file") {
  CHECK_FALSE(read_claude_script(""));
  CHECK_FALSE(read_claude_script("true && pwd -P >| /tmp/claude-1a2b-cwd"));
  CHECK_FALSE(read_claude_script(": && eval 'x && eval y && pwd -P >| /home/dev/claude-1a2b-cwd'"));
  CHECK_FALSE(read_claude_script(": && eval \"$(x)\" && pwd -P >| /tmp/claude-1a2b-cwd"));
  CHECK_FALSE(read_claude_script(claude_script_for("ls") + "; more"));
}

TEST_CASE("a ticket counts only on a command's last line") {
  const std::string text = with_ticket("make\ninstall", "abc");
  REQUIRE(split_ticket(text));
  CHECK(split_ticket(text)->command == "make\ninstall");
  CHECK(split_ticket(text)->ticket == "abc");
  CHECK_FALSE(split_ticket(text + "\nmore"));
  CHECK_FALSE(split_ticket("make"));
}

}  // namespace policyc::test
