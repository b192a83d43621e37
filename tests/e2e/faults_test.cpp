// Under each fault, policyc works and confines, or refuses at once and says what to do. docs/reliability.md has the
// table.
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/paths.h"
#include "tests/e2e/faults_fixture.h"
#include "tests/support/descendants.h"

namespace policyc::test {
namespace {

constexpr const char* kNeedsMounts = "a test cannot mount in the container";

/// Scripts that damage the file or folder "$f".
constexpr std::pair<const char*, const char*> kStateDamage[] = {
    {"emptied", R"sh(rm -r "$f"; : >"$f")sh"},
    {"cut short", R"sh(truncate -s $(($(stat -c %s "$f") / 2)) "$f")sh"},
    {"garbled", R"sh(tr 'a-f/' '\000\377x\n=.' <"$f" >../outside/new; cat ../outside/new >"$f")sh"},
    {"from a later version", R"sh(sed -i '1s/1/2/' "$f")sh"},
    {"a folder", R"sh(rm "$f"; mkdir "$f")sh"},
    {"a FIFO", R"sh(rm "$f"; mkfifo "$f")sh"},
    {"a link", R"sh(rm "$f"; ln -s "$PWD/../outside/precious" "$f")sh"},
    {"a dangling link", R"sh(rm -r "$f"; ln -s "$PWD/../outside/absent" "$f")sh"},
};

/// Every file of policyc's own, whatever later versions add, and the one that exists only during a run.
std::vector<std::string> state_files_of(const World& world) {
  std::vector<std::string> files;
  const std::string listing = world.outside("find ../home/.local/state ../home/.cache ../tmp -type f").out;
  for (const std::string_view file : split(listing, '\n')) files.emplace_back(file);
  files.emplace_back("../home/.local/state/policyc/agents/placeholders.1");
  return files;
}

}  // namespace

TEST_CASE("a full disk stops only what has to write to it", "[once]") {
  SKIP_UNLESS(!in_test_container(), kNeedsMounts);
  FaultWorld world;
  const std::string folder = GENERATE("home", "tmp", "ws");
  const TestMount disk("tmpfs", world.path(folder), "tmpfs", 0);
  must(chown(world.path(folder).c_str(), ordinary_user(), -1), "give away the disk");
  for (const bool of_inodes : {false, true}) {
    // With no state yet and a little room, the disk fills at a later step each time.
    for (const int room : {-1, 0, 2}) {
      disk.change(0, "size=64m,nr_inodes=64k");
      world.restore();
      if (room >= 0) world.prepare("rm -r ../home/.local ../home/.cache ../tmp/*");
      world.write(cat(folder, "/ballast"), "A size of 0 would mean no limit.");
      struct statvfs use {};
      must(statvfs(world.path(folder).c_str(), &use), "measure the disk");
      disk.change(0, of_inodes ? cat("nr_inodes=", use.f_files - use.f_ffree + std::max(room, 0))
                               : cat("nr_blocks=", use.f_blocks - use.f_bfree + std::max(room, 0)));
      CAPTURE(folder, of_inodes, room);
      const std::string refused = world.refusals("free some space");
      if (room >= 0) continue;
      // Work that is under way goes on, so that an agent can make room.
      for (const char* name : {"auto", "supervisor", "claude", "codex", "gemini", "exec", "log"}) {
        CHECK_THAT(cat(refused, ' '), !has(cat(name, ' ')));
      }
      if (folder != "tmp" && !of_inodes) CHECK_THAT(refused, has("allow"));
    }
  }
}

TEST_CASE("commands run with a read-only home, and so do the sessions that have begun", "[once]") {
  SKIP_UNLESS(!in_test_container(), kNeedsMounts);
  const uid_t user = GENERATE(from_range(test_users()));
  FaultWorld world(user);
  const bool has_state = GENERATE(true, false);
  const TestMount home("tmpfs", world.path("home"), "tmpfs", 0);
  must(chown(world.path("home").c_str(), user, -1), "give away the disk");
  world.prepare(cat("cp -a ../saved/home/", has_state ? "." : ".claude", " ../home"));
  home.change(MS_RDONLY);
  CHECK(world.refusals("make it writable") == cat(has_state ? "" : "claude codex gemini ", "trust allow install"));
}

TEST_CASE("commands run with a home that is missing, not a folder or not named", "[once]") {
  SKIP_UNLESS(!in_test_container(), kNeedsMounts);
  FaultWorld world;
  // So that no run can find the real home.
  const TestMount accounts(world.write("passwd", ""), "/etc/passwd", nullptr, MS_BIND);
  const std::string cannot_keep_state = "claude codex gemini trust allow install";

  SECTION("missing") {
    world.prepare("rm -r ../home");
    CHECK(world.refusals("").empty());
  }
  SECTION("missing, in a folder where it cannot be made") {
    world.prepare("mkdir -m 555 ../outside/homes");
    world.environment["HOME"] = world.path("outside/homes/mine");
    CHECK(world.refusals("check its owner and mode") == cannot_keep_state);
  }
  SECTION("not a folder") {
    world.environment["HOME"] = world.write("outside/file", "");
    CHECK_THAT(world.refusals("should be a folder"), Catch::Matchers::StartsWith(cannot_keep_state));
  }
  SECTION("unset, for a user with an account") {
    world.write("passwd", cat("tester:*:", ordinary_user(), ":1::", world.path("home"), ":/bin/sh\n"));
    world.environment.erase("HOME");
    CHECK(world.refusals("").empty());
  }
  SECTION("unset, for a user with none") {
    world.environment.erase("HOME");
    CHECK(world.refusals("set HOME") == cat("auto supervisor namespaces ", cannot_keep_state, " log"));
  }
}

TEST_CASE("a damaged state file never stops a run, and what it does stop says how to repair it", "[once]") {
  FaultWorld world;
  world.write("outside/precious", "mine");
  const std::vector<std::string> files = state_files_of(world);
  REQUIRE(files.size() >= 10);
  for (const auto& [damage, script] : kStateDamage) {
    // A session's record is read first and would hide the rest, so the records are damaged apart.
    for (const bool records : {false, true}) {
      std::string chosen;
      for (const std::string& file : files) {
        if ((name_of(file) == "record") == records) chosen += cat(' ', shell_word(file));
      }
      world.restore();
      world.prepare(cat("for f in", chosen, R"(; do [ -e "$f" ] || echo '1 /a' >"$f"; )", script, "; done"));
      CAPTURE(damage, records);
      const std::string refused = world.refusals("remove it");
      if (records) {
        CHECK(refused == "claude codex gemini");
      } else {
        for (const char* name : {"auto", "supervisor", "namespaces", "claude", "codex", "gemini", "exec"})
          CHECK_THAT(refused, !has(name));
      }
      CHECK(world.read("outside/precious") == "mine");
      CHECK_FALSE(world.exists("outside/absent"));
    }
  }
}

TEST_CASE("a session record with one changed letter is refused, and one from before checksums is read", "[once]") {
  FaultWorld world;
  const std::string records = " ../home/.local/state/policyc/agents/sessions/*/record";
  world.prepare("sed -z -i '/^config=/s/policyc$/policyd/'" + records);
  CHECK(world.refusals("remove it") == "claude codex gemini");
  world.restore();
  world.prepare("sed -z -i '/^sha256=/d'" + records);
  CHECK(world.refusals("").empty());
}

TEST_CASE("every limit on descriptors ends in confined work or a refusal that names it", "[once]") {
  const uid_t user = GENERATE(from_range(test_users()));
  FaultWorld world(user);
  int limit = user == 0 ? 32 : 3;  // Root differs only once a run can begin.
  for (int clean = 0; clean < 3; ++limit) {
    CAPTURE(limit);
    REQUIRE(limit < 80);
    world.wrapper = {"prlimit", cat("--nofile=", limit)};
    clean = world.refusals("ulimit -n").empty() ? clean + 1 : 0;
  }
  CHECK(limit > 35);
}

TEST_CASE("every limit on processes ends in confined work or a refusal that names it", "[once]") {
  SKIP_UNLESS(getuid() == 0 && !in_test_container(), "it takes root to have a user with no other processes");
  FaultWorld world(ordinary_user() + 1);
  const Orphanage orphans;  // Until it is reaped, an ended supervisor counts towards the limit. Some inits are slow.
  int limit = 1;
  for (int clean = 0; clean < 3; ++limit) {
    CAPTURE(limit);
    REQUIRE(limit < 32);
    REQUIRE(orphans.survivors().empty());
    world.wrapper = {"prlimit", cat("--nproc=", limit)};
    clean = world.refusals("ulimit -u").empty() ? clean + 1 : 0;
  }
  CHECK(limit > 4);
}

TEST_CASE("a limit on the size of files kills neither the hook nor a writer", "[once]") {
  FaultWorld world;
  world.wrapper = {"prlimit", "--fsize=64"};
  CHECK(world.refusals("ulimit -f") == "trust allow install");
}

}  // namespace policyc::test
