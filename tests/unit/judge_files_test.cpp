#include "base/text.h"
#include "tests/unit/judge_fixture.h"

namespace policyc::test {
namespace {

struct SecretsFixture : JudgeFixture {
  SecretsFixture() {
    tree.file("/w/.env").file("/w/api/.env").file("/w/api/app.py").file("/w/locked/1.sql").file("/w/.mcp.json");
    tree.link("/w/key", "/h/.ssh/id_ed25519").link("/w/sql", "locked/1.sql").link("/w/deep", "/h/.ssh/sub");
    tree.folder("/h/.ssh/sub").file("/proc/7/environ").link("/proc/self", "7");
    use("[filesystem]\ndeny_read = ['**/.env']\ndeny_write = ['locked', '.vscode']");
  }

  Decision reading(const std::string& path) { return judge_read(view(), path, "/w").verdict.decision; }
  Decision writing(const std::string& path) { return judge_write(view(), path, "/w").verdict.decision; }
  bool may_search(const std::string& path, const std::string& glob) {
    return judge_search(view(), path, glob, "/w").verdict.allowed();
  }
};

}  // namespace

TEST_CASE_METHOD(SecretsFixture, "a plain read of a hidden file is refused before it runs") {
  expect(Decision::kDeny, {"cat .env", "foo < .env", "head -n 5 api/.env", "cd api && grep -n KEY .env", "cat .en*",
                           "cat */.env", "cat ~/.ssh/id_*", "cat key", "cp .env x", "sed -e p .env", "source .env"});
  CHECK_THAT(judge("cat .env").message, has("**/.env") && has("policy.toml:2") && has("filesystem.allow_read"));
  CHECK(judge("cat .env", false).verdict.allowed());
}

TEST_CASE_METHOD(SecretsFixture, "a mention of a hidden file is not refused") {
  expect(Decision::kAllow,
         {"echo .env", "git check-ignore .env", "grep .env a.txt", "grep -e .env a.txt", "ls -la .env",
          "grep -r --exclude .env x .", "grep -A 3 .env a.txt", "cat src/.env", "cat api/*", "grep x [a-j]*",
          "cat '.en*'", "cat '~/.ssh/id_ed25519'", "cd \"$d\" && cat .env", "cd src && cat .env", "test -f .env",
          "cat ~/.ssh/known_hosts", "./cat .env", "echo .env >> .gitignore"});
}

TEST_CASE_METHOD(SecretsFixture, "a plain write to a denied or protected path is refused before it runs") {
  expect(Decision::kDeny, {"echo x > .mcp.json", "echo x | tee -a locked/2.sql", "rm -rf locked", "rm locked/*",
                           "mv locked/1.sql x", "cp a.txt locked", "touch ~/x", "sed -i.bak s/a/b/ locked/1.sql",
                           "mkdir -p .claude/x", "echo x > sql", "echo x > .env", "echo x > /etc/x"});
  expect(Decision::kAllow,
         {"echo x > b.txt", "cp locked/1.sql src", "rm sql", "rm -f locked/absent", "mkdir -p locked /etc",
          "sed s/a/b/ locked/1.sql", "echo x > /tmp/x", "echo x > /dev/stderr", "rm .git/index.lock", "touch \"$x\"",
          "cd /absent && touch x", "cp -t src locked", "touch -r locked/1.sql x"});
}

TEST_CASE_METHOD(SecretsFixture, "the file policies are made only when a question needs them") {
  expect(Decision::kAllow, {"make test 2>/dev/null | grep x", "cat absent"});
  CHECK_FALSE(hidden);
  expect(Decision::kAllow, {"cat a.txt"});
  CHECK(hidden);
  CHECK_FALSE(files);
}

TEST_CASE_METHOD(SecretsFixture, "a write that no write deny covers needs no search of the workspace") {
  use("[filesystem]\ndeny_write = ['**/*.lock', 'sql', '/w/gen/*/out']");
  expect(Decision::kAllow, {"make > test.log", "touch api/new.py locked/2.sql", "echo x > gen/a/in"});
  CHECK_FALSE(files);
  expect(Decision::kDeny, {"echo x > api/a.lock", "echo x > locked/1.sql", "rm sql", "echo x > gen/a/out/b"});
}

TEST_CASE_METHOD(SecretsFixture, "a read tool is judged after symlinks") {
  for (const char* path : {".env", "/w/src/../api/.env", "key", "~/.ssh/id_ed25519", "deep/../id_ed25519",
                           "deep/../key", "/proc/self/environ", "/proc/7/environ", ""}) {
    INFO(path);
    CHECK(reading(path) == Decision::kDeny);
  }
  CHECK(reading("a.txt") == Decision::kAllow);
  CHECK(reading("~/.ssh/known_hosts") == Decision::kAllow);
}

TEST_CASE_METHOD(SecretsFixture,
                 "a write tool asks about what is protected or outside and is denied what a rule denies") {
  CHECK(writing("src/new.py") == Decision::kAllow);
  for (const char* path : {".mcp.json", ".git/hooks/pre-commit", "policyc.toml", "/etc/x", "~/.claude/settings.json"}) {
    INFO(path);
    CHECK(writing(path) == Decision::kAsk);
  }
  for (const char* path : {"locked/2.sql", "sql", ".env", "key", ".vscode/tasks.json"}) {
    INFO(path);
    CHECK(writing(path) == Decision::kDeny);
  }
  use("commands.escalate = false");
  CHECK(writing("/etc/x") == Decision::kDeny);
}

TEST_CASE_METHOD(SecretsFixture, "a write tool asks about git's own files and the host's devices") {
  for (const char* path :
       {"new/.git/config", "new/.git", ".git/rebase-merge/git-rebase-todo", "/dev/shm/x", "/dev/pts/1"}) {
    INFO(path);
    REQUIRE(view().files().write(path[0] == '/' ? path : cat("/w/", path)).allowed());
    CHECK(writing(path) == Decision::kAsk);
  }
  for (const char* path : {".gitignore", ".github/workflows/ci.yml", "a.git/x"})
    CHECK(writing(path) == Decision::kAllow);
  use("filesystem.allow_write = ['/dev/shm/mine']");
  CHECK(writing("/dev/shm/mine/x") == Decision::kAllow);
}

TEST_CASE_METHOD(SecretsFixture, "a glob that ripgrep would read another way does not narrow a search") {
  for (const char* glob : {"*.py\u00a0.env", "*.py\r.env", "*.py\f.env", "{.env,!*}", "!.env{,x}"}) {
    INFO(glob);
    CHECK_FALSE(may_search(".", glob));
  }
  CHECK(may_search(".", "!{.env,x}"));
}

TEST_CASE_METHOD(SecretsFixture, "a search is refused only if it would read a hidden file") {
  CHECK(may_search("src", ""));
  for (const char* glob : {"*.py", "**/*.{py,js}", "*.py,*.js", "src/**", "!.env", "* !**/.env"}) {
    INFO(glob);
    CHECK(may_search("", glob));
  }
  for (const char* glob :
       {"", "*", ".e*", "*.{py,env}", "*.py .env", "api/**", "!*.py", "!.env *", "[.]env", "{a,{b,.env}}"}) {
    INFO(glob);
    CHECK_FALSE(may_search(".", glob));
  }
  CHECK_FALSE(may_search("~", ""));
  CHECK_FALSE(may_search("/", "environ"));
  CHECK_FALSE(may_search("~/.ssh", "*.py"));
  CHECK_THAT(judge_search(view(), "api", "", "/w").message, has("/w/api/.env") && has("glob"));
}

TEST_CASE_METHOD(JudgeFixture, "a fetch follows the network rules and asks about other hosts") {
  use("[network]\nallow = ['*.example.com:443']\ndeny = ['bad.example.com:443']");
  const auto [url, decision] = GENERATE(table<std::string, std::string>({
      {"https://docs.example.com/a?b#c", "allow"},
      {"https://example.org/docs.example.com", "ask"},
      {"https://docs.example.com@example.org/", "ask"},
      {"https://docs.example.com:8443/", "ask"},
      {"HTTPS://BAD.example.com./", "deny"},
      {"http://bad.example.com/", "deny"},
      {"https://example.org\\@docs.example.com/", "deny"},
      {"https://b%61d.example.com/", "deny"},
      {"file:///etc/passwd", "deny"},
      {"https://", "deny"},
  }));
  INFO(url);
  CHECK(to_string(judge_fetch(view(), url).verdict.decision) == decision);
}

}  // namespace policyc::test
