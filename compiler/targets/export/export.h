// Writes a policy as another tool's own settings, and lists where that tool will decide otherwise. The text depends on
// nothing of this machine. What the tool cannot say is made stricter, unless nothing that it can say covers the rule.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/places.h"
#include "compiler/sources/keys.h"

namespace policyc {

enum class ExportTarget : uint8_t { kClaude, kCodex, kCodexRules, kSandboxRuntime };

std::optional<ExportTarget> find_export_target(std::string_view name);

enum class Drift : uint8_t { kLooser, kStricter };

/// One way in which the exported settings differ from the policy. The text is safe to print.
struct ExportLoss {
  Drift drift;
  Origin origin;
  std::string key;   ///< Of the policy. Empty for what is built in.
  std::string what;  ///< The entry, or a phrase.
  std::string reason;
};

/// A key of a JSON settings file that the export decides. With neither a scalar nor items, it must be absent.
struct ExportedKey {
  std::vector<std::string> path;
  std::string scalar;                             ///< As JSON.
  std::optional<std::vector<std::string>> items;  ///< Each as JSON.

  std::string json(const std::string& indent = {}) const;
};

struct Export {
  std::string text;
  std::vector<ExportedKey> keys;  ///< What `text` consists of, if it is JSON.
  std::vector<ExportLoss> losses;
  std::vector<std::string> notes;
};

/// Every entry of the defaults and of the files behind `settings`, whatever its key.
std::vector<Entry> written_entries(const Settings& settings, const Places& places, const FileView& files);

/// An entry of `written` is listed as a loss unless its key is one that the exporters know.
Export export_policy(ExportTarget target, const Settings& settings, const Places& places,
                     const std::vector<Entry>& written);

/// For standard error, the looser ones first. Empty if there are none.
std::vector<std::string> describe_losses(const std::vector<ExportLoss>& losses);

/// Whether `text` is an export in TOML or Starlark that nobody has edited since.
bool is_untouched_export(std::string_view text);

}  // namespace policyc
