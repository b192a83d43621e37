#include "compiler/policy/git_filter.h"

#include "tests/support/catch.h"

namespace policyc::test {
namespace {

const std::string kHostGitConfig = "[core]\n\thooksPath = .husky\n\tbare = false\n";

std::string objection_to(const std::string& after) {
  return git_config_objection(kHostGitConfig, after, [](const std::string& tree) { return tree == "../sub"; })
      .value_or("");
}

}  // namespace

TEST_CASE("harmless git keys may change beside others that stay") {
  const std::string added =
      GENERATE("[remote \"o\"]\nurl = git@example.com:a/b.git\n", "[remote \"o\"]\nurl = https://[::1]/a::b\n",
               "[branch \"a.b\"]\nremote = .\n", "[USER]\nName = é\n", "[submodule \"s\"]\nupdate = rebase\n",
               "[core]\nworktree = ../sub\n");
  CHECK(objection_to(kHostGitConfig + added) == "");
}

TEST_CASE("a git key that can run a program is refused by name") {
  const auto [added, key] =
      GENERATE(table<std::string, std::string>({{"[core]\nfsmonitor = x\n", "core.fsmonitor"},
                                                {"[core] hooksPath = x\n", "core.hookspath"},
                                                {"[alias]\nst = !x\n", "alias.st"},
                                                {"[include]\npath = x\n", "include.path"},
                                                {"[remote \"o\"]\nurl = ext::sh -c x\n", "remote.o.url"},
                                                {"[remote \"o\"]\nurl = helper://x\n", "remote.o.url"},
                                                {"[remote.o]\nuploadpack = x\n", "remote.o.uploadpack"},
                                                {"[submodule \"s\"]\nupdate = !x\n", "submodule.s.update"},
                                                {"[core]\nworktree = /home\n", "core.worktree"},
                                                {"[user\n", "line 4"}}));
  CHECK_THAT(objection_to(kHostGitConfig + added), has(key));
}

TEST_CASE("a git key that the host set cannot be removed") {
  CHECK_THAT(objection_to("[core]\nbare = false\n"), has("core.hookspath"));
}

TEST_CASE("filtering a git config keeps the harmless entries exactly") {
  const auto refuse = [](const std::string&) { return false; };
  const std::string kept =
      harmless_git_config("[core]\npager = x\n[branch \"a\\\"]\"]\ndescription = \"1\\n[alias]\"\n", refuse);
  CHECK(kept == "[branch \"a\\\"]\"]\n\tdescription = \"1\\n[alias]\"\n");
  CHECK_FALSE(git_config_objection("", kept, refuse));
}

}  // namespace policyc::test
