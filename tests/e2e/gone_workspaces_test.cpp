// The caches and temporary folders of a workspace that has gone are removed, and nothing else is.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("the folders of a workspace that has gone are removed after a week and the user's decisions stay") {
  const World world(GENERATE(from_range(test_users())));
  world.write("home/keep/file", "kept");
  world.write("outside/policyc.toml", "network.allow = ['a.example']\ntask.setup = 'true'\n");
  world.prepare(R"(
    cd ../outside
    for name in gone resting recent; do (
      mkdir $name; cd $name; git init -q; cp ../policyc.toml .
      policyc trust
      policyc task -c "mkdir -p \$GOCACHE; ln -s ~/keep \$GOCACHE/link; touch {\$GOCACHE,\$TMPDIR}/of-$name"
      [ $name != resting ] || touch -h -d '8 days ago' ~/.cache/policyc/*.workspace $TMPDIR/policyc-*/*.workspace
    ) done
    cp -a gone copy; rm -rf gone recent)");
  const std::string left = R"(find ~/.cache $TMPDIR -name 'of-*' -printf '%f\n' | sort | uniq -c | xargs
    ls ~/.local/state/policyc/agents/tasks | cut -d. -f1 | uniq | wc -l; ls $TMPDIR/policyc-*/*.made | wc -l)";
  REQUIRE(world.outside(left).out == "2 of-gone 2 of-recent 2 of-resting\n3\n3\n");

  const Outcome outcome = world.inside("true");
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  CHECK(world.outside(left).out == "2 of-recent 2 of-resting\n2\n3\n");
  CHECK(world.read("home/keep/file") == "kept");
  CHECK(world.outside("cd ../outside; mv copy gone; cd gone; policyc explain host a.example").status == 0);
}

TEST_CASE("a command cannot have another workspace's folders removed") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("cd ../outside; policyc run -- true");
  const std::string age = R"(for label in ~/.cache/policyc/*.workspace )" + world.path("tmp") +
                          R"(/policyc-*/*.workspace; do touch -h -d '8 days ago' $label && echo aged; done)";
  CHECK(world.inside(age, {"--allow-write", "~"}).out.empty());
  CHECK(world.outside(age).out == "aged\naged\naged\naged\n");
}

TEST_CASE("the folders of a workspace that has gone stay while it has a run") {
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.outside(R"(
    cd ../outside; mkdir old; cd old
    coproc policyc run -c 'mkdir -p $GOCACHE; touch {$GOCACHE,$TMPDIR}/in-use; echo ready; read -r'
    run=$COPROC_PID; read -r <&"${COPROC[0]}"
    cd ..; mv old moved; touch -h -d '8 days ago' ~/.cache/policyc/*.workspace $TMPDIR/policyc-*/*.workspace
    sweep_from() { (mkdir $1; cd $1; policyc run -- true < /dev/null); find ~/.cache $TMPDIR -name in-use | wc -l; }
    sweep_from second
    echo >&"${COPROC[1]}"; wait $run
    # The supervisor, which shares the lock, exits a moment after the launcher.
    for try in {1..100}; do left=$(sweep_from later-$try); ((left == 0)) && break; sleep 0.1; done; echo $left)");
  CAPTURE(outcome.err);
  CHECK(outcome.out == "2\n0\n");
}

TEST_CASE("what is mounted in the cache of a workspace that has gone is left alone") {
  const World world;
  SKIP_UNLESS(world.outside("unshare -Urm mount --bind . .").status == 0, "this user cannot mount");
  world.write("home/keep/file", "kept");
  const Outcome outcome = world.outside(R"(
    mkdir ../outside/gone; cd ../outside/gone
    export cache=$(policyc run -c 'mkdir -p $GOCACHE/mounted; touch $GOCACHE/own; echo $GOCACHE')
    cd -  > /dev/null; rm -r ../outside/gone; touch -h -d '8 days ago' ~/.cache/policyc/*.workspace
    unshare -Ucm --keep-caps sh -c 'mount --bind ~/keep $cache/mounted &&
      setpriv --ambient-caps=-all --inh-caps=-all policyc run -- true'
    ls $cache)");
  CAPTURE(outcome.err);
  CHECK(outcome.out == "mounted\n");
  CHECK(world.exists("home/keep/file"));
}

}  // namespace policyc::test
