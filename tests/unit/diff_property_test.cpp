// Mutates random policies, and holds `diff` to the decision functions. POLICYC_DIFF_SEEDS sets the number of pairs.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

#include "compiler/policy/environment_policy.h"
#include "tests/unit/diff_fixture.h"

namespace policyc::test {
namespace {

enum class DiffTopic : uint8_t { kFiles, kHosts, kRequests, kCommands, kVariables, kCount };

/// Each key with its values, as TOML. The key "codex" holds lines of Codex's rules.
using DraftPolicy = std::multimap<std::string, std::string>;

class DraftMaker {
 public:
  explicit DraftMaker(unsigned seed) : topic(DiffTopic(seed % unsigned(DiffTopic::kCount))), random_(seed) {}

  DraftPolicy draft() {
    DraftPolicy policy;
    if (topic == DiffTopic::kRequests) policy = {{"network.allow", "'*.a.com'"}, {"network.allow", "'localhost'"}};
    if (topic == DiffTopic::kCommands && below(2) == 0) policy.emplace("commands.default", "'ask'");
    for (size_t count = 1 + below(6); count > 0; --count) add(policy, key());
    return policy;
  }

  DraftPolicy mutated(DraftPolicy policy) {
    for (size_t count = 1 + below(2); count > 0; --count) {
      const size_t how = policy.empty() ? 0 : below(3);
      std::string name = key();
      if (how > 0) {
        const auto victim = std::next(policy.begin(), static_cast<ptrdiff_t>(below(policy.size())));
        name = victim->first;
        policy.erase(victim);
      }
      if (how < 2) add(policy, name);
    }
    return policy;
  }

  std::string path() {
    return pick({"/w", "/w", "/d", "/h/.ssh"}) +
           some(0, 3, "/", {"a", "b", "ab", "a.k", "b.k", ".git", "x", ".claude"});
  }
  std::string host() {
    return pick({"a.com", "b.a.com", "c.b.a.com", "z.a.com", "z.org", "localhost", "127.0.0.1", "127.0.0.2", "10.0.0.1",
                 "10.1.0.1", "10.200.0.1", "8.8.8.8", "169.254.169.254", "169.254.0.9", "[::1]", "[2001:db8::5]"}) +
           pick({":443", ":80", ":22"});
  }
  std::string address() {
    return pick({"8.8.8.8", "10.0.0.1", "10.1.0.1", "127.0.0.1", "2001:db8::5", "2002:a00:1::"});
  }
  std::string request_host() { return pick({"b.a.com:443", "b.a.com:80", "z.a.com:443", "localhost:80"}); }
  std::string method() { return pick({"GET", "POST", "PUT"}); }
  std::string request() { return "/" + some(0, 3, "/", {"a", "b", "ab", "z", "a%2Fb", "a;b"}); }
  std::string script() {
    return pick({"", "", "", "", "A=1 ", "timeout 1 "}) + pick({"git", "git", "rm", "ls", "/bin/git", "$X"}) +
           some(0, 2, " ", {"push", "push", "-f", "pull", "$X", "p*", "'push -f'"}) +
           pick({"", "", "", "", " > f", " | sh", " && rm"});
  }
  std::string variable() { return pick({"A", "B", "AB"}) + some(0, 2, "", {"A", "B", "_TOKEN", "_token"}); }

  const DiffTopic topic;

 private:
  using Choices = std::initializer_list<const char*>;

  size_t below(size_t count) { return random_() % count; }
  std::string pick(Choices choices) { return choices.begin()[below(choices.size())]; }
  std::string some(size_t least, size_t most, const char* before, Choices choices) {
    std::string text;
    for (size_t count = least + below(most - least + 1); count > 0; --count) text += before + pick(choices);
    return text;
  }

