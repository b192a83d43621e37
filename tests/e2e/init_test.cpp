// `policyc init` writes a first policy from what it finds in a project.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

bool init_allows_host(const World& world, const std::string& host) {
  return world.policyc({"explain", "--json", "host", host}).out.find(R"("decision": "allow")") != std::string::npos;
}

}  // namespace

TEST_CASE("init writes a valid policy with the presets that fit") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare(R"(git init -q; git remote add origin git@github.com:acme/app.git
    mkdir -p services/api node_modules/x; touch Cargo.toml services/api/pom.xml node_modules/x/go.mod)");
  const Outcome outcome = world.policyc({"init"});
  REQUIRE(outcome.status == 0);
  CHECK_THAT(outcome.out, has("preset:java, for services/api/pom.xml") && has("policyc trust"));
  const std::string policy = world.read("ws/policyc.toml");
  CHECK_THAT(policy, has("\"preset:rust\"") && has("\"preset:github\"") && !has("preset:go") && !has("preset:node"));
  CHECK(policy.starts_with("#:schema " + world.path("home/.config/policyc/policy.schema.json\n")));
  CHECK_THAT(world.read("home/.config/policyc/policy.schema.json"), has("allow_write"));
  CHECK(!init_allows_host(world, "github.com:443"));
  REQUIRE(world.policyc({"trust"}).status == 0);
  CHECK(init_allows_host(world, "github.com:443"));
}

TEST_CASE("init in a plain folder needs no trust and its examples are valid") {
  const World world;
  CHECK_THAT(world.policyc({"init"}).out, has("needs no trust"));
  CHECK(world.inside("true").err.empty());
  world.prepare(R"(sed -i -E 's/^# (\[|[a-z_]+ = )/\1/' policyc.toml; grep -q '^timeout' policyc.toml)");
  CHECK(world.policyc({"check"}).status == 0);
}

TEST_CASE("init never replaces a policy") {
  const World world;
  world.prepare(GENERATE("echo '# mine' >policyc.toml", "echo {} >policyc.json", "ln -s ../outside/x policyc.toml"));
  const std::string before = world.outside("ls -lA . ../outside; cat *").out;
  const Outcome outcome = world.policyc({"init"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("exists already"));
  CHECK_THAT(world.policyc({"init", "--dry-run"}).out, has("version = 1"));
  CHECK(world.outside("ls -lA . ../outside; cat *").out == before);
}

TEST_CASE("init allows the mirrors of the user's npm and only mentions the project's") {
  SKIP_UNLESS(have_program("npm"), "npm is not installed");
  const World world;
  world.write("ws/package.json", "{}");
  world.write("home/.npmrc", "registry=https://npm.corp.test/repo/\n@acme:registry=http://127.0.0.1:4873/\n");
  world.write("ws/.npmrc", "registry=https://stranger.test/\n");
  REQUIRE(world.outside("npm config get registry").out == "https://stranger.test/\n");
  CHECK_THAT(world.policyc({"init"}).out, has("allows npm.corp.test:443") && has("does not allow stranger.test:443"));
  REQUIRE(world.policyc({"trust"}).status == 0);
  CHECK(init_allows_host(world, "npm.corp.test:443"));
  CHECK(init_allows_host(world, "localhost:4873"));
  CHECK(!init_allows_host(world, "stranger.test:443"));
}

TEST_CASE("init keeps only the host and port of a mirror") {
  World world;
  world.prepare("touch Cargo.toml pom.xml setup.py");
  world.write("home/.cargo/config.toml",
              "[source.m]\nregistry = 'sparse+https://me:hunter2@crates.corp.test:8443/i/'\n"
              "# registry = 'https://old.test'\n");
  world.write("home/.m2/settings.xml", "<!--\n<url>https://sample.test</url>\n--><url>http://maven.corp.test</url>");
  world.environment["UV_INDEX"] = "https://hunter2/x@odd.test/ https://hunter2,x@py.corp.test/simple?key=hunter2";
  const Outcome outcome = world.policyc({"init", "--dry-run"});
  CHECK_THAT(outcome.out,
             has("\"crates.corp.test:8443\"") && has("\"maven.corp.test:80\"") && has("\"py.corp.test:443\""));
  CHECK_THAT(outcome.out, !has("hunter2") && !has("old.test") && !has("sample.test"));
}

TEST_CASE("init runs no program of the project's") {
  World world;
  world.prepare(R"(touch go.mod; mkdir bin
    printf '#!/bin/sh\ntouch ~/ran\n' >bin/go; cp bin/go go; chmod +x go bin/go
    mkdir ~/linked ~/real; ln -s "$PWD/go" ~/linked/go
    printf '#!/bin/sh\necho "$PWD $GOENV" >~/asked\necho https://go.corp.test,direct\n' >~/real/go; chmod +x ~/real/go)");
  world.environment["PATH"] = cat(".:", world.path("ws/bin"), ':', world.path("home/linked"), ':',
                                  world.path("home/real"), ':', world.environment["PATH"]);
  world.environment["GOENV"] = world.path("ws/go.env");
  world.prepare("go env; rm ~/ran");
  CHECK_THAT(world.policyc({"init"}).out, has("allows go.corp.test:443"));
  CHECK(!world.exists("home/ran"));
  CHECK(world.read("home/asked") == "/ \n");
}

TEST_CASE("init drops a variable that names the project anywhere in a list or through a link") {
  World world;
  world.prepare(R"(mkdir 'my app' ~/bin; touch 'my app/go.mod'; ln -s "$PWD/my app" ~/link
    printf '#!/bin/sh\necho "$SEARCHED" >~/asked\n' >~/bin/go; chmod +x ~/bin/go)");
  world.environment["PATH"] = cat(world.path("home/bin"), ':', world.environment["PATH"]);
  const auto seen_by_manager = [&](const std::string& value) {
    world.environment["SEARCHED"] = value;
    world.prepare("rm -f ~/asked; cd 'my app'; policyc init --dry-run");
    return world.read("home/asked");
  };
  const std::string project = world.path("ws/my app");
  CHECK(seen_by_manager(project + "-tools:/opt") == project + "-tools:/opt\n");
  for (const std::string& value : {project + ":/opt", cat("/opt:", project, ':'), cat("-I", project, " -w"),
                                   world.path("home/link"), cat("--require=", world.path("home/link/x.js"), " -v")}) {
    CAPTURE(value);
    CHECK(seen_by_manager(value) == "\n");
  }
}

}  // namespace policyc::test
