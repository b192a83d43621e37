// `compile --target kubernetes`. tests/slow has a real API server judge the manifests.
#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

Outcome compile_job(const World& world, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"compile", "--target", "kubernetes"});
  return world.policyc(std::move(flags));
}

std::string manifest_part(const std::string& yaml, const std::string& after, const std::string& before) {
  const size_t start = yaml.find(after);
  REQUIRE(start != std::string::npos);
  const std::string rest = yaml.substr(start + after.size());
  return rest.substr(0, rest.find(before));
}

std::string config_map_policy(const std::string& yaml) { return manifest_part(yaml, "policy.toml: |\n", "---\n"); }

}  // namespace

TEST_CASE("with no flags the Job has placeholders and no egress", "[once]") {
  const World world;
  const Outcome job = compile_job(world);
  REQUIRE(job.status == 0);
  CHECK_THAT(job.out, has("registry.invalid/") && has("REPLACE-WITH") && has("egress: []") && has("immutable: true"));
  CHECK_THAT(job.err, has("the cluster must provide") && has("NetworkPolicy") && has("Landlock"));
  CHECK(config_map_policy(job.out) == "    version = 1\n");
  CHECK(job.out.find("kind: NetworkPolicy") < job.out.find("kind: Job"));
  CHECK(compile_job(World()).out == job.out);
}

TEST_CASE("the manifests hold nothing of the user's own and no untrusted grant", "[once]") {
  World world;
  world.environment["API_TOKEN"] = "the-real-value";
  world.write("home/.config/policyc/policy.toml", "network.allow = ['own.test']\nlimits.memory = '1GiB'");
  world.write("ws/policyc.toml", "network.allow = ['untrusted.test']\nlimits = {memory = '2GiB', processes = 64}");
  const std::string given = world.write("outside/p.toml", R"(network.allow = ["a.test:443"]
    limits.timeout = "1500ms"
    credential = [{env = "API_TOKEN", hosts = ["a.test"]}])");
  world.prepare("policyc allow approved.test");
  const Outcome job = compile_job(world, {"--policy", given, "--deny-read", "secret", "--name", "n"});
  REQUIRE(job.status == 0);
  for (const std::string& text : std::vector<std::string>{"own.test", "untrusted.test", "approved.test",
                                                          "the-real-value", world.path("ws"), world.path("outside")}) {
    CHECK_THAT(job.out, !has(text));
  }
  CHECK_THAT(job.err, has("untrusted.test") && has("policyc trust") && has("your own policy") && has("podPidsLimit"));
  CHECK_THAT(job.out, has(R"(secretKeyRef: {name: "n-credentials", key: "API_TOKEN"})"));
  CHECK_THAT(job.out, has("memory: \"2147483648\"") && has("activeDeadlineSeconds: 2\n"));
  CHECK_THAT(config_map_policy(job.out), !has("memory") && !has("processes") && has("./secret"));
}

TEST_CASE("the pod's egress is only what the allowed hosts need", "[once]") {
  const World world;
  const auto egress = [&](const std::string& host) {
    return manifest_part(compile_job(world, {"--allow-host", host}).out, "  egress:", "---\n");
  };
  CHECK(egress("localhost:5432") == " []\n");
  CHECK_THAT(egress("10.1.0.0/16:5432"), has("\"10.1.0.0/16\"") && has("port: 5432") && !has("dns") && !has("except"));
  CHECK_THAT(egress("a.test:443"), has("kube-dns") && has("[{protocol: TCP, port: 443}]") && has("\"fe80::/10\"") &&
                                       has("\"169.254.0.0/16\"") && !has("10.0.0.0/8"));
  CHECK_THAT(egress("*"), has("\"10.0.0.0/8\"") && has("[{protocol: TCP}]"));
  CHECK_THAT(egress("169.254.0.0/16"), has("except: [\"169.254.169.254/32\""));
}

