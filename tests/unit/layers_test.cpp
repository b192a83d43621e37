#include "compiler/sources/layers.h"

#include <unistd.h>

#include "base/text.h"
#include "compiler/policy/http_policy.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

struct LayerFixture : Scratch {
  MergedLayers merge() const {
    return merge_layers(
        disk(), places,
        {.administrator_file = path("admin.toml"),
         .user_file = path("user.toml"),
         .policy_files = policy_files,
         .is_trusted = [this](const std::string& digest) { return digest == trusted; },
         .is_hidden = [](const Settings&, const std::string& file) { return file.ends_with("hidden.json"); }});
  }

  void trust() { trusted = merge().project.value().digest; }

  std::string errors() const {
    std::string text;
    for (const Problem& problem : merge().problems) text += problem.str() + '\n';
    return text;
  }

  Places places{.workspace = path("ws"), .home = path("home")};
  std::vector<std::string> policy_files;
  std::string trusted;
};

std::string listed_texts(const Rules& rules) {
  std::vector<std::string> texts;
  for (const Rule& rule : rules) texts.push_back(rule.text);
  return join(texts, " ");
}

}  // namespace

TEST_CASE_METHOD(LayerFixture, "lists are joined from the lowest layer to the highest") {
  write("admin.toml", "network.deny = ['admin.test']");
  write("user.toml", "network.deny = ['user.test']");
  write("ws/policyc.json", R"({"network": {"deny": ["project.test"]}, "extends": ["sub/base.toml"]})");
  write("ws/sub/base.toml", "extends = ['../../team.toml', '~/mine.toml']\nnetwork.deny = ['base.test']");
  write("team.toml", "\nnetwork.deny = ['team.test']");
  write("home/mine.toml", "extends = ['../team.toml']\nnetwork.deny = ['mine.test']");
  policy_files = {write("extra.toml", "network.deny = ['flag.test']")};

  CHECK(errors().empty());
  const Settings settings = merge().settings;
  REQUIRE(listed_texts(settings.network.deny) ==
          "user.test team.test mine.test base.test project.test flag.test admin.test");
  CHECK(settings.network.deny[1].origin.str() == path("team.toml:2"));
  CHECK(settings.network.deny[1].origin.layer == Layer::kProject);
  CHECK(settings.files.size() == 7);
}

TEST_CASE_METHOD(LayerFixture, "a workspace's policy only tightens until it is trusted") {
  write("user.toml", "filesystem.read_only = true");
  write("ws/policyc.toml", R"(extends = ["preset:go"]
    filesystem = { allow_write = ["/a"], allow_read = ["~/.ssh/id"], read_only = false, deny_write = ["kept"] }
    environment = { allow = ["X_TOKEN"], set = { LD_PRELOAD = "x.so" } })");
  const Settings before = merge().settings;
  CHECK(listed_texts(before.filesystem.deny_write) == "kept");
  CHECK(before.filesystem.read_only);
  CHECK(before.filesystem.allow_write.empty());
  CHECK(before.filesystem.allow_read.back().origin.layer == Layer::kDefaults);
  CHECK(before.network.allow.empty());
  CHECK(before.environment.allow.empty());
  CHECK(before.environment.set.empty());

  trust();
  const MergedLayers after = merge();
  CHECK(after.untrusted.empty());
  CHECK_FALSE(after.settings.filesystem.read_only);
  CHECK(listed_texts(after.settings.environment.set) == "LD_PRELOAD=x.so");
  CHECK(after.settings.network.allow.at(0).origin.file == "preset:go");
}

TEST_CASE_METHOD(LayerFixture, "changing an extended file ends the trust") {
  write("ws/policyc.toml", "extends = ['../team.toml']");
  write("team.toml", "network.allow = ['a.test']");
  trust();
  CHECK(listed_texts(merge().settings.network.allow) == "a.test");
  write("team.toml", "network.allow = ['b.test']");
  CHECK(merge().settings.network.allow.empty());
}

TEST_CASE_METHOD(LayerFixture, "a workspace's policy that is passed by name is trusted") {
  policy_files = {write("ws/policyc.toml", "network.allow = ['a.test']")};
  CHECK(listed_texts(merge().settings.network.allow) == "a.test");
  CHECK(merge().untrusted.empty());
}

TEST_CASE_METHOD(LayerFixture, "a locked key can be tightened but not widened") {
  write("admin.toml", "lock = ['network', 'filesystem.read_only']\nnetwork.allow = ['admin.test']");
  write("user.toml", "network = { allow = ['user.test'], deny = ['no.test'] }\nfilesystem.read_only = true");
  policy_files = {write("extra.toml", "filesystem = { read_only = false, allow_write = ['/data'] }")};
  const MergedLayers merged = merge();
  CHECK(listed_texts(merged.settings.network.allow) == "admin.test");
  CHECK(listed_texts(merged.settings.network.deny) == "no.test");
  CHECK(listed_texts(merged.settings.filesystem.allow_write) == "/data");
  CHECK(merged.settings.filesystem.read_only);
  CHECK(merged.locked.size() == 2);

  write("admin.toml", "lock = ['network.alow']");
  CHECK_THAT(errors(), has("admin.toml:1") && has("network.allow"));
}

