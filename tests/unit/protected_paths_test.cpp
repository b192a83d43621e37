#include "compiler/sources/protected_paths.h"

#include "base/text.h"
#include "compiler/policy/file_policy.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {
namespace {

/// The workspace /home/u/ws under a policy that allows writing everywhere, so that only protection denies.
struct ProtectedProject {
  FakeFiles files = FakeFiles().folder("/home/u/ws");
  Places places{"/home/u/ws", "/home/u", "/private", "/home/u/state", "/home/u/.config/policyc", "/bin/policyc", {}};
  std::vector<std::string> roots;
  std::vector<std::string> policy_files;

  PathRules rules() const { return find_protected_paths(places, roots, policy_files, files); }

  FilePolicy policy() const {
    PathRules all = rules();
    all.push_back({PathEffect::kAllowWrite, PathPattern("/"), {}});
    return {std::move(all), {}, places};
  }

  /// Each is a list of paths with spaces between, relative to the workspace.
  void expect(std::string_view denied, std::string_view allowed = {}) const {
    const FilePolicy compiled = policy();
    for (const bool writable : {false, true}) {
      for (const std::string_view path : split(writable ? allowed : denied, ' ')) {
        CAPTURE(path);
        CHECK(compiled.write(path[0] == '/' ? std::string(path) : cat(places.workspace, '/', path)).allowed() ==
              writable);
      }
    }
  }

  void write(std::string_view path, std::string content = {}) {
    files.file(cat("/home/u/ws/", path), std::move(content));
  }
  void link(std::string_view path, std::string target) { files.link(cat("/home/u/ws/", path), std::move(target)); }
};

/// Fails to list or read one path.
class FilesWithFault final : public FileView {
 public:
  FilesWithFault(const FileView& files, std::string path, int error)
      : files_(files), path_(std::move(path)), error_(error) {}