TEST_CASE("the ConfigMap's policy decides on another machine as the layers did", "[once]") {
  const World here;
  here.write("ws/policyc.toml", R"(extends = ["preset:node"]
    [filesystem]
    deny_read = ["**/.env", "lifted", "docs", "~/private"]
    allow_read = ["keys/public", "docs/open"]
    deny_write = ["migrations", "we\"ird: #x"]
    allow_write = ["~/data"]
    [network]
    allow = ["*.a.test:443", "10.1.0.0/16"]
    deny = ["no.a.test"]
    http = [{host = "api.a.test", methods = ["GET"], paths = ["/v1/**"]}]
    [commands]
    default = "ask"
    allow = ["make *"]
    deny = [{pattern = "sudo *", reason = "no\nroot"}]
    [environment]
    set = {A = "lower"})");
  here.prepare("policyc trust");
  const std::string upper =
      here.write("outside/upper.toml",
                 cat("environment.set.A = 'upper'\n[filesystem]\nallow_read = ['lifted']\ndeny_read = ['keys', '",
                     here.path("ws/absolute"), "', '", here.path("home/mine"), "']"));
  const World there;
  const std::string copy = there.write("outside/p.toml", config_map_policy(compile_job(here, {"--policy", upper}).out));
  const auto answers = [](const World& world, const std::string& policy) {
    return world
        .outside(cat("p=", shell_word(policy), R"sh(
      ask() { for t in "${@:2}"; do policyc explain --policy $p --json $1 "$t" | grep -o '"decision": *"[a-z]*"'; done; }
      ask read a a/.env lifted/x docs/x docs/open keys/public absolute ~/mine ~/private ~/.ssh/id
      ask write a migrations/1 'we"ird: #x' ~/data/x ~/x
      ask host x.a.test:443 x.a.test:80 no.a.test:443 10.1.2.3
      ask request 'GET https://api.a.test/v1/x' 'PUT https://api.a.test/v1/x'
      ask command 'make x' 'sudo x' 'curl x'
      policyc run --policy $p -- printenv A)sh"))
        .out;
  };
  const std::string expected = answers(here, upper);
  CHECK(split(expected, '\n').size() == 25);
  CHECK_THAT(expected, has("allow") && has("deny") && has("ask") && has("upper"));
  CHECK(answers(there, copy) == expected);
}

TEST_CASE("a deny that reaches the workspace only on this machine is listed", "[once]") {
  const World world;
  const auto notices = [&](const std::string& path) { return compile_job(world, {"--deny-read", path}).err; };
  CHECK_THAT(notices(world.path("*/x.pem")), has("but not the pod's /workspace"));
  for (const char* path : {"**/x.pem", "x.pem", "~/x.pem"}) CHECK_THAT(notices(path), !has("/workspace"));
}

TEST_CASE("request rules that narrow each other are not merged into one file", "[once]") {
  const World world;
  world.write("ws/policyc.toml", "network.http = [{host = 'a.test', methods = ['GET']}]");
  const std::string other = world.write("outside/a.toml", "network.http = [{host = 'b.test', methods = ['PUT']}]");
  CHECK(compile_job(world, {"--policy", other}).status == 0);
  const std::string same = world.write("outside/b.toml", "network.http = [{host = 'a.test', methods = ['PUT']}]");
  const Outcome job = compile_job(world, {"--policy", same});
  CHECK(job.out.empty());
  CHECK_THAT(job.err, has("each narrows the other") && has("policyc.toml:1"));
}

TEST_CASE("the Job's command line holds the policy without user namespaces", "[once]") {
  const World world;
  const std::string given =
      world.write("outside/given.toml",
                  "filesystem.deny_read = ['secret']\nlimits = {memory = '1GiB', processes = 64, timeout = '1m'}");
  const Outcome job =
      compile_job(world, {"--policy", given, "--", "sh", "-c", "echo a >made; cat secret; echo a >~/x"});
  auto command = nlohmann::json::parse(manifest_part(job.out, " command: ", "\n")).get<std::vector<std::string>>();
  const World pod;
  std::ranges::replace(command, "/policy/policy.toml", pod.write("outside/policy.toml", config_map_policy(job.out)));
  std::ranges::replace(command, "/workspace", pod.path("ws"));
  pod.write("ws/secret", "hidden");
  pod.prepare("cat secret; echo a >~/x; rm ~/x");

  const bool takes_them_away = getenv("POLICYC_TEST_WITHOUT") == nullptr;
  if (takes_them_away) setenv("POLICYC_TEST_WITHOUT", "container", 1);
  const Outcome control = pod.outside("unshare -U true");
  const Outcome run = Process(pod.launch(command)).finish();
  if (takes_them_away) unsetenv("POLICYC_TEST_WITHOUT");
  CHECK(control.status != 0);
  CHECK(pod.read("ws/made") == "a\n");
  CHECK(run.out.empty());
  CHECK_THAT(run.err, has("secret: Permission denied") && has("denied write to " + pod.path("home/x")));
}

TEST_CASE("under gVisor the pod is the wall and rules that it cannot hold are refused", "[once]") {
  const World world;
  CHECK_THAT(compile_job(world, {"--runtime-class", "gvisor"}).err, has("no Landlock") && has("--pod-only"));
  CHECK_THAT(compile_job(world, {"--pod-only"}).err, has("needs --runtime-class"));
  const Outcome refused =
      compile_job(world, {"--runtime-class", "gvisor", "--pod-only", "--deny-read", "x", "--allow-host", "a.test"});
  CHECK(refused.status != 0);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, has("filesystem.deny_read") && has("a.test"));

  const std::string given = world.write("outside/p.toml", "filesystem.read_only = true\nenvironment.set.A = '$(B)'");
  const Outcome job =
      compile_job(world, {"--runtime-class", "gvisor", "--pod-only", "--policy", given, "--", "echo", "$$"});
  CHECK_THAT(job.out, has("runtimeClassName: \"gvisor\"") && has(R"(command: ["echo", "$$$"])") && !has("ConfigMap"));
  CHECK_THAT(job.out, has("/workspace, readOnly: true") && has("value: \"$$(B)\""));
  CHECK_THAT(job.err, has("no always-protected paths"));
}

TEST_CASE("a bad flag for the Job is refused by name", "[once]") {
  const World world;
  for (const char* flag : {"--name", "--namespace", "--runtime-class", "--image"}) {
    const Outcome job = compile_job(world, {flag, "a\nkind: Pod"});
    CHECK(job.out.empty());
    CHECK_THAT(job.err, has(flag));
  }
  CHECK_THAT(compile_job(world, {"--", "\xff"}).err, has("UTF-8"));
  CHECK_THAT(world.policyc({"compile", "--target", "plan", "--image", "x"}).err, has("only for the target kubernetes"));
}

}  // namespace policyc::test
