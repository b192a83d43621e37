// What goes into a VM, and what comes back from an honest guest.
#include "tests/e2e/vm_disk_fixture.h"

namespace policyc::test {

TEST_CASE("a workspace goes into a VM and every kind of change comes back", "[once]") {
  VmDiskFixture vm(GENERATE(from_range(test_users())));
  vm.on_host(R"(mkdir -p src/deep gone/inner was-folder sealed empty
    for f in src/a src/deep/b gone/inner/c was-folder/d was-file tool same-size touched kept sealed/e $'odd\n\xff'
    do echo one > "$f"; done
    seq 200000 > large; ln -s src/a link; ln -s /nowhere dangling; touch -d 2001-02-03 kept; chmod 555 sealed)");
  vm.boot();
  REQUIRE(tree_differences(picture_of(vm.guest_folder + vm.workspace), picture_of(vm.workspace)) == "");
  const std::string inode = vm.on_host("stat -c %i kept");
  vm.in_guest(R"(echo two >> src/a; rm -r gone was-folder was-file; echo x > was-folder; mkdir -p was-file/x/y
    echo y > was-file/x/y/z; chmod 500 was-file/x; chmod +x tool; ln -sfn large link; mv src/deep moved; seq 9 >> large
    cp -p same-size t; echo two > same-size; touch -r t same-size; rm t; touch -d 2002-03-04 touched; chmod 700 empty
    chmod u+w sealed; rm sealed/e; echo f > sealed/f; chmod u-w sealed; ln tool hard; : > nothing)");
  vm.shut_down();
  CHECK(tree_differences(picture_of(vm.workspace), picture_of(vm.guest_folder + vm.workspace)) == "");
  CHECK(vm.on_host("stat -c %i kept") == inode);
  CHECK(vm.on_host("stat -c %h hard") == "1\n");
  CHECK(vm.denied_paths() + vm.notices == "");
}

TEST_CASE("special files and set-id bits do not cross a VM's disk", "[once]") {
  VmDiskFixture vm;
  vm.on_host("mkfifo pipe");
  vm.run("test ! -e pipe; mkfifo other; echo x > tool; chmod 6755 tool; mkdir open; chmod 1777 open");
  CHECK(vm.on_host("stat -c '%n %A' *") == "open drwxrwxrwx\npipe prw-r--r--\ntool -rwxr-xr-x\n");
}

TEST_CASE("nothing hidden is on a VM's disk and a removed folder keeps it", "[once]") {
  VmDiskFixture vm;
  vm.on_host(R"(mkdir -p app vault/public vault/inner-name; echo MARK-shown > app/code; echo MARK-key > app/key.pem
    echo MARK-vault > vault/secret-name; echo MARK-public > vault/public/note)");
  vm.boot("[filesystem]\ndeny_read = ['**/*.pem', 'vault']\nallow_read = ['vault/public']");
  const std::string bytes = read_archive_bytes(vm.image.get(), 0, vm.used);
  for (const char* shown : {"MARK-shown", "MARK-public"}) CHECK_THAT(bytes, has(shown));
  for (const char* hidden : {"MARK-key", "MARK-vault", "secret-name", "inner-name"}) CHECK_THAT(bytes, !has(hidden));
  vm.in_guest("cat vault/public/note; test ! -r app/key.pem; test ! -r vault; rm -rf app");
  vm.shut_down();
  CHECK(vm.on_host("ls app; cat app/key.pem vault/secret-name") == "key.pem\nMARK-key\nMARK-vault\n");
  CHECK(vm.denied_paths() == "app/key.pem");
}

TEST_CASE("a VM gets the writable roots and knows what it cannot change", "[once]") {
  VmDiskFixture vm;
  vm.on_host("mkdir ../out build src; echo a > src/a; echo 1 > ../log; echo '{}' > .mcp.json");
  SECTION("other roots") {
    vm.run("echo x > ../out/x; echo 2 >> ../log; test ! -e ../outside",
           cat("[filesystem]\ndeny_write = ['src']\nallow_write = ['", vm.scratch.path("host/out"), "', '",
               vm.scratch.path("host/log"), "']"));
    CHECK(vm.on_host("cat ../out/x ../log; ls -A ..") == "x\n1\n2\nhome\nlog\nout\noutside\nws\n");
    CHECK(vm.guest->roots().size() == 3);
    CHECK(std::set(vm.guest->locked().begin(), vm.guest->locked().end()) ==
          std::set{vm.workspace + "/.mcp.json", vm.workspace + "/src"});
  }
  SECTION("a read-only workspace") {
    vm.run("echo b >> src/a; echo c > new", "[filesystem]\nread_only = true");
    CHECK_FALSE(vm.guest->roots().at(0).is_writable);
    CHECK(vm.denied_paths() == "new src/a");
    CHECK(vm.read("src/a") + vm.read("new") == "a\n<absent>");
  }
  SECTION("one writable folder in it") {
    vm.run("echo o > build/o; echo c > new", "[filesystem]\nread_only = true\nallow_write = ['build']");
    CHECK(vm.guest->roots().at(0).is_writable);
    CHECK(vm.read("build/o") + vm.read("new") == "o\n<absent>");
  }
}

TEST_CASE("a workspace past the limits of a VM's disk is refused", "[once]") {
  VmDiskFixture vm;
  vm.on_host("touch a b c; truncate -s 3M large");
  CHECK_THROWS_WITH(vm.boot("", {.bytes = 2 << 20}), has("at most 2 MiB"));
  CHECK_THROWS_WITH(vm.boot("", {.entries = 3}), has("at most 3 files"));
  vm.on_host("mkdir -p $(printf 'd/%.0s' $(seq 129))");
  CHECK_THROWS_WITH(vm.boot(), has("128 levels"));
}

TEST_CASE("a VM's changes to protected paths are named and the rest come back", "[once]") {
  VmDiskFixture vm(GENERATE(from_range(test_users())));
  vm.on_host(
      "git init -q; mkdir -p .claude a/keep; echo '{}' > .claude/settings.json; echo k > a/keep/k; echo x > a/x");
  vm.run(R"(echo bad > .mcp.json; echo bad > .claude/settings.json; echo bad > .git/hooks/pre-commit; echo bad > HEAD
    ln -s ../../outside .git/refs/out; ln -s elsewhere .vscode; rm -r a; ln -s ../outside a; echo ok > fine
    echo /tmp > .git/commondir; chmod 300 .git)",
         "[filesystem]\ndeny_write = ['a/keep']");
  CHECK(vm.denied_paths() ==
        ".claude/settings.json .git .git/commondir .git/hooks/pre-commit .git/refs/out .mcp.json .vscode HEAD a");
  CHECK(vm.on_host("ls -A; cat .claude/settings.json a/keep/k; git status -s fine") ==
        ".claude\n.git\na\nfine\n{}\nk\n?? fine\n");
  vm.run("rm -r a .claude", "[filesystem]\ndeny_write = ['a/keep']");
  CHECK(vm.denied_paths() == ".claude/settings.json a/keep/k");
  CHECK(vm.read("a/x") + vm.read("a/keep/k") == "<absent>k\n");
}