  Result<FileType> type_of(const std::string& path) const override { return files_.type_of(path); }
  Result<std::string> read_link(const std::string& path) const override { return files_.read_link(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override {
    return folder == path_ ? Errno{error_} : files_.list(folder);
  }
  Result<std::string> read(const std::string& path, size_t limit) const override {
    return path == path_ ? Errno{error_} : files_.read(path, limit);
  }

 private:
  const FileView& files_;
  std::string path_;
  int error_;
};

std::string index_linking_to(const std::string& path) {
  std::string entry(62, '\0');
  entry[26] = '\xe0';
  entry[61] = static_cast<char>(path.size());
  entry += path + std::string(8 - (entry.size() + path.size()) % 8, '\0');
  return std::string("DIRC\0\0\0\2\0\0\0\1", 12) + entry + std::string(20, '\0');
}

}  // namespace

TEST_CASE_METHOD(ProtectedProject, "settings are protected though absent and instructions are not") {
  expect(
      ".claude/settings.json .mcp.json .codex .agents/x .gemini .cursor .github/hooks/a.json opencode.json HEAD "
      ".vscode/tasks.json policyc.toml policyc.json /home/u/.claude.json /home/u/.codex/config.toml /home/u/.zshrc "
      "/home/u/.gitconfig /etc/policyc/policy.toml /etc/claude-code/x /bin/policyc /home/u/state/trust",
      "CLAUDE.md AGENTS.md .github/workflows/ci.yml src/.mcp.json .gitignore .claudeignore /home/u/notes");
  const Verdict verdict = policy().write("/home/u/ws/.mcp.json");
  CHECK_THAT(verdict.rule, has("Claude Code's settings"));
  CHECK_THAT(verdict.source, has("protected.toml:"));
}

TEST_CASE_METHOD(ProtectedProject, "variables that move settings protect both places") {
  places.environment = {{"CODEX_HOME", "/c"},      {"CLAUDE_CONFIG_DIR", "/d/"},
                        {"XDG_CONFIG_HOME", "/x"}, {"ZDOTDIR", "/z"},
                        {"BASH_ENV", "env.sh"},    {"GIT_CONFIG_GLOBAL", "/g"},
                        {"CLAUDE_ENV_FILE", ""},   {"GIT_CONFIG_SYSTEM", "/dev/null"},
                        {"GEMINI_CLI_HOME", "/m"}};
  expect("/c/rules /home/u/.codex /d/.claude.json /x/opencode /x/git/config /z/.zshenv env.sh /g /m/.gemini/policies",
         "/z/notes /x/other /dev/null file");
}

TEST_CASE_METHOD(ProtectedProject, "other roots and the ancestors that can be written are protected too") {
  roots = {"/data", "/home"};
  expect("/data/.mcp.json /data/.git/config /home/u/.mcp.json /home/.mcp.json /home/u/.git/hooks/x", "/data/file");
}

TEST_CASE_METHOD(ProtectedProject, "nested settings are protected where they exist to a depth of three") {
  for (const char* folder : {"a", "a/b/c", "a/b/c/d", "node_modules/x"}) write(cat(folder, "/.mcp.json"));
  write("docs/.github/hooks/a.json");
  files.folder("/home/u/ws/vendor/lib/.git");
  expect("a/.mcp.json a/b/c/.mcp.json docs/.github/hooks/b.json vendor/lib/.git/config vendor/lib/.git/hooks/x",
         "a/b/.mcp.json a/.claude a/b/c/d/.mcp.json node_modules/x/.mcp.json vendor/lib/.git/index");
}

TEST_CASE_METHOD(ProtectedProject, "a worktree among the settings is writable but for its own settings") {
  write(".claude/worktrees/a/.git", "gitdir: /home/u/ws/.git/worktrees/a");
  write(".claude/worktrees/a/.mcp.json", R"({"mcpServers": {"s": {"command": "./server"}}})");
  expect(
      ".claude/worktrees/a/.git .claude/worktrees/a/server .claude/worktrees/new/.claude/settings.json "
      ".claude/worktrees/new/.git/hooks/x .claude/skills/x",
      ".claude/worktrees/a/main.c .claude/worktrees/new/main.c");
  places.workspace = "/home/u/ws/.claude/worktrees/a";
  expect(".mcp.json .git server", "main.c");
}

TEST_CASE_METHOD(ProtectedProject, "a workspace among the worktrees in an agent's home is writable") {
  places.workspace = "/home/u/.cursor/worktrees/project/a";
  files.folder(places.workspace);
  expect(".cursor/hooks.json /home/u/.cursor/hooks.json /home/u/.cursor/worktrees/project/b/main.c", "main.c");
  places.workspace = "/home/u/.cursor/skills";
  expect("SKILL.md");
}

TEST_CASE_METHOD(ProtectedProject, "every link on the way to a protected file is protected with it") {
  link(".mcp.json", "one");
  link("one", "via/real.json");
  link("via", "gone/../store");
  files.link("/home/u/.claude/settings.json", "../ws/dotfiles/claude.json");
  files.link("/home/u/.claude/projects/x", "/home/u/ws/history").link("/home/u/.bashrc", "ws/dotfiles/bashrc");
  link(".git/hooks/pre-commit", "../../scripts/check");
  link(".claude/skills/a", "../../skills/a");
  link("skills/a/run.sh", "../../scripts/run.sh");
  link("team.toml", "policies/team.toml");
  policy_files = {"/home/u/ws/team.toml"};
  files.link("/home/u/.local/state", "../ws/state");
  roots = {"/home/u/.local"};
  expect(
      ".mcp.json one via store/real.json dotfiles/claude.json dotfiles/bashrc scripts/check skills/a/SKILL.md "
      "scripts/run.sh team.toml policies/team.toml /home/u/.local/state state/policyc",
      "store/other dotfiles/vimrc scripts/build skills/b history");
  CHECK_FALSE(policy().make_link("/home/u/ws/gone").allowed());
}

TEST_CASE_METHOD(ProtectedProject, "loops and special files in place of settings cost little") {
  link(".mcp.json", ".mcp.json");
  link(".claude/a", ".");
  link(".claude/b", "a/a/b");
  link(".codex/config.toml", "/dev/zero");
  files.special("/dev/zero").special("/home/u/ws/.claude/settings.json");
  write(".git/config", "[include]\npath = config\npath = ./config\npath = ../.git/config");
  write(".git/index", index_linking_to("."));
  expect(".mcp.json .claude/a .git/config", "main.c");
  CHECK(files.calls() < 400);
}

TEST_CASE_METHOD(ProtectedProject, "git keeps working while its hooks and config are protected") {
  expect(
      ".git .git/config .git/config.worktree .git/commondir .git/hooks .git/hooks/pre-commit "
      ".git/modules/a/b/config .git/modules/a/hooks/x .git/worktrees/w/commondir .git/worktrees/w/modules/a/config",
      ".git/HEAD .git/index .git/hooks/x.sample .git/refs/heads/config .git/modules/a/HEAD .git/worktrees/w/index");
  CHECK(policy().write_folder("/home/u/ws/.git").allowed());
  CHECK(policy().write_folder("/home/u/ws/.git/hooks").allowed());
  CHECK(policy().reach("/home/u/ws/.git/objects") == FilePolicy::Reach::kNone);
}

TEST_CASE_METHOD(ProtectedProject, "what git config includes or takes hooks from is protected") {
  write(".git/config", "[include]\npath = ../shared.cfg\n[includeIf \"onbranch:x\"]\npath = ../absent.cfg");
  write("shared.cfg", "[core]\nhooksPath = .husky/_\nhooksPath = /dev/null");
  files.file("/home/u/.gitconfig", "[include]\npath = ~/ws/user.cfg");
  write("user.cfg", "[core]\nhooksPath = githooks\nhooksPath = ~/hooks");
  expect("shared.cfg absent.cfg .husky/pre-commit user.cfg githooks/x /home/u/hooks/x", "other.cfg /dev/null");
}

TEST_CASE_METHOD(ProtectedProject, "a repository that the index links to is protected at any depth") {
  write(".git/index", index_linking_to("a/b/c/d/lib"));
  write("a/b/c/d/lib/.git", "gitdir: ../store");
  write("a/b/c/d/store/index", index_linking_to("inner"));
  expect("a/b/c/d/lib/.git a/b/c/d/lib/.mcp.json a/b/c/d/store/config a/b/c/d/lib/inner/.git/config",
         "a/b/c/d/lib/main.c a/b/c/d/store/HEAD");
}

TEST_CASE_METHOD(ProtectedProject, "a linked worktree protects its own and its shared git folder") {
  write(".git", "gitdir: /main/.git/worktrees/ws\n");
  files.file("/main/.git/worktrees/ws/commondir", "../..\n").file("/main/.git/config", "[core]\nhooksPath = hooks");
  files.file("/main/.git/HEAD", "ref: refs/heads/main\n");
  roots = {"/main/.git"};
  expect(".git hooks/x /main/.git/config /main/.git/hooks/x /main/.git/worktrees/ws/config.worktree",
         "/main/.git/HEAD /main/.git/worktrees/ws/HEAD");
}

TEST_CASE_METHOD(ProtectedProject, "a hook's programs are protected and what they work on is not") {
  const auto [command, denied] = GENERATE(table<std::string, std::string>({
      {R"("$CLAUDE_PROJECT_DIR"/tools/a.sh src/main.py)", "tools/a.sh"},
      {"A=1 timeout 5s ${CLAUDE_PROJECT_DIR:-.}/tools/a.sh >> log.txt 2>&1", "tools/a.sh"},
      {"cat log.txt | python3.12 -u tools/a.py src/main.py; ~/ws/tools/b", "tools/a.py tools/b"},
      {R"(bash -lc 'cd tools && node --require ./a.js b.js')", "tools/a.js tools/b.js"},
      {R"x(sh "$(git rev-parse --show-toplevel)/tools/a.sh")x", "tools/a.sh"},
      {"uv --directory tools run a.py", "tools/a.py"},
      {"npx -y tsx tools/a.ts", "tools/a.ts"},
      {"python -m tools.server src", "tools/server.py"},
      {"lint src/main.py", "bin/lint"},
      {"npx prettier --write src/main.py src .", ""},
      {"python -m pytest src/main.py; $UNKNOWN/log.txt; ./src", ""},
  }));
  CAPTURE(command);
  places.environment = {{"PATH", "/usr/bin:/home/u/ws/bin"}};
  for (const char* path : {"src/main.py", "log.txt", "tools/server.py", "bin/lint"}) write(path);
  write(".claude/settings.json", cat(R"({"hooks": {"Stop": [{"hooks": [{"command": )", in_quotes(command), "}]}]}}"));
  expect(denied, "src/main.py src/new.py log.txt tools/other");
}

TEST_CASE_METHOD(ProtectedProject, "programs are found in each agent's settings even when huge or broken") {
  write(".mcp.json", R"({"mcpServers": {"s": {"command": "node", "args": ["mcp.js", "src"], "cwd": "tools"}}})");
  write(".codex/config.toml", "notify = ['python3', 'notify.py']\n[mcp_servers.s]\ncommand = './server'");
  write(".github/hooks/a.json", R"({"hooks": {"preToolUse": [{"bash": "./copilot.sh"}]}})");
  write(".claude/settings.json", R"({"apiKeyHelper": "./key.sh", "statusLine": {"command": "./status.sh"}, oops)");
  files.file("/home/u/.claude.json",
             cat(R"({"history": ")", std::string(size_t{2} << 20, 'x'),
                 R"(", "mcpServers": {"s": {"command": "node", "args": ["/home/u/ws/big.js"]}}})"));
  expect("tools/mcp.js notify.py server copilot.sh key.sh status.sh big.js", "src/main.c tools/src");
}

TEST_CASE_METHOD(ProtectedProject, "a small project costs few rules and few looks") {
  for (const char* path : {".git/config", ".git/hooks/a.sample", "src/main.c", "tests/a.c", "README.md"}) write(path);
  CHECK(rules().size() < 170);
  CHECK(files.calls() < 45);
}

TEST_CASE_METHOD(ProtectedProject, "a planted git pointer removes no protection") {
  roots = {"/data"};
  files.folder("/data");
  write("pkg/.claude/settings.json");
  write("pkg/inner/.mcp.json");
  write("a/.git", "gitdir: ../pkg\n");
  write("b/.git", "gitdir: /data\n");
  write("c/.git", "gitdir: /store\n");
  write("d/.git", "gitdir: /store/worktrees/x\n");
  write("real/.git", "gitdir: /store/worktrees/x/worktrees/y\n");
  expect(
      "pkg/.claude/settings.json pkg/inner/.mcp.json /data/.mcp.json /data/HEAD /data/.git/config "
      "/store/worktrees/x/worktrees/y/hooks/pre-commit",
      "pkg/main.c /data/notes");
}

TEST_CASE_METHOD(ProtectedProject, "a git folder that is a writable root keeps its HEAD writable") {
  roots = {"/home/u/ws/.git"};
  write(".git/HEAD");
  expect(".git/config .git/hooks/pre-commit", ".git/HEAD .git/index");
}

TEST_CASE_METHOD(ProtectedProject, "what cannot be read just now is not taken for empty") {
  const std::string path = cat("/home/u/ws/", GENERATE("apps", "apps/web", ".git/config", ".git/index", ".git/hooks",
                                                       ".claude", ".claude/settings.json"));
  for (const char* name : {"apps/web/.mcp.json", ".git/HEAD", ".git/config", ".git/index", ".git/hooks/pre-commit"})
    write(name);
  write(".claude/settings.json", "{}");
  REQUIRE_NOTHROW(rules());
  for (const int error : {EMFILE, ENFILE, ENOMEM, EIO, EWOULDBLOCK}) {
    CAPTURE(path, error);
    CHECK_THROWS_WITH(find_protected_paths(places, {}, {}, FilesWithFault(files, path, error)),
                      has(cat("cannot read ", path, ':')));
  }
}

TEST_CASE_METHOD(ProtectedProject, "a nested folder whose server is away is protected whole") {
  write("remote/web/.mcp.json");
  const int error = GENERATE(ENOTCONN, ESTALE, ENOENT);
  PathRules all = find_protected_paths(places, {}, {}, FilesWithFault(files, "/home/u/ws/remote", error));
  all.push_back({PathEffect::kAllowWrite, PathPattern("/"), {}});
  const FilePolicy compiled(std::move(all), {}, places);
  CHECK(compiled.write("/home/u/ws/remote/web/.mcp.json").allowed() == (error == ENOENT));
  CHECK(compiled.write("/home/u/ws/main.c").allowed());
}

}  // namespace policyc::test
