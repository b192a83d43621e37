// The readers of git's config, index and layout, held against what git itself makes and reads.
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/sources/git_index.h"
#include "compiler/sources/git_layout.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

using namespace std::string_literals;

Outcome run_git_script(const Scratch& scratch, const std::string& script) {
  const Environment environment = {{"HOME", scratch.path()}, {"PATH", kTestPath}, {"GIT_CONFIG_NOSYSTEM", "1"}};
  return Process({.argv = {"bash", "-ec", script}, .folder = scratch.path(), .environment = environment}).finish();
}

/// In the form of `git config --list --null`.
std::string list_like_git(const GitConfig& config) {
  std::string text;
  for (const GitConfigEntry& entry : config.entries) {
    if (!entry.section.empty() || entry.subsection) text += entry.section + '.';
    if (entry.subsection) text += *entry.subsection + '.';
    text += cat(entry.key, entry.value ? '\n' + *entry.value : "", '\0');
  }
  return text;
}

/// Git may not write a repository's config where these tests run, so its folder has a name that git does not look for.
constexpr const char* kIndexPreamble = R"sh(
  export GIT_DIR=$PWD/store GIT_WORK_TREE=$PWD/tree
  mkdir tree; cd tree
  git init -q --object-format=$hash
  blob=$(git hash-object -w --stdin < /dev/null)
  add() { git update-index --add --cacheinfo "$1,$blob,$2"; }
  for i in $(seq 100 299); do printf '100644 %s\tsrc/file%s\n' $blob $i; done | git update-index --index-info
)sh";

}  // namespace

TEST_CASE("git config text reads as git reads it") {
  const std::string text = GENERATE(values<std::string>({
      "[core]\n\thooksPath = .husky\n",
      "\xef\xbb\xbf[Core]\r\nHooksPath=a\r\nbare\r\n",
      "[core] hookspath = same line",
      "[a][b]c=1",
      "[a \"B c\\\"\\\\\\d\"]\nkey = 1\n",
      "[a.B]\nkey=1\n[a.b \"C\"]\nkey=2\n[a \"\"]\nkey=3\n[ \"x\"]\nkey=4",
      "[a]\nb = one  two \" three ; \"# comment\nc = \"\" x\nd =\ne = x \"\"",
      "[a]\nb = one\\\n  two\\t\\n\\b\\\\\\\"\n; [c]\n# d = 1\\\ne = 2",
      "[a]\nb = x ; comment \\\nc = y\\",
      "[a]\rb = x\r",
      "key = before any section",
      "[core \"fsmonitor\0\"]\nharmless = program\n[a]\nb = c\0d\n"s,
      "[a]\nb = 1\nc = \"open\nd = 2",
      "[a]\nb = \\q",
      "[a]\nb # comment",
      "[a]\n1b = 2",
      "[a]\nb_c = 2",
      "[]\n",
      "[a b]\n",
      "[a \"b\" ]\n",
      "[a \"b\nc\"]\n",
      "[a",
      "[a]\n\fb = 1",
      "\xef\xbb[a]",
  }));
  CAPTURE(printable(text));
  const Scratch scratch;
  scratch.write("file", text);
  const Outcome git = run_git_script(scratch, "git config --file file --list --null");
  const GitConfig config = parse_git_config(text);
  CHECK((config.bad_line == 0) == (git.status == 0));
  CHECK(printable(list_like_git(config)) == printable(git.out));
}

TEST_CASE("git config entries and errors know their lines") {
  const GitConfig config = parse_git_config("[remote \"a.b\"]\nurl = x\\\ny\n\nFetch\n?");
  REQUIRE(config.entries.size() == 2);
  CHECK(config.entries[0].subsection == "a.b");
  CHECK(config.entries[0].line == 2);
  CHECK(config.entries[1].line == 5);
  CHECK(config.bad_line == 6);
}

