// A workspace's private package caches, and how they are seeded from the user's.
#include "base/text.h"
#include "tests/support/lacking.h"
#include "tests/support/ordinary_work.h"
#include "tests/support/test_server.h"

namespace policyc::test {

TEST_CASE("a workspace's caches last between runs and no other workspace can change them") {
  const World world(GENERATE(from_range(test_users())));
  const std::string cache =
      quiet_output(world.inside(R"(mkdir -p "$GOCACHE" && echo kept > "$GOCACHE/a"; printf %s "$GOCACHE")"));
  CHECK(cache.starts_with(world.path("home/.cache/policyc/")));
  CHECK(quiet_output(world.inside(R"(cat "$GOCACHE/a")")) == "kept\n");
  CHECK(world.policyc({"explain", "write", cache + "/a"}).out.starts_with("allow"));

  const Outcome other =
      world.outside(cat("cd ../outside; policyc run --allow-write ~ -c 'echo changed > ", cache, "/a'"));
  CHECK_THAT(other.err, has(lacks_listener() ? "Read-only file system" : "other workspaces' caches"));
  CHECK(quiet_output(world.inside(R"(cat "$GOCACHE/a")")) == "kept\n");
}

TEST_CASE("caches go in the temporary folder when the home cannot hold them") {
  World world;
  Lines flags;
  SECTION("it is read-only") { world.prepare("chmod 555 ~"); }
  SECTION("it is missing") { world.environment["HOME"] = "/nonexistent"; }
  SECTION("its cache folder is hidden") { flags = {"--deny-read", world.path("home/.cache")}; }
  SECTION("the folder of all caches is a link") {
    world.prepare("mkdir ~/.cache; ln -s ../../outside ~/.cache/policyc");
  }
  CHECK(quiet_output(world.inside(R"(mkdir -p "$UV_CACHE_DIR" && printf %s "$UV_CACHE_DIR")", flags))
            .starts_with(world.path("tmp/policyc-")));
  CHECK(world.outside("ls -A ../outside").out.empty());
}

TEST_CASE("a policy that sets a cache variable or opens the user's cache wins") {
  World world;
  world.environment["PIP_CACHE_DIR"] = world.path("ws/pip");
  const std::string policy = world.write("outside/p.toml", R"(filesystem.allow_write = ["~/.cargo", "~/.cache/uv"]
environment.set = { GOCACHE = "/chosen" })");
  CHECK(quiet_output(
            world.inside("echo $GOCACHE ${CARGO_HOME-unset} $UV_CACHE_DIR $PIP_CACHE_DIR", {"--policy", policy})) ==
        cat("/chosen unset ", world.path("home/.cache/uv"), ' ', world.path("ws/pip"), '\n'));
}

TEST_CASE("the user's browsers and tool settings are found through the private cache and stay read-only") {
  const World world;
  world.write("home/.cache/ms-playwright/chromium-1/chrome", "browser\n");
  world.write("home/.gradle/gradle.properties", "mirror\n");
  CHECK(quiet_output(world.inside(R"(cd "$XDG_CACHE_HOME/ms-playwright" && mkdir firefox-1 &&
    cat chromium-1/chrome "$GRADLE_USER_HOME/gradle.properties")")) == "browser\nmirror\n");
  CHECK(world.inside(R"(echo changed > "$XDG_CACHE_HOME/ms-playwright/chromium-1/chrome")").status != 0);
  CHECK(world.read("home/.cache/ms-playwright/chromium-1/chrome") == "browser\n");

  world.write("home/.cache/ms-playwright/webkit-1/run", "later\n");
  CHECK(quiet_output(world.inside(R"(cat "$XDG_CACHE_HOME/ms-playwright/webkit-1/run")")) == "later\n");
}

TEST_CASE("seeding a cache follows no planted link and copies nothing hidden") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/Cargo.toml", "");
  world.prepare("mkdir sub");
  quiet_output(world.inside(R"(ln -s "$PWD/sub" "$GRADLE_USER_HOME")"));
  world.write("home/.gradle/gradle.properties", "mirror\n");
  world.write("home/.cargo/registry/index/open", "open\n");
  world.write("home/.cargo/registry/index/secret", "secret\n");
  CHECK(quiet_output(world.inside(R"(ls -A "$CARGO_HOME/registry/index")",
                                  {"--deny-read", world.path("home/.cargo/registry/index/secret")})) == "open\n");
  CHECK(world.outside("ls -A sub").out.empty());
}

TEST_CASE("clean removes one workspace's files or all of them whatever a command left there") {
  const World world(GENERATE(from_range(test_users())));
  world.write("home/keep/file", "kept");
  world.prepare("chmod 555 ~/keep; cd ../outside; policyc run -c 'touch $TMPDIR/other'");
  quiet_output(world.inside(R"sh(set -e
    mkdir -p "$GOMODCACHE/locked/inner" && cd "$GOMODCACHE"
    head -c 2M /dev/zero > locked/inner/big; chmod 0 locked/inner; chmod 555 locked
    ln -s ~/keep link; rmdir "$TMPDIR"; ln -s ~/keep "$TMPDIR"
    mkdir -p "$(printf 'd/%.0s' {1..300})")sh"));
  const std::string kept = exact_state(world, "home/keep");
  const std::string count = "find ~/.cache/policyc $TMPDIR/policyc-* -mindepth 1 -maxdepth 1 | wc -l";
  REQUIRE(world.outside(count).out == "10\n");

  CHECK_THAT(quiet_output(world.outside("ulimit -n 100; policyc clean")), has("Freed") && has("MiB"));
  CHECK(world.outside(count).out == "5\n");
  CHECK(quiet_output(world.policyc({"clean"})) == "Nothing to remove.\n");
  quiet_output(world.policyc({"clean", "--all"}));
  CHECK(world.outside(count).out == "0\n");
  CHECK(exact_state(world, "home/keep") == kept);
}

TEST_CASE("npm installs from a registry or from the user's cache and leaves that cache alone") {
  SKIP_UNLESS(have_program("npm"), "needs npm");
  const World world;
  const TestServer registry(world.path("outside"));
  const std::string url = "http://" + registry.at("localhost");
  world.write("home/.npmrc",
              cat("registry=", url, "\naudit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\n"));
  world.write("ws/package.json", "{}");
  world.prepare(cat(R"sh(cd ../outside; mkdir package
    for name in old new; do
      echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > package/package.json
      echo "console.log('$name')" > package/index.js; tar -czf $name.tgz package
    done
    cd ../ws; npm install )sh",
                    url, "/old.tgz; rm -r node_modules"));
  const std::string before = exact_state(world, "home/.npm");

  CHECK_THAT(quiet_output(world.inside("npm ci && node -e 'require(`old`)'")), has("\nold\n"));
  const Outcome added = world.inside(cat("npm install ", url, "/new.tgz && node -e 'require(`new`)'"),
                                     {"--allow-host", registry.at("localhost")});
  CHECK_THAT(quiet_output(added), has("\nnew\n"));
  CHECK(added.err.empty());
  CHECK(world.inside(R"(find "$npm_config_cache/_cacache/content-v2" -type l -exec truncate -s 0 {} +)").status != 0);
  CHECK(exact_state(world, "home/.npm") == before);
}

TEST_CASE("pip installs into a venv with a cache of the workspace's own") {
  const World world;
  SKIP_UNLESS(world.outside("python3 -c 'import ensurepip'").status == 0, "needs python3-venv");
  const TestServer index(world.path("outside"));
  world.write("home/.config/pip/pip.conf",
              "[global]\nno-index = true\ndisable-pip-version-check = true\ntrusted-host = localhost\n");
  world.write("home/.cache/pip/http/entry", "the user's");
  world.write("outside/demo.py", "print('installed')\n");
  world.write("outside/demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n");
  world.write("outside/demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  world.write("outside/demo-1.dist-info/RECORD", "");
  world.prepare("cd ../outside; python3 -m zipfile -c demo-1-py3-none-any.whl demo.py demo-1.dist-info");
  const std::string before = exact_state(world, "home/.cache/pip");

  const Outcome outcome =
      world.inside(cat("set -e; python3 -m venv .venv; . .venv/bin/activate; pip install -q http://",
                       index.at("localhost"), "/demo-1-py3-none-any.whl; python -m demo; pip cache dir"),
                   {"--allow-host", index.at("localhost")});
  CHECK(quiet_output(outcome).starts_with("installed\n" + world.path("home/.cache/policyc/")));
  CHECK(outcome.err.empty());  // Pip warns of a cache that it cannot write to.
  CHECK(exact_state(world, "home/.cache/pip") == before);
}

TEST_CASE("a link in the project cannot choose where the caches or temporary files go") {
  const World world;
  const std::string name = GENERATE("XDG_CACHE_HOME", "TMPDIR");
  const std::string script = cat(
      name,
      R"(=$PWD/scratch policyc run -c 'mkdir -p "$XDG_CACHE_HOME" && touch "$XDG_CACHE_HOME/made" "$TMPDIR/made"')");
  world.prepare("mkdir scratch");
  REQUIRE(world.with_own_tmp(script).status == 0);
  REQUIRE(!world.outside("find scratch -name made").out.empty());
  world.prepare("rm -r scratch; ln -s ../outside scratch");
  CHECK(world.with_own_tmp(script).status == 0);
  CHECK(world.outside("ls -A ../outside").out.empty());
}

}  // namespace policyc::test
