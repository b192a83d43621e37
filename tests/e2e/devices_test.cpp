// Only the devices that a policy lists appear in the sandbox.
#include "base/text.h"
#include "tests/support/lacking.h"
#include "tests/support/ordinary_work.h"

namespace policyc::test {

TEST_CASE("listed devices appear in the sandbox and no others do") {
  NEEDS_FULL_ENGINE("the host's devices are visible, and refused");
  SKIP_UNLESS(getuid() == 0, "only root can make device nodes");
  const uid_t user = GENERATE(from_range(test_users()));
  const World world(user);
  world.write("outside/p.toml", R"([filesystem]
devices = ["/dev/gpu*", "/dev/dri", "/dev/serial/by-id/board", "/dev/absent"]
deny_write = ["/dev/gpu1"])");
  world.write("outside/steps", R"sh(
    for node in gpu0 dri/card0 serial/by-id/board gpu1 other absent; do
      policyc explain --policy ../outside/p.toml write /dev/$node | grep -o -m1 '^allow\|^deny' | tr '\n' ' '
      policyc run --policy ../outside/p.toml -c "test -c /dev/$node && head -c1 /dev/$node >/dev/$node && echo works || echo missing"
    done
    policyc run --policy ../outside/p.toml -c 'chmod 600 /dev/gpu0; rm -f /dev/gpu0; touch /dev/gpu9' 2>/dev/null
    stat -c %a /dev/gpu*)sh");
  // The host is a mount namespace with a /dev of its own, in which every node is /dev/zero by another name.
  Launch host = world.launch({"unshare", "--mount", "bash", "-ec",
                              cat(R"(
    mount -t tmpfs -o mode=755 tmpfs /dev; mkdir -p /dev/dri /dev/serial/by-id; ln -s ../../ttyX /dev/serial/by-id/board
    for node in null gpu0 gpu1 dri/card0 ttyX other; do mknod -m 666 /dev/$node c 1 5; done
    setpriv --clear-groups --reuid )",
                                  user, " --regid ", user, " bash ../outside/steps")});
  host.user = 0;
  CHECK(quiet_output(Process(host).finish()) ==
        "allow works\nallow works\nallow works\ndeny missing\ndeny missing\ndeny missing\n666\n666\n");
}

}  // namespace policyc::test
