// Which folder is the workspace, and that one run cannot widen the next by changing it.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("damaging a repository does not move the workspace outwards") {
  const World world(GENERATE(from_range(test_users())));
  const std::string damage = GENERATE("rm .git/HEAD", "rm .git/HEAD; chmod +t .", "rm -rf .git", "mv .git gone");
  CAPTURE(damage);
  world.prepare("git init -q . && git init -q p");
  world.outside(cat("cd p && policyc run -c ", shell_word(damage)));
  world.outside("cd p && policyc run -- touch inner ../outer");
  CHECK(world.exists("ws/p/inner"));
  CHECK_FALSE(world.exists("ws/outer"));
}

TEST_CASE("a repository in the home folder or a sticky folder is not the workspace of those below it") {
  const World world(GENERATE(from_range(test_users())));
  const std::string top = GENERATE("home", "outside");
  world.prepare(cat("chmod +t ../outside && cd ../", top, " && git init -q . && mkdir p"));
  world.outside(cat("cd ../", top, "/p && policyc run -- touch inner ../outer"));
  CHECK(world.exists(top + "/p/inner"));
  CHECK_FALSE(world.exists(top + "/outer"));
}

TEST_CASE("a policy above the workspace tightens it and grants nothing") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q . && mkdir sub && echo 1 > secret && echo 2 > sub/.env && echo 3 > sub/secret");
  world.write("ws/policyc.toml", "[filesystem]\ndeny_read = ['secret', '**/.env']\nallow_write = ['~']\n");
  REQUIRE(world.outside("policyc trust && cd sub && policyc run -- mkdir .git").status == 0);

  const Outcome outcome = world.outside("cd sub && policyc run -c 'cat ../secret .env secret; touch ~/new ../new'");
  CHECK(outcome.out == "3\n");
  CHECK_FALSE(world.exists("home/new"));
  CHECK_FALSE(world.exists("ws/new"));
  CHECK(world.outside("cd sub && policyc run -- true").err.empty());
}

TEST_CASE("a policy that another user may have left above the workspace is ignored") {
  SKIP_UNLESS(getuid() == 0, "only root can make files for two users");
  const World world(0);
  const std::string change = GENERATE(cat("chown ", ordinary_user(), " policyc.toml"), std::string("chmod 1777 ."));
  world.prepare("mkdir sub && echo 'filesystem.read_only = true' > policyc.toml");
  const std::string attempt = "policyc run --workspace sub -- touch sub/new";
  REQUIRE(world.outside(attempt).status == 1);
  world.prepare(change);
  CHECK(world.outside(attempt).status == 0);
}

}  // namespace policyc::test
