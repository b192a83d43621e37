#include <algorithm>

#include "compiler/sources/file_rules.h"
#include "compiler/targets/plan.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {
namespace {

struct FileFixture {
  FileFixture() { disk.folder("/w/src").folder("/w/.git/objects").folder("/w/.git/hooks").folder("/h").folder("/t"); }

  static Rule rule(const std::string& key, const std::string& text, Layer layer = Layer::kUser) {
    return {"filesystem." + key, text, {"policy.toml", 3, layer}};
  }

  FilePolicy build() const {
    const Places places{"/w", "/h", "/t", "/h/state", "/h/config", "/bin/policyc"};
    return build_file_policy({.filesystem = settings}, places, disk);
  }

  std::vector<std::string> folders_granted() const {
    const FilePolicy files = build();
    std::vector<std::string> folders;
    for (const LandlockGrant& grant :
         lower_landlock(files, lower_mounts(files, disk), {.landlock_abi = 6}, disk).command.grants) {
      if ((grant.access & landlock::kMakeReg) != 0 && grant.path != "/dev/shm") folders.push_back(grant.path);
    }
    std::ranges::sort(folders);
    return folders;
  }

  FakeFiles disk;
  FileSettings settings;
};

using FolderList = std::vector<std::string>;

}  // namespace

TEST_CASE_METHOD(FileFixture, "a write outside is denied with the line that would allow it") {
  const FilePolicy files = build();
  CHECK(files.write("/w/new").allowed());
  CHECK(files.write("/dev/null").allowed());
  const Verdict verdict = files.write("/h/[a].txt");
  CHECK(verdict.rule == "outside the writable folders");
  CHECK(verdict.remedy == R"(filesystem.allow_write = ["~/\\[a].txt"])");
  CHECK(files.write("/w/.mcp.json").remedy.empty());
}

TEST_CASE_METHOD(FileFixture, "no line is offered for the lock of a file that no line can allow") {
  const FilePolicy files = build();
  CHECK(!files.write("/h/.gitconfig.lock").allowed());
  CHECK(files.write("/h/.gitconfig.lock").remedy.empty());
  CHECK(files.write("/h/notes.lock").remedy == R"(filesystem.allow_write = ["~/notes.lock"])");
}

TEST_CASE_METHOD(FileFixture, "read_only takes away the workspace but not a listed folder") {
  settings.read_only = Origin{"policy.toml", 2};
  settings.allow_write = {rule("allow_write", "src")};
  const FilePolicy files = build();
  CHECK(files.write("/w/a").source == "policy.toml:2");
  CHECK_FALSE(files.write("/w/a").allowed());
  CHECK(files.write("/w/src/a").allowed());
}

TEST_CASE_METHOD(FileFixture, "allow_read reopens only a less specific deny of its own or a lower layer") {
  settings.deny_read = {rule("deny_read", "~/a"), rule("deny_read", "~/b", Layer::kAdministrator),
                        rule("deny_read", "~/c", Layer::kDefaults), rule("deny_read", "~/d"),
                        rule("deny_read", "**/.env*")};
  settings.allow_read = {rule("allow_read", "~/a/x"), rule("allow_read", "~/b/x"),
                         rule("allow_read", "~/c"),   rule("allow_read", "~/d"),
                         rule("allow_read", "~"),     rule("allow_read", "**/.env.example")};
  const FilePolicy files = build();
  for (const char* open : {"/h/a/x", "/h/c/x", "/w/src/.env.example"}) CHECK(files.read(open).allowed());
  for (const char* hidden : {"/h/a/y", "/h/b/x", "/h/d", "/w/src/.env"}) CHECK_FALSE(files.read(hidden).allowed());
  CHECK_FALSE(files.write("/w/src/.env").allowed());
}

TEST_CASE_METHOD(FileFixture, "a grant does not follow a link that a command could have made") {
  disk.folder("/data").folder("/victim").link("/h/data", "/data").link("/w/out", "/victim");
  settings.allow_write = {rule("allow_write", "~/data"), rule("allow_write", "out"), rule("allow_write", "~/absent")};
  const FilePolicy files = build();
  CHECK(files.write("/data/x").allowed());
  CHECK_FALSE(files.write("/victim/x").allowed());
  CHECK(files.write("/h/absent").allowed());
  CHECK_FALSE(files.make_link("/h/absent").allowed());
}

TEST_CASE_METHOD(FileFixture, "a deny holds both a link and its target") {
  disk.file("/w/src/real").link("/w/.env", "src/real");
  settings.deny_read = {rule("deny_read", "**/.env")};
  const FilePolicy files = build();
  CHECK_FALSE(files.read("/w/src/real").allowed());
  CHECK_FALSE(files.write("/w/.env").allowed());
  CHECK_FALSE(files.move_from("/w/src", FileType::kFolder).allowed());
}

TEST_CASE_METHOD(FileFixture, "a move is judged as a write to everything beneath both ends") {
  settings.deny_write = {rule("deny_write", "a/b"), rule("deny_write", "src/**/*.pem")};
  const FilePolicy files = build();
  CHECK(files.write_folder("/w/a").allowed());
  CHECK_FALSE(files.move_from("/w/a", FileType::kFolder).allowed());
  CHECK_FALSE(files.move_to("/w/x", "/w/a", FileType::kFolder).allowed());
  CHECK_FALSE(files.make_link("/w/a").allowed());
  CHECK_FALSE(files.move_to("/w/x", "/w/src/x", FileType::kFolder).allowed());
  CHECK(files.move_to("/w/x", "/w/src/x", FileType::kFile).allowed());
  CHECK(files.move_to("/w/src/y", "/w/src/x", FileType::kFolder).allowed());
}

TEST_CASE_METHOD(FileFixture, "Landlock grants only folders beneath which no deny can match") {
  disk.file("/w/lib/a/.env").folder("/w/lib/b");
  CHECK(folders_granted() == FolderList{"/t", "/w/lib", "/w/src"});
  settings.deny_read = {rule("deny_read", "**/.env")};
  CHECK(folders_granted() == FolderList{"/t", "/w/lib/b", "/w/src"});
  settings.deny_write = {rule("deny_write", "**/*.pem")};
  CHECK(folders_granted() == FolderList{"/t"});
}

TEST_CASE_METHOD(FileFixture, "where case is ignored a deny covers every spelling") {
  FilePolicy files = build();
  CHECK(files.write("/w/.MCP.json").allowed());
  files.ignore_case_in_denies();
  for (const char* path : {"/w/.MCP.json", "/w/.mcp.j\u017Fon", "/w/.git/CONFIG"})
    CHECK_FALSE(files.write(path).allowed());
  CHECK_FALSE(files.move_from("/w/.Git", FileType::kFolder).allowed());
  CHECK(files.write("/w/README").allowed());
  CHECK_FALSE(files.write("/W/x").allowed());
}

TEST_CASE_METHOD(FileFixture, "a hidden folder costs one mask however much it holds") {
  for (int i = 0; i < 500; ++i) disk.file("/h/private/" + std::to_string(i));
  settings.deny_read = {rule("deny_read", "~/private"), rule("deny_read", "~/absent")};
  const MountPlan plan = lower_mounts(build(), disk);
  REQUIRE(plan.masks.size() == 1);
  CHECK(plan.masks[0].size() == 1);
  CHECK(plan.writable == FolderList{"/t", "/w"});
}

}  // namespace policyc::test