TEST_CASE("gitlinks are found in every form of index that git writes") {
  const GitHash hash = GENERATE(GitHash::kSha1, GitHash::kSha256);
  const int version = GENERATE(2, 3, 4);
  const bool is_split = GENERATE(false, true);
  CAPTURE(hash, version, is_split);
  const Scratch scratch;
  const Outcome git = run_git_script(
      scratch, cat("hash=", hash == GitHash::kSha1 ? "sha1" : "sha256", kIndexPreamble,
                   "git config splitIndex.maxPercentChange 100\n"
                   "add 160000 lib/kept; add 160000 lib/removed; add 100644 $(printf 'long/%.0s' $(seq 900))name\n",
                   version > 2 ? "git update-index --skip-worktree src/file100\n" : "",
                   "git update-index --index-version ", version, is_split ? "; git update-index --split-index\n" : "\n",
                   "git update-index --force-remove lib/removed; add 100755 src/file110; add 160000 src/file250\n"
                   "add 160000 'z/é new'; ls ../store"));
  CAPTURE(git.err);
  REQUIRE(git.status == 0);
  REQUIRE((git.out.find("sharedindex") != std::string::npos) == is_split);
  CHECK(read_gitlinks(disk(), scratch.path("store"), hash) ==
        std::vector<std::string>{"lib/kept", "src/file250", "z/é new"});
}

TEST_CASE("a damaged index gives the gitlinks before the damage") {
  const Scratch scratch;
  REQUIRE(run_git_script(scratch, cat("hash=sha1", kIndexPreamble, "add 160000 a; add 160000 z")).status == 0);
  const std::string index = scratch.read("store/index");
  const auto gitlinks_in = [](const std::string& content) {
    return read_gitlinks(FakeFiles().file("/git/index", content), "/git", GitHash::kSha1);
  };
  for (size_t size = 0; size < 400; ++size) {
    CHECK(gitlinks_in(index.substr(0, size)).size() == (size >= 75 ? 1 : 0));
  }
  CHECK(gitlinks_in("DIRC\0\0\0\4\xff\xff\xff\xff"s + std::string(500, '\xff')).empty());
}

TEST_CASE("a worktree or submodule shares a git folder only when that folder says so") {
  FakeFiles files;
  const auto make_repository = [&](const std::string& folder) {
    files.file(folder + "/HEAD").folder(folder + "/objects").folder(folder + "/refs");
  };
  make_repository("/main/.git");
  files.file("/main/.git/worktrees/w/commondir", "../..\n").file("/main/.git/worktrees/w/gitdir", "/w/.git\n");
  CHECK(shared_git_folder("/main", files) == std::nullopt);

  SECTION("a linked worktree") {
    files.file("/w/.git", "gitdir: /main/.git/worktrees/w\n");
    CHECK(shared_git_folder("/w", files) == "/main/.git");
  }
  SECTION("a submodule") {
    make_repository("/main/.git/modules/lib");
    files.file("/main/.git/modules/lib/config", "[core]\nworktree = ../../../lib\n");
    files.file("/main/lib/.git", "gitdir: ../.git/modules/lib\n").file("/copy/.git", "gitdir: /main/.git/modules/lib");
    CHECK(shared_git_folder("/main/lib", files) == "/main/.git/modules/lib");
    CHECK(shared_git_folder("/copy", files) == std::nullopt);
  }
  SECTION("an archive that names another project") {
    files.file("/archive/.git", GENERATE("gitdir: /main/.git", "gitdir: /main/.git/worktrees/w", "gitdir: /"));
    CHECK(shared_git_folder("/archive", files) == std::nullopt);
  }
  SECTION("an archive that vouches for itself") {
    files.file("/archive/.git", "gitdir: own").file("/archive/own/gitdir", "/archive/.git");
    files.file("/archive/own/commondir", "/main/.git");
    CHECK(shared_git_folder("/archive", files) == std::nullopt);
  }
  SECTION("an archive that dresses up the folder around it") {
    make_repository("/downloads");
    files.file("/downloads/config", "[core]\nworktree = project").file("/downloads/project/.git", "gitdir: ..");
    CHECK(shared_git_folder("/downloads/project", files) == std::nullopt);
  }
}

}  // namespace policyc::test
