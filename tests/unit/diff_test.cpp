#include "tests/unit/diff_fixture.h"

namespace policyc::test {
namespace {

struct DiffCase {
  const char* before;
  const char* after;
  const char* found = "";
};

void check_diff_cases(const DiffFixture& fixture, std::initializer_list<DiffCase> cases) {
  for (const auto& [before, after, found] : cases) {
    INFO(before << "\n->\n" << after);
    CHECK(fixture.summary(fixture.side(before), fixture.side(after)) == found);
  }
}

}  // namespace

TEST_CASE_METHOD(DiffFixture, "diff compares paths by what they match") {
  tree.link("/w/link", "/d/real").folder("/d/real");
  check_diff_cases(
      *this, {{"", "filesystem.allow_write = ['~/data']", "write /h/data"},
              {"filesystem.allow_write = ['/d/**']", "filesystem.allow_write = ['/d/a']"},
              {"filesystem.deny_write = ['src/a', 'src/*.c']", "filesystem.deny_write = ['src/**']"},
              {"filesystem.deny_write = ['[a-m]*', '[!a-m]*']", "filesystem.deny_write = ['*']"},
              {"filesystem.deny_write = ['x*']", "filesystem.deny_write = ['x', 'x[!ß]*', 'xß']", "write /w/xßx"},
              {"filesystem.deny_write = ['a/*.pem']", "filesystem.deny_read = ['**/*.pem']"},
              {"filesystem.deny_write = ['*/*.pem']", "filesystem.deny_write = ['**/*.pem']", "write /w/.git/.pem"},
              {"filesystem.deny_read = ['a']", "filesystem.deny_write = ['a']", "read /w/a"},
              {"", "filesystem.allow_read = ['~']"},
              {"", "filesystem.allow_read = ['~/.aws/config']", "read /h/.aws/config"},
              {"filesystem.read_only = true", "", "write /w"},
              {"filesystem.deny_read = ['/d/real']", "filesystem.deny_read = ['link']"},
              {"", "filesystem.allow_write = ['/tmp/x']", "write /tmp/x"},
              {"filesystem.deny_write = ['/tmp/x']", "", "write /tmp/x"},
              {"filesystem.allow_write = ['src']", "", "write /w/src/.claude"},
              {"filesystem.devices = ['/dev/nvidia*']", "filesystem.devices = ['/dev/nvidia0']"},
              {"filesystem.devices = ['/dev/nvidia0']", "filesystem.devices = ['/dev/nvidia*']", "device /dev/nvidia"},
              {"network.unix_sockets = ['/run/a']", "network.unix_sockets = ['/run/a/*.sock']"},
              {"", "network.unix_sockets = ['/run/docker.sock']", "socket /run/docker.sock"}});
}

TEST_CASE_METHOD(DiffFixture, "diff compares hosts, requests and credentials") {
  check_diff_cases(
      *this, {{"network.allow = ['*.example.com']", "network.allow = ['API.example.com:443']"},
              {"network.allow = ['*.example.com']", "network.allow = ['example.com:22']", "host example.com:22"},
              {"network.allow = ['a.com:443']", "network.allow = ['a.com']", "host a.com:80"},
              {"network.allow = ['10.0.0.0/9', '10.128.0.0/9']", "network.allow = ['10.0.0.0/8']"},
              {"network.allow = ['0.0.0.0/0']", "network.allow = ['169.254.169.254']", "host 169.254.169.254:443"},
              {"network.allow = ['*']", "network.allow = ['*', 'a.com']", "host a.com:443"},
              {"network = {allow = ['a.com'], deny = ['10.0.0.0/8']}", "network.allow = ['a.com']", "host a.com:443"},
              {"network = {allow = ['a.com'], deny = ['b.com']}", "network.allow = ['a.com']"},
              {"network.listen = [1, 2]", "network.listen = [2, 3]", "listen 3"},
              {"network = {allow = ['a.com:443'], http = [{host = 'a.com', methods = ['GET']}]}",
               "network.allow = ['a.com:443']", "request POST a.com:443/x"},
              {"network = {allow = ['a.com:443'], http = [{host = 'a.com', paths = ['/r/**']}]}",
               "network = {allow = ['a.com:443'], http = [{host = 'a.com', methods = ['GET'], paths = ['/r/*/b']}]}"},
              {"credential = [{env = 'T', hosts = ['*.a.com']}]", "credential = [{env = 'T', hosts = ['b.a.com']}]"},
              {"credential = [{env = 'T', hosts = ['a.com']}]", "credential = [{env = 'T', hosts = ['b.com']}]",
               "credential T to b.com:443"},
              {"credential = [{env = 'T', hosts = ['a.com']}]", "", "variable T"}});
}

TEST_CASE_METHOD(DiffFixture, "diff compares commands, variables, system calls and limits") {
  check_diff_cases(*this, {{"commands.deny = ['git push --force *']", "commands.deny = ['git push:*']"},
                           {"commands.deny = ['sudo *']", "commands.ask = ['sudo *']", "command sudo x"},
                           {"commands.ask = ['sudo *']", "commands.deny = ['sudo *']"},
                           {"commands.deny = ['git push --force']", "commands.deny = ['* --force']", "command git $X"},
                           {"", "commands.allow = ['rm *']"},
                           {"commands.default = 'ask'", "", "command unlisted-command"},
                           {"commands = {default = 'ask', allow = ['npm *']}",
                            "commands = {default = 'ask', allow = ['npm test *']}"},
                           {"commands = {default = 'ask', allow = ['npm *']}",
                            "commands = {default = 'ask', allow = ['npm i && rm a']}", "command npm i && rm a"},
                           {"", "commands.outside = ['docker *']", "outside docker x"},
                           {"commands.outside = ['docker *']", "commands.outside = ['docker ps']"},
                           {"commands.escalate = false", "", "escalation any command"},
                           {"environment.allow = ['NPM_*']", "environment.allow = ['NPM_TOKEN']"},
                           {"", "environment.allow = ['NPM_TOKEN']", "variable NPM_TOKEN"},
                           {"environment.deny = ['AWS_*']", "environment.deny = ['AWS_?*']", "variable AWS_"},
                           {"environment.deny = ['AWS_*_TOKEN']", ""},
                           {"environment.set.A = '1'", "environment.set.A = '2'", "set A"},
                           {"syscalls.deny = ['ptrace']", "", "syscall ptrace"},
                           {"limits.timeout = '1h'", "limits.timeout = '60m'"},
                           {"limits.memory = '1GB'", "limits.memory = '1GiB'", "limit memory above 1GB"},
                           {"limits.processes = 9", "", "limit processes above 9"}});
}

TEST_CASE_METHOD(DiffFixture, "diff compares locks by the keys that they hold") {
  const diff::Side section = side("lock = ['syscalls']", "", Layer::kAdministrator);
  CHECK(summary(section, side("lock = ['syscalls.allow']", "", Layer::kAdministrator)).empty());
  CHECK(summary(section, side("")) == "lock syscalls.allow");
}

TEST_CASE_METHOD(DiffFixture, "diff judges a key that it does not know by its effect") {
  const Key grant{"later.grant", ValueType::kStringList, KeyEffect::kWidens};
  const Key bar{"later.bar", ValueType::kStringList, KeyEffect::kTightens};
  const diff::Side granting({{&grant, {"later.grant", "a"}}}, places, tree);
  const diff::Side barring({{&bar, {"later.bar", "a"}}}, places, tree);
  CHECK(summary(barring, granting) == R"(?later.grant later.grant = ["a"]; ?later.bar later.bar = ["a"])");
  CHECK(summary(granting, barring).empty());
  CHECK(summary(granting, granting).empty());
}

TEST_CASE_METHOD(DiffFixture, "diff is undecided past its bound on work") {
  const std::string tail(24, '?');
  CHECK_THAT(summary(side(cat("filesystem.deny_write = ['*a", tail, "']")),
                     side(cat("filesystem.deny_write = ['*[ab]", tail, "']"))),
             has("?write"));
}

}  // namespace policyc::test