TEST_CASE_METHOD(LayerFixture, "a set-up's hosts and secrets are no way around a lock") {
  write("user.toml", "task = { setup = 'make', setup_allow = ['user.test'], secrets = ['KEY'] }");
  REQUIRE(listed_texts(merge().settings.task.setup_allow) == "user.test");
  write("admin.toml", "lock = ['network', 'environment.allow']");
  const TaskSettings task = merge().settings.task;
  CHECK(task.setup);
  CHECK(task.setup_allow.empty());
  CHECK(task.secrets.empty());
}

TEST_CASE_METHOD(LayerFixture, "a workspace's policy cannot get a secret file quoted") {
  const auto secret = GENERATE(as<std::string>(), "home/auth.json", "ws/hidden.json");
  policy_files = {write(secret, R"({"hunter2": "hunter2"})")};
  REQUIRE_THAT(errors(), has("hunter2"));
  policy_files.clear();

  write("ws/policyc.toml", cat("extends = ['", path(secret), "']"));
  CHECK_THAT(errors(), has("policyc.toml:1") && has("not a valid policy") && !has("hunter2"));

  for (const std::string& target : {path(secret), write("home/id_key", "hunter2")}) {
    REQUIRE(unlink(path("ws/policyc.toml").c_str()) == 0);
    REQUIRE(symlink(target.c_str(), path("ws/policyc.toml").c_str()) == 0);
    CHECK_THAT(errors(), has("cannot read this policy") && !has("hunter2"));
  }
}

TEST_CASE_METHOD(LayerFixture, "a cycle in extends is refused even through a link") {
  write("user.toml", "extends = ['b.toml']");
  write("b.toml", "\nextends = ['link.toml']");
  REQUIRE(symlink("user.toml", path("link.toml").c_str()) == 0);
  CHECK_THAT(errors(), has("b.toml:2") && has("cycle"));
}

TEST_CASE_METHOD(LayerFixture, "a chain past a limit is refused") {
  write("user.toml", "extends = ['0.toml']");
  std::string all;
  for (int i = 0; i < 100; ++i) {
    write(cat(i, ".toml"), cat("extends = ['", i + 1, ".toml']"));
    write(cat('e', i, ".toml"), "");
    all += cat("'e", i, ".toml',");
  }
  CHECK_THAT(errors(), has("at most 16 deep"));
  write("user.toml", cat("extends = [", all, ']'));
  CHECK_THAT(errors(), has("at most 64 files"));
  for (size_t i = 0; i < kMaxChainEntries; ++i) all += "'x',";
  write("user.toml", cat("filesystem.deny_read = [", all, ']'));
  CHECK_THAT(errors(), has("at most 10000 entries"));
}

TEST_CASE_METHOD(LayerFixture, "a policy that is missing or ambiguous is an error") {
  REQUIRE(symlink("gone.toml", path("user.toml").c_str()) == 0);
  write("admin.toml", "extends = ['absent.toml']");
  write("ws/policyc.toml", "");
  write("ws/policyc.json", "{}");
  CHECK_THAT(errors(), has("user.toml: cannot read") && has("cannot extend \"absent.toml\"") && has("keep only one"));
}

TEST_CASE_METHOD(LayerFixture, "a credential store is also hidden where a variable moves it") {
  places.environment = {{"CODEX_HOME", "/srv/co*dex/"},
                        {"XDG_CONFIG_HOME", "/srv/xdg"},
                        {"DOCKER_CONFIG", places.home},
                        {"GEMINI_CLI_HOME", "/srv/g"}};
  const FileSettings settings = merge().settings.filesystem;
  CHECK_THAT(listed_texts(settings.deny_read), has("~/.codex ") && has("/srv/co\\*dex") && has("/srv/xdg/gh") &&
                                                   has("/srv/g/.gemini") && !has(places.home));
  CHECK_THAT(listed_texts(settings.allow_read), has("/srv/co\\*dex/tmp"));
}

TEST_CASE_METHOD(LayerFixture, "http rules widen others only where their layer may widen") {
  const auto rule_for = [](std::string_view methods) {
    return cat("[[network.http]]\nhost = 'api.test'\nmethods = [", methods, "]\n");
  };
  const auto accepted = [&] {
    const HttpPolicy policy(merge().settings.network);
    std::vector<std::string> methods = {"GET", "HEAD", "POST", "PUT"};
    std::erase_if(methods, [&](const std::string& method) {
      return !policy.request(Endpoint::parse("api.test:443").value(), method, RequestPath::parse("/").value())
                  .allowed();
    });
    return join(methods, " ");
  };
  write("ws/policyc.toml", rule_for("'GET', 'POST'"));
  CHECK(accepted() == "GET POST");
  CHECK(merge().untrusted.empty());

  write("user.toml", rule_for("'GET', 'HEAD'"));
  CHECK(accepted() == "GET");
  CHECK(merge().untrusted.size() == 1);
  trust();
  CHECK(accepted() == "GET HEAD POST");

  write("admin.toml", rule_for("'HEAD', 'PUT'"));
  CHECK(accepted() == "HEAD");
}