TEST_CASE("a file that a VM moves to a refused name is not lost", "[once]") {
  VmDiskFixture vm;
  vm.on_host("mkdir notes; echo mine > notes/a; echo other > b");
  vm.run("mv notes .claude; mv b c");
  CHECK(vm.on_host("grep -r . | sort") == "c:other\nnotes/a:mine\n");
  CHECK(vm.denied.contains(".claude"));
}

TEST_CASE("a VM cannot reach a protected name by its case", "[once]") {
  VmDiskFixture vm;
  vm.boot();
  vm.policy.files.ignore_case_in_denies();
  vm.in_guest("echo bad > .MCP.json; echo ok > README");
  vm.shut_down();
  CHECK(vm.denied_paths() == ".MCP.json");
  CHECK(vm.on_host("ls -A") == "README\n");
}

TEST_CASE("git's work comes back from a VM without what would run a program", "[once]") {
  VmDiskFixture vm;
  const std::string start =
      "git init -q; echo a > a; git add a; git commit -qm first; git remote add origin https://example.com/r\n";
  const std::string check =
      "git fsck; git status -s; git log --format=%s; git remote; git config core.fsmonitor || true";
  SECTION("ordinary work") {
    vm.run(start);
    CHECK(vm.denied_paths() + vm.notices == "");
    vm.run("git remote add second https://example.com/s; git commit -qm next --allow-empty; git gc -q");
    CHECK(vm.denied_paths() + vm.notices == "");
    CHECK(vm.on_host(check) == "next\nfirst\norigin\nsecond\n");
  }
  SECTION("a bad key in a new repository") {
    vm.run(start + "git config core.fsmonitor ./evil");
    CHECK_THAT(vm.denied[".git/config"], has("fsmonitor"));
    CHECK(vm.on_host(check) == "first\norigin\n");
  }
  SECTION("the user's own config") {
    vm.on_host(start + "git config core.pager less");
    const std::string before = vm.read(".git/config");
    vm.run(GENERATE("git config core.pager ./evil", "rm .git/config", "rm -rf .git; echo 'gitdir: x' > .git",
                    "rm .git/config; ln -s ../a .git/config", "rm .git/config; mkdir .git/config"));
    CHECK_FALSE(vm.denied.empty());
    CHECK(vm.read(".git/config") == before);
  }
  SECTION("a worktree") {
    vm.on_host(start + "mkdir -p .claude/worktrees");
    vm.run(R"(git worktree add -q .claude/worktrees/w 2>&1
      sed -i "s|$GUEST||" .claude/worktrees/w/.git .git/worktrees/w/gitdir)");
    CHECK(vm.denied_paths() == "");
    CHECK(vm.on_host("git -C .claude/worktrees/w log --format=%s") == "first\n");
    vm.run("echo 'gitdir: ../../../evil' > .claude/worktrees/w/.git; echo ../../../evil > .git/worktrees/w/commondir");
    CHECK(vm.denied_paths() == ".claude/worktrees/w/.git .git/worktrees/w/commondir");
    vm.run("rm -r .claude/worktrees/w .git/worktrees/w");
    CHECK(vm.denied_paths() + vm.read(".git/worktrees/w/commondir") == "<absent>");
  }
  SECTION("a newly linked repository") {
    vm.on_host(start);
    vm.run("mkdir sub; cd sub; " + start + "cd ..; git add sub 2>&1; git -C sub config core.fsmonitor ./evil");
    CHECK_THAT(vm.notices, has("set aside"));
    CHECK_THAT(vm.read("sub/.git/config"), has("origin") && !has("evil"));
  }
}

