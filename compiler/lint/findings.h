// What the checks share: the policy under review, and the list that gives each finding its place in a file.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/lint/lint.h"

namespace policyc {

inline constexpr size_t kMaxFindings = 1000;

class Findings {
 public:
  /// `entries` say where in its line each rule stands. Both must outlive this.
  Findings(const FileView& files, const std::vector<Entry>& entries) : files_(files), entries_(entries) {}

  /// The message follows the rule's own text. Nothing is said of the defaults, or twice of one rule.
  void add(std::string_view id, const Rule& rule, std::string_view message);
  /// That `restriction` always beats `rule`, unless it is a later file's, which tightens an earlier one on purpose.
  void add_shadowed(const Rule& rule, const Rule& restriction);
  void add(const Problem& problem);
  void add(const Unenforced& setting);
  void add_duplicates();

  std::vector<Finding> finish();

 private:
  /// The key or value that starts there, as it is written.
  std::string_view token_at(const std::string& file, Position position);
  Finding* place(std::string_view id, const std::string& file, Position position, std::string message);

  const FileView& files_;
  const std::vector<Entry>& entries_;
  std::map<std::string, std::vector<std::string>> lines_;
  std::set<std::string> said_;
  std::vector<Finding> findings_;
  std::optional<std::string> cut_at_;  ///< The file of the first finding that is left out.
};

void lint_paths(Settings settings, const Places& places, const FileView& files, Findings& findings);
void lint_host_access(const Settings& settings, const Places& places, Findings& findings);
void lint_task(const Settings& settings, Findings& findings);
void lint_hosts(const NetworkSettings& settings, Findings& findings);
void lint_commands(const CommandSettings& settings, Findings& findings);

}  // namespace policyc
