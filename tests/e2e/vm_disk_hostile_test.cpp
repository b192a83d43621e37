// What a guest that has been taken over, or a failure half-way, can do to the host's files.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "tests/e2e/vm_disk_fixture.h"

namespace policyc::test {
namespace {

constexpr const char* kVmHostTree = R"(mkdir -p a/b keep .claude .git/hooks; ln -s ../outside out; ln -s .claude c
  for f in f a/f a/b/f keep/f a/key.pem .claude/settings.json .git/HEAD; do echo $f > $f; done
  printf '[core]\n\tpager = less\n' > .git/config)";
constexpr const char* kVmHostPolicy = "[filesystem]\ndeny_write = ['keep']\ndeny_read = ['**/*.pem']";

/// What `kVmHostPolicy` guards, spelled out so as not to rest on the code under test.
TreePicture guarded_part(TreePicture picture) {
  std::erase_if(picture, [](const auto& entry) {
    const std::string path = '/' + entry.first;
    const auto holds_it = [&](const char* folder) { return is_within(path, folder); };
    const bool is_hidden = path.ends_with(".pem") && path.find("/.git/") == std::string::npos;
    return holds_it("/ws") && !is_hidden && parent_of(path) != "/ws/.git/hooks" &&
           std::ranges::none_of(std::array{"/ws/keep", "/ws/.claude", "/ws/.mcp.json", "/ws/HEAD", "/ws/.git/config"},
                                holds_it);
  });
  return picture;
}

std::string random_vm_path(std::mt19937& random, const std::vector<std::string>& names) {
  std::string path = names[random() % names.size()];
  while (random() % 2 == 0) path += '/' + names[random() % names.size()];
  return path;
}

/// Commands that may fail, and never go through a link.
std::string random_vm_script(std::mt19937& random) {
  std::string script = "set +e\n";
  for (int count = 0; count < 14; ++count) {
    const std::string path = random_vm_path(random, {"p", "q", "r"});
    const std::array<std::string, 7> commands = {cat("mkdir -p ", path),
                                                 cat("mkdir -p ", path, " && echo ", random(), " > ", path, "/q"),
                                                 cat("test -L ", path, " || echo ", random(), " >> ", path),
                                                 cat("rm -r ", path),
                                                 cat("ln -sfT /dev/null/", random(), ' ', path),
                                                 cat("chmod 7", random() % 8, "0 ", path),
                                                 cat("mv -T ", path, ' ', random_vm_path(random, {"p", "q", "r"}))};
    script += commands.at(random() % commands.size()) + '\n';
  }
  return script + "true";
}

}  // namespace

