// An installed policyc needs nothing of the clone that it was built from.
#include "tests/support/installed.h"

namespace policyc::test {

TEST_CASE("installed from a clone that is then deleted policyc sandboxes a command and installs its hooks") {
  World world;
  // Copied as the caller, since the user may be unable to enter the checkout. There is no network here, so the pinned
  // source archives go along.
  Launch copy = world.launch({"bash", "-c", R"sh(set -e
    git config --global safe.directory '*'
    git clone -q --bare --no-local . "$1/policyc.git"
    cp -rL "$(sed -n 's/^POLICYC_SOURCE_CACHE:PATH=//p' "$2")" "$1/sources"
    rm ~/.gitconfig
    chown -R --reference="$1" "$1")sh",
                              "copy", world.path("outside"), build_path("CMakeCache.txt")});
  copy.folder = source_path("");
  copy.user = getuid();
  REQUIRE(Process(copy).finish().status == 0);

  world.prepare(cat("git clone -q file://", world.path("outside/policyc.git"), R"( ~/clone
    cd ~/clone
    mkdir .cache
    mv ../../outside/sources .cache/
    scripts/demo
    cmake --install build --prefix ~/prefix)"));

  // With no executable given, the action builds its own checkout, which here has little left to do.
  world.write("ws/policyc.toml", "[[test]]\nread = \"~/.ssh/id\"\nexpect = \"deny\"\n");
  world.prepare(R"(git init -q
    RUNNER_TEMP=$TMPDIR /usr/bin/python3 ~/clone/tests/support/run_action.py ~/clone/integrations/github
    rm -rf policyc.toml ~/clone ../outside/policyc.git)");
  CHECK_THAT(world.read("tmp/summary"), has("policyc test: passed"));

  CHECK(world.exists("home/prefix/share/man/man1/policyc.1"));
  check_installed_copy(world, "home/prefix");
}

}  // namespace policyc::test