  std::string key() {
    if (topic == DiffTopic::kHosts) return pick({"network.allow", "network.allow", "network.deny"});
    if (topic == DiffTopic::kRequests) return "network.http";
    if (topic == DiffTopic::kVariables) return pick({"environment.allow", "environment.deny"});
    if (topic == DiffTopic::kCommands) {
      return pick({"commands.allow", "commands.allow", "commands.ask", "commands.deny", "commands.outside", "codex"});
    }
    return "filesystem." + pick({"allow_write", "deny_write", "deny_write", "deny_read", "deny_read", "allow_read",
                                 "allow_read", "read_only"});
  }

  std::string value(const std::string& name) {
    if (name == "filesystem.read_only") return pick({"true", "false"});
    if (name == "commands.default") return pick({"'ask'", "'allow'"});
    if (name == "codex") {
      return cat("prefix_rule(pattern = [", pick({"'git'", "['git', 'rm']", "'git', 'push'", "'git', ['push', '-f']"}),
                 "], decision = '", pick({"allow", "prompt", "forbidden"}), "')");
    }
    if (name == "network.http") {
      return cat("{host = '", pick({"b.a.com", "b.a.com", "*.a.com", "b.a.com:443", "*", "localhost:80"}), "'",
                 pick({"", ", methods = ['GET']", ", methods = ['GET', 'POST']"}),
                 below(4) == 0 ? "" : cat(", paths = ['", some(1, 2, "/", {"a", "b", "*", "**", "a*", "a%2Fb"}), "']"),
                 '}');
    }
    return cat('\'', text(name), '\'');
  }

  std::string text(const std::string& name) {
    if (name.starts_with("filesystem.")) {
      return pick({".", ".", "**", "/d", "~/.ssh"}) +
             some(0, 2, "/", {"a", "a", "b", "*", "**", "*.k", "a*", "[ab]", "?"});
    }
    if (name.starts_with("network.")) {
      return pick({"a.com", "*.a.com", "b.a.com", "*.b.a.com", "*", "localhost", "127.0.0.0/8", "10.0.0.0/8",
                   "10.0.0.0/9", "10.1.0.1", "0.0.0.0/0", "169.254.0.0/16", "[::/0]"}) +
             pick({"", "", ":443", ":80"});
    }
    if (name.starts_with("environment.")) return some(1, 3, "", {"A", "B", "*", "*", "?", "_TOKEN", "[AB]"});
    return pick({"git", "git", "git", "git", "rm", "ls", "*", "g*", "A=1 git", "timeout"}) +
           some(0, 2, " ", {"push", "push", "-f", "*", "p*"}) + pick({"", " *", " *", ":*", " | sh", " > f"});
  }

  void add(DraftPolicy& policy, const std::string& name) {
    if (name == "filesystem.read_only" || name == "commands.default") policy.erase(name);
    policy.emplace(name, value(name));
  }

  std::mt19937 random_;
};

std::pair<std::string, std::string> draft_as_files(const DraftPolicy& policy) {
  std::map<std::string, std::vector<std::string>> lists;
  for (const auto& [key, value] : policy) lists[key].push_back(value);
  std::string toml;
  for (const auto& [key, values] : lists) {
    const bool is_single = key == "filesystem.read_only" || key == "commands.default";
    if (key != "codex") toml += cat(key, " = ", is_single ? values[0] : cat('[', join(values, ", "), ']'), '\n');
  }
  return {toml, join(lists["codex"], "\n")};
}

/// Puts one question to both policies, without `diff`.
struct DiffOracle {
  bool widens(const std::string& kind, const std::string& example, const std::string& condition = {}) const {
    return leniency(after, kind, example, condition) > leniency(before, kind, example, condition);
  }

