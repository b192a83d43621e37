// What the exporters share: the policy without this machine's layers, its paths and hosts in a form that needs no
// layers to be read, and the list of losses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/host_rule.h"
#include "compiler/policy/path_pattern.h"
#include "compiler/targets/export/export.h"

namespace policyc {

struct ExportDraft {
  ExportTarget target;
  const Places& places;
  Settings settings;
  Export result;

  void lose(Drift drift, const Rule& rule, std::string_view reason);
  /// For something that no entry of the policy says.
  void lose_built_in(Drift drift, std::string_view what, std::string_view reason);
};

struct PortablePath {
  enum class Anchor : uint8_t { kWorkspace, kHome, kRoot };

  Anchor anchor;
  std::string glob;     ///< From the anchor, in the syntax that all the targets share. Empty for the anchor itself.
  PathPattern pattern;  ///< What that means on this machine.
  Rule rule;            ///< With no key for a protected path.

  bool has_wildcard() const { return glob.find_first_of("*?[]") != std::string::npos; }
  bool climbs() const { return glob == ".." || glob.starts_with("../"); }
  /// "./a", "~/a" or "/a".
  std::string str() const;
};

using PortablePaths = std::vector<PortablePath>;

/// A write deny beats a grant, and of `deny_read` and `allow_read` the deeper wins. Grants have no wildcards.
struct PortableFiles {
  PortablePaths allow_write;  ///< With the workspace, if it is writable.
  PortablePaths deny_write;
  PortablePaths deny_read;
  PortablePaths allow_read;

  bool writes_workspace() const;
  bool hides(std::string_view path) const;
  bool is_granted(std::string_view path) const;
  /// Whether `deny` could match strictly beneath a writable folder.
  bool cuts_into_grant(const PortablePath& deny) const;
};

PortableFiles portable_files(ExportDraft& draft);

struct PortableHosts {
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> denied_ranges;  ///< Only for sandbox-runtime.
};

PortableHosts portable_hosts(ExportDraft& draft);

void add_once(std::vector<std::string>& list, std::string item);

void export_claude(ExportDraft& draft);
void export_sandbox_runtime(ExportDraft& draft);
void export_codex_config(ExportDraft& draft);
void export_codex_rules(ExportDraft& draft);

}  // namespace policyc
