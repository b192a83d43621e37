// `policyc check`: reports every error in policy files, for people and for CI.
#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"

namespace policyc {
namespace {

struct CheckFindings {
  std::vector<std::string> files;
  std::vector<Problem> problems;
};

CheckFindings check_layers(const CheckOptions& options) {
  const Places places = find_places(options.policy.workspace);
  MergedLayers layers = load_layers(options.policy, places);
  if (layers.problems.empty()) tell_ignored_grants(layers, places);
  return {std::move(layers.settings.files), std::move(layers.problems)};
}

CheckFindings check_files(const CheckOptions& options) {
  const std::string home = find_home();
  CheckFindings findings;
  for (const std::string& file : options.files) {
    const std::string path = absolute_path(file);
    const std::string folder = resolve_path(disk(), join_path(path, "..")).path;
    const bool administrator = options.administrator || clean_path(path) == kAdministratorFile;
    // In CI the file may be a stranger's, and must not get files from elsewhere copied into the log.
    const auto is_beside = [&](const std::string& other) { return is_within(other, folder); };
    const PolicyChain chain =
        read_policy_chain(disk(), path, {administrator ? Layer::kAdministrator : Layer::kCommandLine, home, is_beside});
    std::ranges::copy(chain.files, std::back_inserter(findings.files));
    std::ranges::copy(chain.problems, std::back_inserter(findings.problems));
  }
  return findings;
}

std::string findings_as_text(const CheckFindings& findings) {
  if (findings.files.empty() && findings.problems.empty()) return "no policy files; the built-in defaults apply\n";
  std::string text;
  for (const Problem& problem : findings.problems) text += problem.str() + '\n';
  if (!text.empty()) return text;
  for (const std::string& file : findings.files) text += cat(printable(file), ": ok\n");
  return text;
}

std::string findings_as_json(const CheckFindings& findings) {
  std::vector<std::string> files;
  std::ranges::transform(findings.files, std::back_inserter(files), in_quotes);
  std::vector<std::string> errors;
  std::ranges::transform(findings.problems, std::back_inserter(errors), [](const Problem& problem) {
    return cat(R"({"file": )", in_quotes(problem.file), R"(, "line": )", problem.position.line, R"(, "column": )",
               problem.position.column, R"(, "message": )", in_quotes(problem.message), R"(, "text": )",
               in_quotes(problem.excerpt), '}');
  });
  return cat(R"({"version": 1, "valid": )", errors.empty() ? "true" : "false", R"(, "files": [)", join(files, ", "),
             R"(], "errors": [)", join(errors, ", "), "]}\n");
}

}  // namespace

int check_command(const CheckOptions& options) {
  const CheckFindings findings = options.files.empty() ? check_layers(options) : check_files(options);
  print(options.format == "json" ? findings_as_json(findings) : findings_as_text(findings));
  return findings.problems.empty() ? 0 : 1;
}

}  // namespace policyc