TEST_CASE("a stream that no honest guest writes changes nothing", "[once]") {
  using namespace std::string_literals;
  VmDiskFixture vm;
  vm.on_host(kVmHostTree);
  vm.boot(kVmHostPolicy, {.bytes = 1 << 20, .entries = 200});
  const TreePicture before = vm.whole_host();
  std::string deep = "d";
  std::vector<ArchiveRecord> nested;
  for (; nested.size() <= kMaxArchiveDepth; deep += "/d") nested.push_back(forged_folder(deep));
  const std::vector<std::pair<std::vector<ArchiveRecord>, std::string>> streams = {
      {{forged_file("../outside/file")}, "the name"},
      {{forged_file("a/../../outside/file")}, "the name"},
      {{forged_file(vm.scratch.path("host/outside/file"))}, "the name"},
      {{forged_file("./.mcp.json")}, "the name"},
      {{forged_file("a//f")}, "the name"},
      {{forged_folder("a/")}, "the name"},
      {{forged_file(".mcp.json\0x"s)}, "the name"},
      {{forged_link("l", "a\0b"s)}, "the name"},
      {{forged_file(std::string(256, 'n'))}, "the name"},
      {{forged_file(std::string(5000, 'n'))}, "too long"},
      {nested, "the name"},
      {{forged_file("")}, "the root"},
      {{forged_removal("")}, "the root"},
      {{{.kind = RecordKind::kRoot, .target = "/"}}, "the root"},
      {{{.root = 1, .path = "x"}}, "outside every root"},
      {{forged_file("x"), forged_link("x", "y")}, "twice"},
      {{forged_file("out/file")}, "not in a folder"},
      {{forged_removal("out/file")}, "not in a folder"},
      {{forged_link("l", "../outside"), forged_file("l/file")}, "not in a folder"},
      {{forged_link("a", "../outside"), forged_file("a/b/f")}, "not in a folder"},
      {{forged_removal("a"), forged_file("a/b/f")}, "not in a folder"},
      {{forged_file("no/parent")}, "not in a folder"},
      {{{.path = "x", .mode = 04755}}, "a mode"},
      {{{.path = "x", .mode = S_IFCHR | 0666}}, "a mode"},
      {{{.kind = RecordKind{9}, .path = "x"}}, "unknown kind"},
      {{{.path = "x", .modified = {0, UTIME_NOW}}}, "a time"},
      {{forged_link("l", "")}, "do not fit"},
      {{{.path = "x", .size = 2 << 20}}, "at most 1 MiB"},
      {std::vector(201, forged_file("x")), "at most 200 files"},
  };
  for (auto [records, reason] : streams) {
    CAPTURE(printable(records.back().path.substr(0, 60)));
    records.insert(records.begin(), {forged_file("new"), forged_removal("f")});
    vm.forge(records);
    CHECK_THROWS_WITH(vm.apply(), has(reason) && has("as it was"));
    REQUIRE(tree_differences(vm.whole_host(), before) == "");
  }
  vm.forge({forged_file("new"), forged_removal("f")});
  vm.apply();
  CHECK(vm.read("new") + vm.read("f") == "\0\0\0<absent>"s);
}

TEST_CASE("a VM that is killed or a damaged disk changes nothing", "[once]") {
  VmDiskFixture vm;
  vm.on_host(kVmHostTree);
  vm.boot(kVmHostPolicy);
  const TreePicture before = vm.whole_host();
  vm.in_guest("echo new > new; rm f");
  CHECK_THROWS_WITH(vm.apply(), has("ended before"));
  must(ftruncate(vm.image.get(), 0), "empty the disk");
  vm.guest->pack_changes(vm.image.get());
  const std::string stream = vm.scratch.read("disk");
  for (size_t at = 0; at < stream.size(); ++at) {
    CAPTURE(at);
    vm.scratch.write("disk", stream.substr(0, at));
    CHECK_THROWS(vm.apply());
    if (at >= 40 && at < 56) continue;  // The limits, which the host does not take from the disk.
    std::string damaged = stream;
    damaged[at] ^= 4;
    vm.scratch.write("disk", damaged);
    CHECK_THROWS(vm.apply());
  }
  REQUIRE(tree_differences(vm.whole_host(), before) == "");
  vm.scratch.write("disk", stream);
  vm.apply();
  CHECK(vm.read("new") == "new\n");
}

TEST_CASE("a VM's changes that cannot all be written leave nothing behind", "[once]") {
  VmDiskFixture vm;
  vm.on_host(kVmHostTree);
  vm.boot(kVmHostPolicy);
  const TreePicture before = vm.whole_host();
  vm.forge({forged_removal("f"), forged_file("a/f"), {.path = "large", .mode = 0644, .size = 1 << 20}});
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1 << 19, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string failure;
  try {
    vm.apply();
  } catch (const Error& error) {
    failure = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);
  CHECK_THAT(failure, has("large") && has("as it was"));
  CHECK(tree_differences(vm.whole_host(), before) == "");
}

