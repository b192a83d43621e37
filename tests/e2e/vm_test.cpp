// The VM launcher up to the boot, with a made-up kernel and a script in the monitor's place. tests/slow boots real
// ones.
#include <sys/stat.h>

#include "base/text.h"
#include "runtime/vm/machine.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// `overlay` needs `helper`, which is compressed. The kernel is a gzipped ELF file behind an x86 boot header.
void make_up_kernel(World& world) {
  world.prepare(R"(
    mkdir -p ../outside/k/{boot,lib/modules/9.1/kernel} && cd ../outside/k
    printf '\177ELFthe kernel' | gzip >payload
    perl -e 'local $/; $p = <STDIN>; $h = "\0" x 1024; substr($h, 0x1f1, 1) = "\1"; substr($h, 0x202, 4) = "HdrS";
             substr($h, 0x24c, 4) = pack("V", length $p); print $h, $p' <payload >boot/vmlinuz-9.1
    cd lib/modules/9.1
    printf 'kernel/%s.ko\n' virtio_mmio virtio_blk fuse virtio_console vmw_vsock_virtio_transport >modules.builtin
    printf 'kernel/%s.ko\n' overlay helper >modules.order
    printf '\177ELF\0depends=helper\0' >kernel/overlay.ko
    printf '\177ELF\0depends=\0' | gzip >kernel/helper.ko.gz)");
  world.environment["POLICYC_VM_KERNEL"] = world.path("outside/k");
}

void stand_in_for_firecracker(const World& world, const std::string& script, const char* folder = "bin") {
  chmod(world.write(cat(folder, "/firecracker"), "#!/bin/bash\n" + script).c_str(), 0755);
}

bool can_stand_in_for_firecracker(const World& world) {
  return !have_program("firecracker") &&
         world.outside("[ $(uname -m) = x86_64 ] && unshare -Urm mount -t tmpfs x /run").status == 0;
}

constexpr const char* kCannotStandIn = "needs x86-64, user namespaces, and no real Firecracker";

Outcome start_firecracker(const World& world) { return world.inside("touch ran", {"--engine", "firecracker"}); }

TEST_CASE("Firecracker's configuration is valid under its API, and has no network device", "[once]") {
  const std::string api = shared_path("facts/firecracker-api.yaml");
  SKIP_UNLESS(access(api.c_str(), R_OK) == 0, "Firecracker's API description is not beside the checkout");
  const auto validate = [&](const std::string& configuration) {
    return Process({.argv = {"/usr/bin/python3", source_path("tests/support/validate_firecracker.py"), api},
                    .input = configuration})
        .finish();
  };
  std::string configuration = firecracker_configuration({.memory_mib = 512, .processors = 2});
  const Outcome outcome = validate(configuration);
  SKIP_UNLESS(outcome.err.find("ModuleNotFoundError") == std::string::npos,
              "needs python3-yaml and python3-jsonschema");
  CHECK(outcome.out == "valid\n");
  CHECK_THAT(configuration, !has("network") && !has("mmds"));
  CHECK_THAT(validate(configuration.replace(configuration.find("boot_args"), 4, "boat")).out, has("invalid"));
}

TEST_CASE("a monitor gets the uncompressed kernel and the modules in order, and its failure is shown as text",
          "[once]") {
  World world;
  SKIP_UNLESS(can_stand_in_for_firecracker(world), kCannotStandIn);
  make_up_kernel(world);
  stand_in_for_firecracker(world, R"(
    tail -c +5 /proc/self/fd/3; echo
    head -c 2000 /proc/self/fd/4 | tr -d '\0' | tr '\n' ' ' | grep -ao 'helper overlay' | head -1
    grep -o uds_path.* "$3"; test -S /run/vsock_1 && test -S /run/vsock_2 && echo listening
    printf '\033[31m\n')");
  const Outcome outcome = start_firecracker(world);
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err,
             has("| the kernel\n") && has("| helper overlay\n") && has("/run/vsock") && has("| listening"));
  CHECK_THAT(outcome.err, has("\\x1b[31m") && has("the workspace is as it was"));
}

TEST_CASE("a monitor reaches no file of the user's, no variable and no network", "[once]") {
  World world;
  SKIP_UNLESS(can_stand_in_for_firecracker(world), kCannotStandIn);
  make_up_kernel(world);
  world.write("home/notes", "private\n");
  world.environment["COLOUR"] = "mauve";
  const std::string script = cat("cd ", world.path(), R"(
    cat home/notes; echo "$COLOUR"; touch ws/made && echo wrote; chmod 600 home/notes && echo changed
    perl -e 'socket(S, 2, 1, 0) and print "opened\n"'; echo tried)");
  REQUIRE(world.outside(script).out == "private\nmauve\nwrote\nchanged\nopened\ntried\n");
  stand_in_for_firecracker(world, cat("exec 2>/dev/null\n", script));
  CHECK_THAT(start_firecracker(world).err,
             has("| tried") && !has("private") && !has("mauve") && !has("wrote") && !has("changed") && !has("opened"));
}

TEST_CASE("neither the monitor nor the kernel comes from where a command can write", "[once]") {
  World world;
  SKIP_UNLESS(can_stand_in_for_firecracker(world), kCannotStandIn);
  make_up_kernel(world);
  stand_in_for_firecracker(world, "echo planted", "ws");
  world.environment["PATH"] += cat(':', world.path("ws"));
  Outcome outcome = start_firecracker(world);
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("install the firecracker package") && !has("planted"));
  CHECK_FALSE(world.exists("ws/ran"));

  stand_in_for_firecracker(world, "echo started");
  world.prepare("cp -r ../outside/k .");
  world.environment["POLICYC_VM_KERNEL"] = world.path("ws/k");
  CHECK_THAT(start_firecracker(world).err, has("kernel cannot come from there") && !has("started"));
  world.environment["POLICYC_VM_KERNEL"] = world.path("home");
  CHECK_THAT(start_firecracker(world).err, has("has no readable boot/vmlinuz-VERSION"));
}

TEST_CASE("first runs share one cached kernel, the last three are kept, and clean removes them", "[once]") {
  World world;
  SKIP_UNLESS(can_stand_in_for_firecracker(world), kCannotStandIn);
  make_up_kernel(world);
  stand_in_for_firecracker(world, "tail -c +5 /proc/self/fd/3");
  CHECK(world
            .outside(R"(
    for i in 1 2 3; do policyc run --engine firecracker -- true & done 2>&1 | grep -o '| the kernel' | wc -l
    ls ~/.local/state/policyc/vm/*.vmlinux | wc -l
    printf '\177ELFanother' >$POLICYC_VM_KERNEL/boot/vmlinuz-9.1
    policyc run --engine firecracker -- true 2>&1 | grep -o another)")
            .out == "3\n1\nanother\n");
  CHECK(world
            .outside(R"(
    for i in a bb ccc; do
      printf '\177ELFkernel %s' $i >$POLICYC_VM_KERNEL/boot/vmlinuz-9.1
      policyc run --engine firecracker -- true 2>/dev/null
    done
    cd ~/.local/state/policyc/vm; grep -aho 'kernel .*\|another' *.vmlinux | sort; ls *.modules *.qemu | wc -l)")
            .out == "kernel a\nkernel bb\nkernel ccc\n6\n");
  CHECK(world.policyc({"clean"}).status == 0);
  CHECK(world.exists("home/.local/state/policyc/vm"));
  CHECK(world.policyc({"clean", "--all"}).status == 0);
  CHECK_FALSE(world.exists("home/.local/state/policyc/vm"));
}

}  // namespace
}  // namespace policyc::test
