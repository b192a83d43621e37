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
  std::vector<Unenforced> unenforced;
};

CheckFindings check_layers(const CheckOptions& options) {
  const Places places = find_places(options.policy.workspace);
  MergedLayers layers = load_layers(options.policy, places);
  if (layers.problems.empty()) tell_ignored_grants(layers, places);
  return {std::move(layers.settings.files), std::move(layers.problems), std::move(layers.unenforced)};
}

CheckFindings check_files(const CheckOptions& options) {
  // The files need not belong to a workspace, and the current folder need not be fit to be one.
  Places places{.workspace = current_folder(), .home = find_home(), .environment = current_environment()};
  if (!options.policy.workspace.empty()) places = find_places(options.policy.workspace);
  CheckFindings findings;
  for (const std::string& file : options.files) {
    const std::string path = absolute_path(file);
    const std::string folder = resolve_path(disk(), join_path(path, "..")).path;
    const bool administrator = options.administrator || clean_path(path) == kAdministratorFile;
    // In CI the file may be a stranger's, and must not get files from elsewhere copied into the log.
    const auto is_beside = [&](const std::string& other) { return is_within(other, folder); };
    const PolicyChain chain = read_policy_chain(disk(), path,
                                                {administrator ? Layer::kAdministrator : Layer::kCommandLine,
                                                 places.home, is_beside, administrator ? nullptr : &places});
    std::ranges::copy(chain.files, std::back_inserter(findings.files));
    std::ranges::copy(chain.problems, std::back_inserter(findings.problems));
    std::ranges::copy(chain.unenforced, std::back_inserter(findings.unenforced));
  }
  return findings;
}

std::string findings_as_text(const CheckFindings& findings) {
  if (findings.files.empty() && findings.problems.empty()) return "no policy files; the built-in defaults apply\n";
  std::string text;
  for (const Problem& problem : findings.problems) text += problem.str() + '\n';
  if (!text.empty()) return text;
  for (const std::string& file : findings.files) text += cat(printable(file), ": ok\n");
  if (!findings.unenforced.empty()) text += "Not enforced, or only in part:\n";
  for (const Unenforced& setting : findings.unenforced) {
    text += cat("  ", setting.origin.str(), ": ", setting.key, ": ", setting.reason, '\n');
  }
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
  std::vector<std::string> unenforced;
  std::ranges::transform(findings.unenforced, std::back_inserter(unenforced), [](const Unenforced& setting) {
    return cat(R"({"file": )", in_quotes(setting.origin.file), R"(, "line": )", setting.origin.line, R"(, "key": )",
               in_quotes(setting.key), R"(, "reason": )", in_quotes(setting.reason), '}');
  });
  return cat(R"({"version": 1, "valid": )", errors.empty() ? "true" : "false", R"(, "files": [)", join(files, ", "),
             R"(], "errors": [)", join(errors, ", "), R"(], "unenforced": [)", join(unenforced, ", "), "]}\n");
}

}  // namespace

int check_command(const CheckOptions& options) {
  const CheckFindings findings = options.files.empty() ? check_layers(options) : check_files(options);
  print(options.format == "json" ? findings_as_json(findings) : findings_as_text(findings));
  return findings.problems.empty() ? 0 : 1;
}

}  // namespace policyc