  int leniency(const Policy& policy, const std::string& kind, const std::string& example,
               const std::string& condition) const {
    if (kind == "read") return policy.files.read(example).allowed();
    if (kind == "write") return policy.files.write(example).allowed();
    if (kind == "outside") return fixture.judge(policy, policy.settings, example).runs_outside;
    if (kind == "command") {
      Settings inside = policy.settings;
      inside.commands.outside.clear();
      return -static_cast<int>(fixture.judge(policy, inside, example).verdict.decision);
    }
    if (kind == "variable") {
      return !filter_environment(policy.settings.environment, {{example, condition.empty() ? "1" : "a://b:c@d"}})
                  .empty();
    }
    if (kind == "host") {
      if (condition.empty()) return policy.network.host(example).allowed();
      const Address address = Address::parse(condition.substr(condition.rfind(' ') + 1)).value();
      return policy.network.dial(Endpoint::parse(example).value(), address, {}).allowed();
    }
    if (kind != "request") FAIL(kind);
    const size_t space = example.find(' ');
    const size_t slash = example.find('/');
    const Endpoint target = Endpoint::parse(example.substr(space + 1, slash - space - 1)).value();
    const RequestPath path = RequestPath::parse(example.substr(slash)).value();
    return policy.network.endpoint(target).allowed() &&
           policy.network.http().request(target, example.substr(0, space), path).allowed();
  }

  /// The first of some random questions that is newly allowed.
  std::string counterexample(DraftMaker& maker) const {
    for (int i = 0; i < 100; ++i) {
      if (maker.topic == DiffTopic::kFiles) {
        if (std::string path = maker.path(); widens("read", path) || widens("write", path)) return path;
      } else if (maker.topic == DiffTopic::kHosts) {
        std::string host = maker.host();
        const bool is_name = host.find(".com") != std::string::npos || host.find(".org") != std::string::npos;
        if (widens("host", host) || (is_name && widens("host", host, maker.address()))) return host;
      } else if (maker.topic == DiffTopic::kRequests) {
        std::string request = cat(maker.method(), ' ', maker.request_host(), maker.request());
        if (widens("request", request)) return request;
      } else if (maker.topic == DiffTopic::kCommands) {
        if (std::string script = maker.script(); widens("command", script) || widens("outside", script)) return script;
      } else if (std::string name = maker.variable(); widens("variable", name) || widens("variable", name, "URL")) {
        return name;
      }
    }
    return {};
  }

  const DiffFixture& fixture;
  const Policy& before;
  const Policy& after;
};

}  // namespace

TEST_CASE_METHOD(DiffFixture, "what diff calls no wider allows nothing new, and its examples are true") {
  const char* wanted = std::getenv("POLICYC_DIFF_SEEDS");
  const auto seeds = static_cast<unsigned>(wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 200);
  std::map<DiffTopic, std::map<std::string, unsigned>> counts;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    DraftMaker maker(seed);
    const DraftPolicy draft = maker.draft();
    const auto [old_toml, old_rules] = draft_as_files(draft);
    const auto [new_toml, new_rules] = draft_as_files(maker.mutated(draft));
    INFO("seed " << seed << "\n" << old_toml << old_rules << "\n->\n" << new_toml << new_rules);
    const diff::Side before = side(old_toml, old_rules);
    const diff::Side after = side(new_toml, new_rules);
    const DiffOracle oracle{*this, before.policy, after.policy};
    const std::vector<diff::Finding> findings = widenings(before, after);
    if (findings.empty()) CHECK(oracle.counterexample(maker) == "");
    for (const diff::Finding& finding : findings) {
      INFO(finding.kind << ' ' << finding.example << ' ' << finding.condition);
      if (finding.is_decided) CHECK(oracle.widens(finding.kind, finding.example, finding.condition));
    }
    const bool is_shown = std::ranges::any_of(findings, &diff::Finding::is_decided);
    ++counts[maker.topic][is_shown ? "wider" : findings.empty() ? "no wider" : "undecided"];
  }
  for (auto& [topic, count] : counts) {
    const unsigned pairs = seeds / unsigned(DiffTopic::kCount);
    const std::string tally = cat("topic ", int(topic), ": ", count["wider"], " wider, ", count["no wider"],
                                  " no wider, ", count["undecided"], " undecided");
    if (wanted != nullptr) WARN(tally);
    INFO(tally);
    CHECK(count["wider"] >= pairs / 6);
    CHECK(count["no wider"] >= pairs / 6);
    CHECK(count["undecided"] <= pairs / 6);
  }
}

}  // namespace policyc::test