TEST_CASE("a VM's changes are undone when the last one fails", "[once]") {
  VmDiskFixture vm(GENERATE(from_range(test_users())));
  vm.on_host(cat(kVmHostTree, "; mkdir -p sealed/in; touch sealed/in/f zz; chmod 555 sealed/in sealed"));
  vm.boot(kVmHostPolicy);
  vm.in_guest(R"(chmod -R u+w sealed; rm -r a/b sealed; echo x >> f; mkdir -p n/m; echo y > n/m/y; ln -sfn f out
    chmod 700 a; printf '[user]\n\tname = x\n' >> .git/config; echo z | tee zz zzz zzzz.pem)");
  // The last path is refused, and that report is a moment between the judging and the commit.
  const std::string meddling = GENERATE("echo host > zz", "echo host > zzz");
  vm.guest->pack_changes(vm.image.get());
  TreePicture before;
  const auto meddle = [&](const Denial&) {
    vm.on_host(meddling);
    before = vm.whole_host();
  };
  CHECK_THROWS_WITH(vm.host->apply_changes(vm.image.get(), meddle), has("/zz") && has("as it was"));
  CHECK(tree_differences(vm.whole_host(), before) == "");
}

TEST_CASE("a link or a folder that another run swaps into the staging folder does not reach git's folder", "[once]") {
  VmDiskFixture vm;
  vm.on_host(cat(kVmHostTree, "; echo old > .git/ORIG_HEAD"));
  const std::string name = GENERATE(".git/ORIG_HEAD", ".git/FETCH_HEAD");
  const bool with_link = GENERATE(true, false);
  bool is_refused = false;
  // The swap has to come while the file is being staged, so a round can miss.
  for (int round = 0; round < 50 && !is_refused; ++round) {
    vm.on_host("rm -f .git/FETCH_HEAD; echo old > .git/ORIG_HEAD");
    vm.boot(kVmHostPolicy);
    vm.forge({{.path = name, .mode = 0644, .size = 16 << 20}});
    std::atomic<bool> is_over = false;
    std::jthread other_run([&] {
      while (!is_over) {
        const Result<std::vector<FolderEntry>> entries = disk().list(vm.workspace);
        for (const FolderEntry& entry : *entries) {
          const std::string staged = cat(vm.workspace, '/', entry.name, "/0");
          if (!entry.name.starts_with(kStagingPrefix) || unlink(staged.c_str()) < 0) continue;
          std::ignore = with_link ? symlink("../../outside/file", staged.c_str()) : mkdir(staged.c_str(), 0755);
          return;
        }
      }
    });
    try {
      vm.apply();
    } catch (const Error& error) {
      is_refused = std::string_view(error.what()).find("as it was") != std::string_view::npos;
    }
    is_over = true;
    other_run.join();
    const Result<EntryStamp> landed = stamp_path(join_path(vm.workspace, name));
    REQUIRE((!landed || S_ISREG(landed->mode)));
  }
  CHECK(is_refused);
  CHECK(vm.read(".git/ORIG_HEAD") + vm.read(".git/FETCH_HEAD") == "old\n<absent>");
}

TEST_CASE("a .git file from a VM cannot take a detour through a folder named with dots", "[once]") {
  VmDiskFixture vm;
  vm.on_host("git init -q; mkdir -p .claude/worktrees");
  vm.run(R"(cd .claude/worktrees; mkdir plain detour
    echo 'gitdir: ../../../.git/worktrees/a' > plain/.git
    echo 'gitdir: .../../../../../.git/worktrees/b' > detour/.git; ln -s 1/2/3/4/5 detour/...)");
  CHECK(vm.read(".claude/worktrees/plain/.git") == "gitdir: ../../../.git/worktrees/a\n");
  CHECK(vm.denied_paths() == ".claude/worktrees/detour/.git");
  CHECK(vm.read(".claude/worktrees/detour/.git") == "<absent>");
}

