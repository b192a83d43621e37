#include "compiler/policy/limits.h"

#include "compiler/sources/layers.h"
#include "runtime/sandbox/cgroup.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

using namespace policyc;
using namespace policyc::test;

TEST_CASE("limits are read with their units") {
  CHECK(parse_timeout("10m") == 600'000U);
  CHECK(parse_timeout("1h30m") == 5'400'000U);
  CHECK(parse_timeout("1.5s") == 1500U);
  CHECK(parse_timeout("250ms") == 250U);
  CHECK(parse_memory("4GiB") == uint64_t{4} << 30);
  CHECK(parse_memory("1.5 GB") == 1'500'000'000U);
  CHECK(parse_process_count("512") == 512U);
  for (const char* text :
       {"", "10", "m", "0s", "-1s", "1e3s", "1..2s", "10min", "5m3", "366d", "99999999999999999999999h"}) {
    CAPTURE(text);
    CHECK(!parse_timeout(text));
  }
  for (const char* text : {"", "4", "4G", "4gib", "1MiB", "1GiB1MiB", "99999999TiB"}) {
    CAPTURE(text);
    CHECK(!parse_memory(text));
  }
  for (const char* text : {"", "0", "-1", "4194305"}) CHECK(!parse_process_count(text));
}

TEST_CASE("limits take the smallest of all layers and need no trust") {
  FakeFiles files;
  files.file("/admin.toml", "limits = { timeout = '1h', processes = 100 }")
      .file("/user.toml", "limits = { timeout = '90s', memory = '4GiB' }")
      .file("/ws/policyc.toml", "limits = { timeout = '2m', memory = '900MB', processes = 1000 }")
      .file("/flag.toml", "limits = { timeout = '1d', memory = '1GiB', processes = 200 }");
  const MergedLayers layers = merge_layers(files, {.workspace = "/ws", .home = "/home"},
                                           {.administrator_file = "/admin.toml",
                                            .user_file = "/user.toml",
                                            .policy_files = {"/flag.toml"},
                                            .is_trusted = [](const std::string&) { return false; }});
  REQUIRE(layers.problems.empty());
  CHECK(layers.untrusted.empty());
  CHECK(layers.settings.limits.timeout.value().origin.file == "/user.toml");
  CHECK(layers.settings.limits.memory.value().origin.file == "/ws/policyc.toml");
  CHECK(layers.settings.limits.processes.value().origin.file == "/admin.toml");
}

TEST_CASE("limits use a child of the caller's group under cgroup version 1") {
  FakeFiles files;
  files.file("/proc/self/cgroup", "4:cpu,memory:/docker/abc/job\n0::/\n")
      .file("/proc/self/mountinfo",
            "39 36 0:35 / /cg/pids rw - cgroup cgroup rw,pids\n"
            "40 36 0:36 /docker/abc /cg/memory rw shared:9 - cgroup cgroup rw,cpu,memory\n");
  CHECK(find_cgroup_site(files, "memory").value().parent == "/cg/memory/job");
  CHECK(!find_cgroup_site(files, "pids"));
}

TEST_CASE("limits use a sibling of the caller's group under cgroup version 2") {
  FakeFiles files;
  files.file("/proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n")
      .file("/cg/cgroup.subtree_control", "cpu memory pids\n")
      .file("/cg/app.slice/cgroup.subtree_control", "memory\n")
      .file("/cg/app.slice/term.scope/cgroup.subtree_control", "");
  files.file("/proc/self/cgroup", "0::/app.slice/term.scope\n");
  CHECK(find_cgroup_site(files, "memory").value().parent == "/cg/app.slice");
  CHECK(!find_cgroup_site(files, "pids"));  // Going further up would shed the slice's limits.
  files.file("/proc/self/cgroup", "0::/\n");
  CHECK(find_cgroup_site(files, "pids").value().parent == "/cg");
  files.file("/proc/self/cgroup", "0::/../other\n");
  CHECK(!find_cgroup_site(files, "memory"));
}
