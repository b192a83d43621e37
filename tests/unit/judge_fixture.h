// A workspace in memory, and a policy over it that is read from TOML, for the tests of the hook's judgements.
#pragma once

#include <optional>
#include <string>

#include "compiler/sources/defaults.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/policy_file.h"
#include "hooks/judge.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {

struct JudgeFixture {
  JudgeFixture() {
    tree.file("/w/a.txt").file("/w/src/main.py").folder("/w/.git/hooks").file("/h/.ssh/id_ed25519");
    tree.file("/h/.ssh/known_hosts").folder("/t").folder("/tmp").folder("/etc");
  }

  /// Replaces the policy with the defaults and `toml`.
  void use(const std::string& toml) {
    const PolicyFile file = read_policy_file(toml, "policy.toml", Layer::kUser);
    REQUIRE(file.problems.empty());
    settings = {};
    for (const std::vector<Entry>& entries : {default_entries(places), file.entries}) {
      for (const Entry& entry : entries) {
        if (entry.key->store != nullptr) entry.key->store(settings, entry.rule);
      }
    }
    hidden.reset();
    files.reset();
  }

  PolicyView view() {
    return {places, settings,
            [this]() -> const FilePolicy& {
              return hidden ? *hidden : hidden.emplace(build_hidden_policy(settings, places, tree));
            },
            [this]() -> const FilePolicy& {
              return files ? *files : files.emplace(build_file_policy(settings, places, tree));
            },
            tree};
  }

  Judgement judge(const std::string& script, bool confined = true) {
    return judge_script(view(), script, places.workspace, confined);
  }

  void expect(Decision decision, std::initializer_list<std::string> scripts) {
    for (const std::string& script : scripts) {
      const Judgement judgement = judge(script);
      INFO(script << "\n" << judgement.message);
      CHECK(to_string(judgement.verdict.decision) == to_string(decision));
    }
  }

  FakeFiles tree;
  Places places{"/w", "/h", "/t", "/h/state", "/h/config", "/bin/policyc"};
  Settings settings;
  std::optional<FilePolicy> hidden;
  std::optional<FilePolicy> files;
};

}  // namespace policyc::test