TEST_CASE("a VM cannot move a submodule's work tree to a link that it makes too", "[once]") {
  VmDiskFixture vm;
  vm.on_host(R"(git init -q ../origin; git -C ../origin commit -q --allow-empty -m one; git init -q
    git -c protocol.file.allow=always submodule -q add ../origin sub)");
  const bool has_own_key = GENERATE(true, false);
  if (has_own_key) vm.on_host("git -C sub config core.pager less");
  vm.run("git config -f .git/modules/sub/config core.worktree ../../../d; ln -s ../outside d");
  CHECK_THAT(vm.notices, has("core.worktree"));
  CHECK(vm.on_host("git -C sub rev-parse --show-toplevel") == vm.workspace + "/sub\n");
  CHECK(vm.on_host("git -C sub config core.pager || true") == (has_own_key ? "less\n" : ""));
}

TEST_CASE("the notice of a VM's nested settings counts those that it does not name", "[once]") {
  VmDiskFixture vm;
  vm.run("for n in 0 1 2 3 4 5 6 7 8 9; do mkdir -p p$n/.claude; done");
  CHECK_THAT(vm.notices, has("p0/.claude") && has("p7/.claude and 2 more: these nested settings"));
}

TEST_CASE("random changes in a VM come back exactly", "[once]") {
  VmDiskFixture vm;
  std::mt19937 random(8);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 25; ++round) {
    const std::string script = random_vm_script(random);
    CAPTURE(round, script);
    vm.run(script);
    REQUIRE(tree_differences(picture_of(vm.workspace), picture_of(vm.guest_folder + vm.workspace)) == "");
    REQUIRE(vm.denied_paths() + vm.notices == "");
  }
}

TEST_CASE("random streams from a VM change nothing outside or protected", "[once]") {
  VmDiskFixture vm(getuid());  // For root, no permission stands in for the policy.
  vm.on_host(kVmHostTree);
  const TreePicture guarded = guarded_part(vm.whole_host());
  const std::vector<std::string> names = {"a",     "b",      "f",       "keep",      "out",  "c",       ".git",
                                          "hooks", "config", ".claude", ".mcp.json", "HEAD", "key.pem", "file"};
  const std::vector<std::string> targets = {vm.scratch.path("host/outside"), "../outside", ".claude", "..", "keep"};
  std::mt19937 random(8);  // NOLINT(bugprone-random-generator-seed)
  int changed = 0;
  int rejected = 0;
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    CAPTURE(round);
    if (round % 5 == 0) vm.boot(kVmHostPolicy);  // In between, earlier rounds play a host that changes its files.
    std::map<std::string, ArchiveRecord> chosen;
    for (int count = 0; count < 4; ++count) {
      const std::string path = random_vm_path(random, names);
      const std::array choices = {forged_file(path), forged_folder(path, 0700 + random() % 0100), forged_removal(path),
                                  forged_link(path, targets[random() % targets.size()])};
      chosen[path] = choices.at(random() % choices.size());
      for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos && random() % 16 != 0;)
        chosen.emplace(path.substr(0, end), forged_folder(path.substr(0, end)));
    }
    std::vector<ArchiveRecord> records;
    for (const auto& [path, record] : chosen) records.push_back(record);
    std::ranges::shuffle(records, random);
    if (std::string& path = records[0].path; random() % 8 == 0) path[random() % path.size()] = "/.\0x"[random() % 4];
    vm.forge(records);

    const TreePicture before = vm.whole_host();
    try {
      vm.apply();
      changed += vm.whole_host() == before ? 0 : 1;
      refused += vm.denied.empty() ? 0 : 1;
    } catch (const Error& error) {
      ++rejected;
      REQUIRE_THAT(error.what(), has("not valid"));
      REQUIRE(tree_differences(vm.whole_host(), before) == "");
    }
    const TreePicture after = vm.whole_host();
    REQUIRE(tree_differences(guarded_part(after), guarded) == "");
    REQUIRE(std::ranges::none_of(after, [](const auto& entry) {
      return entry.first.find("staging") != std::string::npos ||
             (entry.first.starts_with("ws/.git/") && entry.second.starts_with(cat(S_IFLNK | 0777, ' ')));
    }));
  }
  CHECK(std::min({changed, rejected, refused}) > 30);
}

}  // namespace policyc::test
