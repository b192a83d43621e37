// Wide policies that people write, such as a writable home, keep their denies.
#include "base/text.h"
#include "tests/support/ordinary_work.h"

namespace policyc::test {

TEST_CASE("with the home writable a denied folder in it holds and new files work") {
  const World world(GENERATE(from_range(test_users())));
  world.write("home/.ssh/id", "key");
  const Lines flags = {"--policy",
                       world.write("outside/p.toml", "[filesystem]\nallow_write = ['~']\ndeny_read = ['~/.ssh']\n")};
  CHECK(quiet_output(world.inside("mkdir ~/notes && echo a > ~/notes/a && echo b > ~/b && cat ~/notes/a ~/b", flags)) ==
        "a\nb\n");
  for (const char* action : {"cat ~/.ssh/id", "echo key > ~/.ssh/authorized_keys", "mv ~/.ssh ~/open"}) {
    INFO(action);
    CHECK(world.inside(action, flags).status != 0);
    CHECK(world.outside(action).status == 0);
  }
}

TEST_CASE("a dotfile that links into the workspace is read as usual and protected at both ends") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/dotfiles/bashrc", "echo mine\n");
  world.prepare("ln -s ../ws/dotfiles/bashrc ~/.bashrc");
  const Lines flags = {"--allow-write", world.path("home")};
  CHECK(quiet_output(world.inside(". ~/.bashrc && touch dotfiles/other", flags)) == "mine\n");
  for (const char* action :
       {"echo x >> ~/.bashrc", "echo x >> dotfiles/bashrc", "mv dotfiles moved", "ln -sfn /dev/null ~/.bashrc"}) {
    INFO(action);
    CHECK(world.inside(action, flags).status != 0);
    CHECK(world.outside(action).status == 0);
  }
}

TEST_CASE("a report is not written through a link in the workspace") {
  const World world;
  world.write("outside/file", "kept");
  quiet_output(world.inside("ln -s ../outside/file report.jsonl"));
  CHECK(world.inside("true", {"--report", "report.jsonl"}).status == 125);
  CHECK(world.read("outside/file") == "kept");
}

}  // namespace policyc::test