TEST_CASE("nested settings that a VM made stay its own", "[once]") {
  VmDiskFixture vm;
  vm.run("mkdir sub; echo 1 > sub/.mcp.json");
  CHECK_THAT(vm.notices, has("sub/.mcp.json"));
  SKIP_UNLESS(identify(AT_FDCWD, vm.workspace)->born != 0, "the file system records no birth times");
  vm.run("echo 2 > sub/.mcp.json");
  vm.run("echo 3 > sub/.mcp.json");
  CHECK(vm.read("sub/.mcp.json") == "3\n");
}

TEST_CASE("what the host changed while a VM ran is kept", "[once]") {
  VmDiskFixture vm;
  vm.on_host("mkdir d swapped dropped; for f in both edited deleted alike d/old dropped/f; do echo 0 > $f; done");
  vm.boot();
  vm.in_guest(R"(for f in both deleted new swapped/file dropped/g; do echo g > $f; done; echo s > alike
    rm -r edited d; echo taken > both.from-vm)");
  vm.on_host(R"(for f in both edited new d/new; do echo h > $f; done; echo s > alike; rm -r deleted dropped
    rmdir swapped; ln -s ../outside swapped)");
  vm.shut_down();
  CHECK(vm.on_host("grep -r . | LC_ALL=C sort") ==
        "alike:s\nboth.2.from-vm:g\nboth.from-vm:taken\nboth:h\nd/new:h\ndeleted.from-vm:g\ndropped/g:g\nedited:h\n"
        "new.from-vm:g\nnew:h\nswapped.from-vm/file:g\n");
  CHECK(vm.scratch.read("host/outside/file") == "outside");
  CHECK_THAT(vm.notices, has("both.2.from-vm") && has("edited changed outside the VM") && !has("alike"));
}

}  // namespace policyc::test
