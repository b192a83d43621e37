// Two policies over a workspace in memory, for the tests of `diff`.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "compiler/diff/diff.h"
#include "compiler/sources/foreign/codex_rules.h"
#include "compiler/sources/policy_file.h"
#include "hooks/judge.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {

struct DiffFixture {
  DiffFixture() { tree.folder("/w").folder("/h").folder("/t").folder("/tmp").folder("/d"); }

  /// From TOML, and Codex's rules.
  diff::Side side(const std::string& toml, const std::string& rules = {}, Layer layer = Layer::kCommandLine) const {
    PolicyFile file = read_policy_file(toml, "policy.toml", layer);
    if (!file.problems.empty()) FAIL(file.problems[0].str());
    if (!rules.empty()) {
      const PolicyFile more = read_codex_rules(rules, "codex.rules", layer);
      if (!more.problems.empty()) FAIL(more.problems[0].str());
      file.entries.insert(file.entries.end(), more.entries.begin(), more.entries.end());
    }
    return {std::move(file.entries), places, tree};
  }

  diff::ScriptAnswer judge(const Policy& policy, const Settings& settings, const std::string& script) const {
    const auto files = [&]() -> const FilePolicy& { return policy.files; };
    const Judgement judgement = judge_script({places, settings, files, files, tree}, script, places.workspace);
    return {judgement.verdict, judgement.runs_outside};
  }

  std::vector<diff::Finding> widenings(const diff::Side& before, const diff::Side& after) const {
    return diff::find_widenings(before, after, tree, [this](const auto&... question) { return judge(question...); });
  }

  /// "KIND EXAMPLE" for each finding, with a "?" before an undecided one.
  std::string summary(const diff::Side& before, const diff::Side& after) const {
    std::vector<std::string> parts;
    for (const diff::Finding& finding : widenings(before, after)) {
      parts.push_back(cat(finding.is_decided ? "" : "?", finding.kind, ' ', finding.example));
    }
    return join(parts, "; ");
  }

  FakeFiles tree;
  Places places{"/w", "/h", "/t", "/h/state", "/h/config", "/bin/policyc"};
};

}  // namespace policyc::test
