// Real build tools work from the user's caches, and leave them as they were.
#include <filesystem>

#include "base/text.h"
#include "tests/support/ordinary_work.h"
#include "tests/support/test_server.h"

namespace policyc::test {

TEST_CASE("cargo builds from the user's registry cache with the user's config and leaves both alone") {
  SKIP_UNLESS(have_program("cargo"), "`scripts/setup slow` installs cargo");
  const World world;
  const std::string project = GENERATE("../ws", "../home/project");
  const TestServer registry(world.path("outside"));
  // Rustc refuses --sysroot if it comes twice.
  const std::string sysroot(trim(world.outside("rustc --print sysroot").out));
  world.write("home/.cargo/config.toml", cat("build.rustflags = ['--sysroot=", sysroot,
                                             "', '--cfg=from_config']\nsource.crates-io.replace-with = 'mirror'\n"
                                             "source.mirror.registry = 'file://",
                                             world.path("outside/index"), "'\n"));
  world.write("outside/index/config.json", cat(R"({"dl": "http://)", registry.at("localhost"), R"(/{crate}.crate"})"));
  world.prepare(cat(R"sh(cd ../outside
    for name in olddep newdep; do
      mkdir -p $name-1.0.0/src index/${name:0:2}/${name:2:2}
      printf '[package]\nname = "%s"\nversion = "1.0.0"\n' $name > $name-1.0.0/Cargo.toml
      echo "pub const NAME: &str = \"$name\";" > $name-1.0.0/src/lib.rs; tar -czf $name.crate $name-1.0.0
      printf '{"name":"%s","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}\n' $name \
        "$(sha256sum $name.crate | cut -c-64)" > index/${name:0:2}/${name:2:2}/$name
    done
    git -C index init -q; git -C index add -A; git -C index commit -q -m index
    mkdir -p )sh",
                    project, "/src; cd ", project, R"sh(
    printf '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nolddep = "1"\n' > Cargo.toml
    echo '#[cfg(from_config)] fn main() { println!("{}", olddep::NAME); }' > src/main.rs
    cargo fetch)sh"));
  const std::string before = exact_state(world, "home/.cargo");
  const std::string run = cat("cd ", project, "; policyc run ");

  CHECK(quiet_output(world.outside(run + "-- cargo run")) == "olddep\n");
  CHECK(quiet_output(world.outside(
            cat(run, "--allow-host ", registry.at("localhost"),
                R"( -c 'echo newdep = \"1\" >> Cargo.toml; sed -i s/olddep/newdep/ src/main.rs; cargo run')"))) ==
        "newdep\n");
  CHECK(world.outside(run + "-c 'truncate -s 0 $CARGO_HOME/registry/cache/*/olddep*'").status != 0);
  CHECK(exact_state(world, "home/.cargo") == before);
}

TEST_CASE("go builds from the user's module cache and leaves it alone") {
  SKIP_UNLESS(have_program("go"), "`scripts/setup slow` installs Go");
  const World world;
  const TestServer proxy(world.path("outside"));
  world.write("home/.config/go/env", cat("GOPROXY=http://", proxy.at("localhost"), "\nGOSUMDB=off\n"));
  world.write("home/.config/go/telemetry/mode", "off");
  world.write("ws/go.mod", "module app\ngo 1.16\nrequire example.test/dep v1.0.0\n");
  world.write("ws/main.go",
              "package main\nimport (\"os\"; \"example.test/dep\")\nfunc main() { os.Stdout.WriteString(dep.Name) }\n");
  world.write("outside/example.test/dep/@v/v1.0.0.mod", "module example.test/dep\n");
  world.write("outside/example.test/dep/@v/v1.0.0.info", R"({"Version": "v1.0.0"})");
  world.prepare(R"(python3 -c '
import zipfile
with zipfile.ZipFile("../outside/example.test/dep/@v/v1.0.0.zip", "w") as archive:
    archive.writestr("example.test/dep@v1.0.0/dep.go", "package dep\nconst Name = `dep`\n")'
    go mod tidy; go mod download)");
  const std::string before = exact_state(world, "home/go");

  CHECK(quiet_output(world.inside("go build && ./app")) == "dep");
  quiet_output(world.policyc({"clean"}));
  const size_t connections = proxy.connections();
  CHECK(quiet_output(world.inside("go run .", {"--allow-host", proxy.at("localhost")})) == "dep");
  CHECK(proxy.connections() > connections);
  CHECK(exact_state(world, "home/go") == before);
  world.prepare("go clean -modcache; policyc clean");
}

TEST_CASE("Maven builds from the user's repository and leaves it alone") {
  const std::string plugins = "/usr/share/maven-repo/org/apache/maven/plugins/";
  SKIP_UNLESS(have_program("mvn") && std::filesystem::exists(plugins + "maven-compiler-plugin"),
              "`scripts/setup slow` installs Maven");
  World world;
  world.environment["MAVEN_OPTS"] = "-Duser.home=" + world.path("home");  // Java does not take it from HOME.
  world.write("home/.m2/settings.xml", R"(<settings><mirrors><mirror>
    <id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>)");
  world.write("ws/pom.xml", R"(<project><modelVersion>4.0.0</modelVersion>
    <groupId>test</groupId><artifactId>app</artifactId><version>1</version>
    <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties></project>)");
  world.write("ws/src/main/java/App.java",
              "class App { public static void main(String[] a) { System.out.print(\"built\"); } }");
  const auto goal = [&](const std::string& plugin, const std::string& name) {
    return cat("mvn -B -q org.apache.maven.plugins:", plugin, ":$(ls ", plugins, plugin,
               " | sort -V | tail -1):", name);
  };
  const std::string compile = goal("maven-compiler-plugin", "compile");
  world.prepare(compile + "; rm -r target");
  const std::string before = exact_state(world, "home/.m2");

  const Outcome offline = world.inside(compile + " -o && java -cp target/classes App");
  CHECK_THAT(quiet_output(offline), has("built"));
  CHECK_THAT(offline.err, !has("Picked up"));
  quiet_output(world.inside(goal("maven-resources-plugin", "resources")));
  CHECK_THAT(world.outside("find ~/.cache/policyc -type f -name '*.jar'").out, has("maven-resources-plugin"));
  CHECK(exact_state(world, "home/.m2") == before);
}

TEST_CASE("ccache hits in a later run and keeps the user's settings") {
  SKIP_UNLESS(have_program("ccache"), "`scripts/setup slow` installs ccache");
  World world;
  world.environment["XDG_RUNTIME_DIR"] = world.path("outside");
  world.write("home/.config/ccache/ccache.conf", "max_files = 77\n");
  world.write("ws/a.c", "int a;\n");
  CHECK(quiet_output(world.inside("ccache gcc -c a.c && ccache -k max_files")) == "77\n");
  CHECK_THAT(quiet_output(world.inside("ccache gcc -c a.c && ccache --print-stats")),
             has("preprocessed_cache_hit\t1") || has("direct_cache_hit\t1"));
  CHECK(!world.exists("home/.cache/ccache"));
}

TEST_CASE("Java makes temporary files in /tmp") {
  SKIP_UNLESS(have_program("javac"), "`scripts/setup slow` installs the JDK");
  const World world;
  world.write("ws/Temp.java", R"(class Temp { public static void main(String[] a) throws Exception {
    var file = java.io.File.createTempFile("test", null);
    java.nio.file.Files.writeString(file.toPath(), "text");
    System.out.print(file.getParent() + " " + file.length() + " " + file.delete());
  } })");
  // The second time, a JVM outside has left its statistics folder there.
  const Outcome outcome = world.with_own_tmp(
      "policyc run -- java Temp.java && rm -rf /tmp/hsperf* && java --version >/dev/null && policyc run -- java "
      "Temp.java");
  CHECK(quiet_output(outcome) == "/tmp 4 true/tmp 4 true");
  CHECK(outcome.err.empty());
}

TEST_CASE("headless Chromium renders a page") {
  SKIP_UNLESS(have_program("chromium"), "`scripts/setup slow` installs Chromium");
  const World world;
  world.write("ws/page.html", "<script>document.write(6 * 7 + ' rendered')</script>");
  // Chromium's own sandbox needs new namespaces. The other settings keep it from calling any service.
  const Outcome outcome = world.inside(R"(DBUS_SYSTEM_BUS_ADDRESS=disabled: chromium --headless --no-sandbox \
    --no-proxy-server --host-resolver-rules='MAP * ^NOTFOUND' --disable-background-networking \
    --dump-dom "file://$PWD/page.html")");
  CHECK_THAT(quiet_output(outcome), has("42 rendered"));
}

}  // namespace policyc::test
