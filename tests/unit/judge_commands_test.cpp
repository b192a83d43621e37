#include "hooks/shell/analysis.h"
#include "tests/support/json_lines.h"
#include "tests/support/scratch.h"
#include "tests/unit/judge_fixture.h"

namespace policyc::test {

TEST_CASE_METHOD(JudgeFixture, "a deny rule sees through flags and lists and wrappers") {
  use("commands.deny = ['git push *', 'rm *']");
  expect(Decision::kDeny, {"git -C dir push", "cd dir && git push", "A=1 git push", "git >/dev/null push",
                           "/usr/bin/git push", "find . | xargs rm", "find -exec rm {} +", "bash -c 'rm x'"});
  expect(Decision::kAsk, {"git $X", "git pus?", "$CMD x", "echo x | sh"});
  expect(Decision::kAllow, {"git log $X", "cat $f", "echo git push", "echo $(ls | wc -l)", "bash x.sh",
                            "git commit -m \"$(cat <<'EOF'\nStop calling `rm x`\nEOF\n)\""});
}

TEST_CASE_METHOD(JudgeFixture, "deny comes before ask and ask before allow") {
  use("[commands]\nallow = ['git *']\nask = ['git push *']\ndeny = [{ pattern = 'git push -f *', reason = 'use a "
      "lease' }]");
  expect(Decision::kAllow, {"git pull"});
  expect(Decision::kAsk, {"git pull && git push"});
  const Judgement judgement = judge("git push; git push -f x");
  CHECK(judgement.verdict.decision == Decision::kDeny);
  CHECK_THAT(judgement.message, has("`git push -f x`") && has("policy.toml:4") && has("use a lease"));
}

TEST_CASE_METHOD(JudgeFixture, "a deny rule may name an operator or a variable") {
  use("commands.deny = ['curl * | sh', 'HUSKY=0 git *']");
  expect(Decision::kDeny, {"curl x  | sh", "true && HUSKY=0 git commit"});
  expect(Decision::kAllow, {"curl x | wc", "git commit"});
}

TEST_CASE_METHOD(JudgeFixture, "an opaque line asks only if a rule could have stopped it") {
  use("commands.allow = ['x']");
  expect(Decision::kAllow, {"eval \"$x\""});
  use(GENERATE("commands.ask = ['x']", "commands.deny = ['x']", "commands.default = 'ask'"));
  expect(Decision::kAsk, {"eval \"$x\""});
}

TEST_CASE_METHOD(JudgeFixture, "a script past the size limit is denied") {
  use("");
  CHECK(judge(std::string(kMaxScriptBytes + 1, 'a')).verdict.decision == Decision::kDeny);
}

TEST_CASE_METHOD(JudgeFixture, "when the default is to ask every part must be allowed or read-only") {
  use("[commands]\ndefault = 'ask'\nallow = ['foo *', 'find *', 'sudo apt *']");
  expect(Decision::kAllow, {"foo | wc -l", "timeout 5 foo", "LANG=C foo", "foo > out.txt", "sudo apt update",
                            "find . -exec foo {} +", "sed -n 1,5p a.txt", "git log --oneline 2>/dev/null"});
  expect(Decision::kAsk, {"foo; bar",
                          "foo $(bar)",
                          "./foo",
                          "sudo foo",
                          "PATH=. foo",
                          "env PATH=. foo",
                          "./timeout 5 foo",
                          "PATH=.; foo",
                          "PATH=. timeout 5 foo",
                          "bash -c 'foo; bar'",
                          "bash -c 'foo $(bar)'",
                          "find . -exec bar {} +",
                          "echo x > out.txt",
                          "> out.txt",
                          "sort -ro x y",
                          "sort $X",
                          "sed -n 'w x' y",
                          "sed -n 1p -i y",
                          "git branch -D x",
                          "git diff --output=x",
                          "git -c core.pager=bar log",
                          "rg --pre bar x",
                          "uniq a b",
                          "PATH=. ls",
                          "./ls"});
}

TEST_CASE_METHOD(JudgeFixture, "the rule that a prompt suggests allows the command that it was shown for") {
  const std::string script = GENERATE(
      "npm run build", "make", "rm *.o", "rm '*'", "foo 'a b' \"c'd\" ''", "foo 'a '", "foo \"$x\" y", "A=1 foo *",
      "git -C dir push", "timeout 5 foo x", "sudo make install", "a && b | c $(d)", "find . -exec foo {} +",
      "echo x > out.txt", "./my\\ tool a:", "foo 'x\ny'", "foo a\\\\b", "bash -c 'a; b'");
  use("commands.default = 'ask'");
  const Judgement asked = judge(script);
  REQUIRE(asked.verdict.decision == Decision::kAsk);
  INFO(asked.verdict.remedy);
  use("commands.default = 'ask'\n" + asked.verdict.remedy);
  expect(Decision::kAllow, {script});
  expect(Decision::kAsk, {"other", "rm other"});
}

TEST_CASE_METHOD(JudgeFixture, "a line leaves the sandbox only if all of it is listed") {
  const std::string policy = "[commands]\noutside = ['docker *']\ndeny = ['docker rm *']\n";
  use(policy);
  expect(Decision::kAsk, {"docker ps"});
  CHECK(judge("docker ps && timeout 5 docker images").runs_outside);
  for (const char* script :
       {"cat x; docker ps", "docker ps $(cat x)", "docker ps > x", "docker ps | sh", "./docker ps", "PATH=. docker ps",
        "PATH=.; docker ps", "sudo docker ps", "docker rm x", "docker $X", ""}) {
    INFO(script);
    CHECK_FALSE(judge(script).runs_outside);
  }
  use(policy + "escalate = false");
  CHECK_FALSE(judge("docker ps").runs_outside);
  CHECK(judge("docker ps", false).verdict.rule == "commands.escalate = false");
}

TEST_CASE_METHOD(JudgeFixture, "the subcommands that widen the policy always take a person") {
  use("[commands]\nallow = ['*']\noutside = ['policyc *']");
  for (const char* script : {"policyc trust", "/opt/policyc allow example.com", "env A=1 policyc install claude",
                             "bash -c 'policyc uninstall codex'", "policyc $X"}) {
    INFO(script);
    CHECK(judge(script).verdict.decision == Decision::kDeny);
    CHECK_THAT(judge(script).message, has("outside the sandbox"));
    CHECK(judge(script, false).verdict.decision == Decision::kAsk);
  }
  use("");
  expect(Decision::kAllow, {"policyc explain read x", "policyc trust --help", "echo policyc trust"});
}

TEST_CASE_METHOD(JudgeFixture, "a script is stopped exactly when bash would run the denied program") {
  use("commands.deny = ['mark *']");
  const std::vector<Node> rows = read_json_lines(source_path("tests/data/shell.jsonl"));
  REQUIRE(rows.size() >= 34);
  for (const Node& row : rows) {
    INFO(row.find("command")->text);
    CHECK(judge(row.find("command")->text).verdict.allowed() != row.find("bash_runs_mark")->is_true());
  }
}

// These commands are other people's, and are only ever parsed.
TEST_CASE_METHOD(JudgeFixture, "at least 99 in 100 of an agent's commands need no prompt") {
  const std::vector<Node> rows = read_json_lines(shared_path("cases/commands.jsonl"));
  SKIP_UNLESS(!rows.empty(), "the recorded commands are not beside the checkout");
  places.workspace = "/testbed";
  tree.folder("/testbed/.git");
  use("[commands]\ndeny = ['sudo *']\nask = ['git push *']");
  size_t total = 0;
  size_t silent = 0;
  std::string stopped;
  for (const Node& row : rows) {
    if (row.find("source")->text.find("swe-agent") == std::string::npos) continue;
    const Judgement judgement = judge(row.find("command")->text);
    ++total;
    silent += judgement.verdict.allowed() ? 1 : 0;
    if (!judgement.verdict.allowed())
      stopped += cat(to_string(judgement.verdict.decision), ": ", judgement.message, '\n');
  }
  INFO(stopped << silent << " of " << total);
  REQUIRE(total > 2000);
  CHECK(silent * 100 >= total * 99);
}

}  // namespace policyc::test
