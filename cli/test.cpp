#include "cli/test.h"

#include <algorithm>

#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "cli/explain.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "compiler/lint/lone_policy.h"
#include "compiler/sources/expectations.h"
#include "compiler/sources/file_rules.h"

namespace policyc {
namespace {

struct TestResult {
  Origin origin;
  std::string question;
  std::string target;
  std::string expected;
  Verdict verdict;

  bool passed() const { return to_string(verdict.decision) == expected; }
};

/// Without the variables that move folders, which differ from one machine to the next.
Places places_for_tests(const TestOptions& options) {
  std::string workspace = options.policy.workspace;
  if (workspace.empty() && !options.file.empty()) {
    workspace = project_of_policy(disk(), absolute_path(options.file), find_home());
  }
  const Places here = find_places(workspace);
  return with_usual_folders({.workspace = here.workspace, .home = here.home, .environment = {{"HOME", here.home}}});
}

/// Empty if there is none.
std::string workspace_policy_file(const std::string& workspace) {
  std::string found;
  for (const char* name : {"policyc.toml", "policyc.json"}) {
    const std::string path = join_path(workspace, name);
    if (disk().type_of(path).error() == ENOENT || is_placeholder_folder(disk(), path)) continue;
    if (!found.empty()) throw Error(cat(printable(path), ": the workspace also has a policyc.toml; keep only one"));
    found = path;
  }
  return found;
}

std::vector<TestResult> run_expectations(const std::string& file, const Places& places) {
  const auto [chain, settings] = read_lone_policy(disk(), file, places);
  require_valid({.problems = chain.problems});
  const Policy policy{places, settings, build_file_policy(settings, places, disk()), NetworkPolicy(settings.network)};
  std::vector<TestResult> results;
  for (const Entry& entry : chain.entries) {
    if (entry.key->name != kTestKey) continue;
    const Rule& test = entry.rule;
    const std::string& question = test.fields.front().name;
    try {
      results.push_back({test.origin, question, test.text, test.field("expect").front(),
                         explain_question(policy, question, test.text, places.workspace).judgement.verdict});
    } catch (const Error& error) {
      throw Error(cat(test.origin.str(), ": ", error.what()));
    }
  }
  return results;
}

std::string test_results_as_text(const std::vector<TestResult>& results, const std::string& file, size_t failed) {
  if (file.empty()) return "no tests: the workspace has no policyc.toml or policyc.json\n";
  if (results.empty()) return cat("no tests: ", printable(file), " has no [[test]] entries\n");
  std::string text;
  for (const TestResult& result : results) {
    if (result.passed()) continue;
    const Verdict& verdict = result.verdict;
    text +=
        cat(result.origin.str(), ": ", result.question, ' ', in_quotes(result.target), ": expected ", result.expected,
            ", got ", to_string(verdict.decision), "\n  rule: ", verdict.rule, "\n  source: ", verdict.source, '\n');
    if (result.expected == "allow" && !verdict.remedy.empty()) text += cat("  to allow it: ", verdict.remedy, '\n');
  }
  const std::string summary = cat(results.size() - failed, " passed, ", failed, " failed");
  return cat(text, coloured(failed == 0 ? Colour::kGreen : Colour::kRed, summary), '\n');
}

std::string test_results_as_json(const std::vector<TestResult>& results, size_t failed) {
  std::vector<std::string> tests;
  std::ranges::transform(results, std::back_inserter(tests), [](const TestResult& result) {
    return cat(R"({"file": )", in_quotes(result.origin.file), R"(, "line": )", result.origin.line, R"(, "question": )",
               in_quotes(result.question), R"(, "target": )", in_quotes(result.target), R"(, "expect": )",
               in_quotes(result.expected), R"(, "decision": )", in_quotes(to_string(result.verdict.decision)),
               R"(, "rule": )", in_quotes(result.verdict.rule), R"(, "source": )", in_quotes(result.verdict.source),
               R"(, "passed": )", result.passed() ? "true" : "false", '}');
  });
  return cat(R"({"version": 1, "passed": )", results.size() - failed, R"(, "failed": )", failed, R"(, "tests": [)",
             join(tests, ", "), "]}\n");
}

}  // namespace

int test_command(const TestOptions& options) {
  const Places places = places_for_tests(options);
  const std::string file = options.file.empty() ? workspace_policy_file(places.workspace) : absolute_path(options.file);
  const std::vector<TestResult> results = file.empty() ? std::vector<TestResult>() : run_expectations(file, places);
  const size_t failed = results.size() - std::ranges::count_if(results, &TestResult::passed);
  print(options.json ? test_results_as_json(results, failed) : test_results_as_text(results, file, failed));
  return failed == 0 ? 0 : 1;
}

}  // namespace policyc
