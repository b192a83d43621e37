#include "runtime/vm/system_view.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "runtime/engines/host_probe.h"
#include "runtime/vm/host_tools.h"
#include "runtime/vm/jail.h"
#include "runtime/vm/view_server.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

FilePolicy policy_hiding(const Scratch& scratch) {
  const auto rule = [&](PathEffect effect, const char* path) {
    return PathRule{effect, PathPattern(scratch.path(path)),
                    Rule{"filesystem.key", path, {"policyc.toml", 1, Layer::kProject}}};
  };
  return {{rule(PathEffect::kDenyRead, "root/secret"), rule(PathEffect::kAllowRead, "root/secret/open")}, {}, Places{}};
}

TEST_CASE("a guest sees the system folders and what is reopened, and nothing else") {
  SKIP_UNLESS(open_without_links(AT_FDCWD, "/", O_PATH), "openat2 is refused, as it is to root in a sandbox");
  const Scratch scratch;
  const std::string open = scratch.write("root/secret/open", "yes");
  const std::string other = scratch.write("root/other", "no");
  const FilePolicy policy = policy_hiding(scratch);
  const SystemView view(policy, "");
  CHECK(view.status("/etc/passwd"));
  CHECK(*view.read(open, view.status(open)->st_ino, 0, 10) == "yes");
  CHECK(view.status(other).error() == ENOENT);
  CHECK(view.list(scratch.path("root"))->size() == 1);
  CHECK(view.status("/proc/self").error() == ENOENT);
}

TEST_CASE("a wildcard shows a guest its matches, and not the folder around them") {
  SKIP_UNLESS(open_without_links(AT_FDCWD, "/", O_PATH), "openat2 is refused, as it is to root in a sandbox");
  const Scratch scratch;
  const std::string match = scratch.write("home/a.md", "yes");
  const std::string other = scratch.write("home/diary", "no");
  const Rule rule{"filesystem.allow_read", "~/*.md", {"policyc.toml", 1, Layer::kProject}};
  const FilePolicy policy({{PathEffect::kAllowRead, PathPattern(scratch.path("home"), "*.md"), rule}}, {match}, {});
  const SystemView view(policy, "");
  CHECK(view.status(match));
  CHECK(view.status(other).error() == ENOENT);
  CHECK(view.list(scratch.path("home"))->size() == 1);
}

TEST_CASE("a home inside a system folder is left out of a guest, but for what is reopened") {
  SKIP_UNLESS(open_without_links(AT_FDCWD, "/", O_PATH), "openat2 is refused, as it is to root in a sandbox");
  const Rule rule{"filesystem.allow_read", "~/env", {"policyc.toml", 1, Layer::kProject}};
  const FilePolicy policy({{PathEffect::kAllowRead, PathPattern("/usr/bin/env"), rule}}, {}, {});
  REQUIRE(SystemView(policy, "").status("/usr/bin/id"));
  const SystemView view(policy, "", {.home = "/usr/bin", .state = "/usr/share"});
  CHECK(view.status("/usr/bin/id").error() == ENOENT);
  CHECK(view.status("/usr/bin/env"));
  CHECK(view.list("/usr/bin")->size() == 1);
  const std::vector<FolderEntry> around = *view.list("/usr");
  CHECK(std::ranges::count(around, "share", &FolderEntry::name) == 0);
  CHECK(SystemView(policy, "", {.home = "/"}).status("/usr/bin/id"));
}

TEST_CASE("no tool for a VM comes from a read-only workspace, or from another program's part of /tmp") {
  const Scratch scratch;
  Policy policy;
  policy.places.workspace = scratch.path("ws");
  policy.files.share_folder(scratch.path("tmp"), [](const std::string&) { return false; });
  for (const char* name : {"ws/bin/xz", "tmp/theirs/xz"}) {
    const std::string tool = scratch.write(name, "");
    REQUIRE_FALSE(policy.files.write(tool).allowed());
    CHECK(is_replaceable(policy, tool));
  }
  CHECK_FALSE(is_replaceable(policy, scratch.write("home/bin/xz", "")));
}

