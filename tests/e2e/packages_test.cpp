// The .deb and the tarball each hold a working policyc.
#include "tests/support/container.h"
#include "tests/support/installed.h"

using namespace policyc;
using namespace policyc::test;

namespace {

/// Leaves the package in `outside`. It is made as the caller, since the user may be unable to enter the build folder.
void make_package(const World& world, const std::string& generator) {
  Launch pack =
      world.launch({"bash", "-c", R"(umask 077; cpack --config "$1" -G "$2" -B "$3" && chmod a+r "$3"/policyc*)",
                    "pack", build_path("CPackConfig.cmake"), generator, world.path("outside")});
  pack.user = getuid();
  const Outcome outcome = Process(pack).finish();
  INFO(outcome.out << outcome.err);
  REQUIRE(outcome.status == 0);
}

}  // namespace

TEST_CASE("installed from the .deb, policyc sandboxes a command and installs its hooks", "[once]") {
  SKIP_UNLESS(!in_test_container(), "CPack writes to the build folder, which is read-only here");
  SKIP_UNLESS(have_program("dpkg"), "dpkg is not installed");
  World world;
  make_package(world, "DEB");
  CHECK(world.outside("dpkg-deb -f ../outside/*.deb Package Depends").out == "Package: policyc\n");
  CHECK(world.outside("dpkg-deb -c ../outside/*.deb | grep -Ev '^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--) root/root'").out ==
        "");

  const std::string dpkg = "dpkg --root=$HOME/root --log=/dev/null --force-not-root ";
  world.prepare("mkdir -p ~/root/var/lib/dpkg/updates; touch ~/root/var/lib/dpkg/status\n" + dpkg +
                "-i ../outside/*.deb");
  CHECK_THAT(world.outside("zcat ~/root/usr/share/man/man1/policyc.1.gz").out, has(".TH POLICYC 1"));
  CHECK_THAT(world.outside("readelf -Sl ~/root/usr/bin/policyc").out,
             has(".text") && !has(".symtab") && !has("INTERP"));
  CHECK(world.exists("home/root/usr/share/zsh/vendor-completions/_policyc"));
  CHECK_THAT(world.read("home/root/usr/share/doc/policyc/copyright"), has("Apache License 2.0"));
  CHECK_THAT(world.read("home/root/usr/share/doc/policyc/third-party/libseccomp-dev"), has("LGPL"));
  CHECK_THAT(world.outside("cat ~/root/usr/share/doc/policyc/third-party/*-unicode").out, has("Unicode"));
  check_installed_copy(world, "home/root/usr");

  world.prepare(dpkg + "--purge policyc");
  CHECK_FALSE(world.exists("home/root/usr"));
}

TEST_CASE("unpacked from the tarball, policyc sandboxes a command and installs its hooks", "[once]") {
  SKIP_UNLESS(!in_test_container(), "CPack writes to the build folder, which is read-only here");
  World world;
  make_package(world, "TGZ");
  world.prepare("mkdir ~/.local; tar -xf ../outside/*.tar.gz --no-same-owner --strip-components=1 -C ~/.local");
  CHECK(world.exists("home/.local/share/man/man1/policyc.1"));
  CHECK(world.exists("home/.local/share/zsh/site-functions/_policyc"));
  CHECK(world.exists("home/.local/share/doc/policyc/copyright"));
  check_installed_copy(world, "home/.local");
}
