#include "compiler/policy/environment_policy.h"

#include "compiler/sources/defaults.h"
#include "tests/support/catch.h"

using namespace policyc;

namespace {

EnvironmentSettings default_environment_settings() {
  Settings settings;
  for (const Entry& entry : default_entries({})) entry.key->store(settings, entry.rule);
  return settings.environment;
}

Rule variable_rule(const std::string& text, Layer layer = Layer::kUser) { return {"", text, {"p", 1, layer}}; }

}  // namespace

TEST_CASE("secret-looking variables are removed by default") {
  const Environment secrets = {{"GITHUB_TOKEN", "x"},
                               {"AWS_SECRET_ACCESS_KEY", "x"},
                               {"AWS_ACCESS_KEY_ID", "x"},
                               {"OPENAI_API_KEY", "x"},
                               {"PGPASSWORD", "x"},
                               {"npm_config__authToken", "x"},
                               {"SSH_AUTH_SOCK", "/s"},
                               {"CLAUDE_CODE_OAUTH_TOKEN", "x"},
                               {"MYSQL_PWD", "x"},
                               {"DATABASE_URL", "postgres://me:pw@db/x"},
                               {"INDEXES", "https://a.test/ redis://:pw@b.test"}};
  CHECK(filter_environment({}, {{"GITHUB_TOKEN", "x"}}).size() == 1);
  CHECK(filter_environment(default_environment_settings(), secrets).empty());
}

TEST_CASE("ordinary variables survive the default filter") {
  const Environment ordinary = {{"GIT_AUTHOR_NAME", "x"},
                                {"TOKENIZERS_PARALLELISM", "x"},
                                {"GIT_CONFIG_KEY_0", "x"},
                                {"PWD", "/"},
                                {"OLDPWD", "/"},
                                {"PATH", "/bin"},
                                {"MAX_THINKING_TOKENS", "1"},
                                {"XAUTHORITY", "/x"},
                                {"KEYMAP", "us"},
                                {"GIT_ASKPASS", "x"},
                                {"REMOTE", "ssh://git@host:22/x"},
                                {"REGISTRY", "https://host:8443/@scope/x"}};
  CHECK(filter_environment(default_environment_settings(), ordinary) == ordinary);
}

TEST_CASE("allowing a variable reopens a default but not a written deny") {
  EnvironmentSettings settings = default_environment_settings();
  settings.allow = {variable_rule("*_TOKEN", Layer::kCommandLine), variable_rule("DB")};
  settings.deny.push_back(variable_rule("AWS_*"));
  const Environment kept = {{"NPM_TOKEN", "x"}, {"DB", "x://a:b@c"}};
  Environment given = kept;
  given.insert({{"AWS_TOKEN", "x"}, {"AWS_REGION", "x"}});
  CHECK(filter_environment(settings, given) == kept);
}

TEST_CASE("the last set wins unless the administrator denies the name") {
  const EnvironmentSettings settings{
      .deny = {variable_rule("*"), variable_rule("LD_*", Layer::kAdministrator)},
      .set = {variable_rule("A=1"), variable_rule("A=x=2"), variable_rule("LD_PRELOAD=x"), variable_rule("EMPTY=")}};
  CHECK(filter_environment(settings, {{"A", "0"}, {"B", "0"}}) == Environment{{"A", "x=2"}, {"EMPTY", ""}});
}

TEST_CASE("removing a counted git setting also removes the count") {
  const Environment given = {{"GIT_CONFIG_COUNT", "1"}, {"GIT_CONFIG_VALUE_0", "http://me:pw@proxy.test"}};
  CHECK(filter_environment({}, given).empty());
}