TEST_CASE("a monitor cannot change the times or attributes of the user's files") {
  SKIP_UNLESS(host_facts().landlock_abi >= kOldestLandlockAbi, "needs Landlock");
#ifdef __x86_64__
  const Scratch scratch;
  const std::string file = scratch.write("notes", "");
  const auto refusals = [&] {
    int count = 0;
    for (const long call : {SYS_utime, SYS_utimes}) count += syscall(call, file.c_str(), nullptr) < 0 && errno == EPERM;
    return count + (syscall(SYS_removexattr, file.c_str(), "user.absent") < 0 && errno == EPERM);
  };
  REQUIRE(refusals() == 0);
  auto [output, writer] = make_pipe();
  const JailedProcess monitor({.files = {-1, writer.get(), writer.get()}}, [&] { tell(cat(refusals(), " refused")); });
  writer.reset();
  CHECK_THAT(*read_all(output.get(), 4096), has("3 refused"));
#endif
}

TEST_CASE("a guest's root gives no hidden file, no link's target and nothing of /proc") {
  SKIP_UNLESS(open_without_links(AT_FDCWD, "/", O_PATH), "openat2 is refused, as it is to root in a sandbox");
  const Scratch scratch;
  struct stat key {};
  REQUIRE(stat(scratch.write("root/secret/key", "no").c_str(), &key) == 0);
  scratch.write("root/secret/open", "yes");
  REQUIRE(symlink("secret", scratch.path("root/link").c_str()) == 0);
  const FilePolicy policy = policy_hiding(scratch);
  const SystemView view(policy, scratch.path("root"));
  CHECK(view.status("/secret/open"));
  CHECK(view.list("/secret").error() == EACCES);
  CHECK(view.status("/secret/key").error() == EACCES);
  CHECK(view.read("/secret/key", key.st_ino, 0, 10).error() == EACCES);
  CHECK(*view.link_target("/link") == "secret");
  CHECK_FALSE(view.list("/link"));
  CHECK(view.read("/link/key", key.st_ino, 0, 10).error() == ELOOP);
  CHECK(view.read("/secret/open", key.st_ino, 0, 10).error() == ESTALE);
  CHECK(SystemView(policy, "/").status("/proc/version").error() == ENOENT);
}

TEST_CASE("the file server refuses writes, names that leave a folder, unknown nodes and oversized requests") {
  SKIP_UNLESS(open_without_links(AT_FDCWD, "/", O_PATH), "openat2 is refused, as it is to root in a sandbox");
  const Scratch scratch;
  scratch.write("root/file", "");
  const FilePolicy policy = policy_hiding(scratch);
  std::string requests = "?";
  const auto ask = [&](uint32_t opcode, uint64_t node, const std::string& body) {
    const fuse_in_header header{
        .len = static_cast<uint32_t>(sizeof header + body.size()), .opcode = opcode, .nodeid = node};
    requests.append(reinterpret_cast<const char*>(&header), sizeof header).append(body);
  };
  ask(FUSE_LOOKUP, 1, "file");
  ask(FUSE_LOOKUP, 1, "..");
  ask(FUSE_LOOKUP, 1, "../root");
  ask(FUSE_GETATTR, 99, "");
  ask(FUSE_UNLINK, 1, "file");
  ask(FUSE_LOOKUP, 1, std::string(kLargestViewRequest, 'x'));
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  const UniqueFd guest(ends[0]);
  const UniqueFd host(ends[1]);
  REQUIRE(write_all(guest.get(), requests));
  serve_view(SystemView(policy, scratch.path("root")), host.get());
  shutdown(host.get(), SHUT_WR);

  const std::string replies = *read_all(guest.get(), 1 << 16);
  std::vector<int> errors;
  fuse_out_header reply{};
  for (size_t at = sizeof(ViewGreeting); at < replies.size(); at += reply.len) {
    std::memcpy(&reply, replies.data() + at, sizeof reply);
    errors.push_back(-reply.error);
  }
  CHECK(errors == std::vector{0, EINVAL, EINVAL, ESTALE, ENOSYS});
  CHECK(scratch.exists("root/file"));
}

}  // namespace
}  // namespace policyc::test
