#include "compiler/targets/export/export.h"

#include <algorithm>
#include <set>

#include "base/sha256.h"
#include "base/text.h"
#include "compiler/sources/defaults.h"
#include "compiler/sources/policy_chain.h"
#include "compiler/targets/export/draft.h"

namespace policyc {
namespace {

struct Exporter {
  std::string_view name;
  ExportTarget target;
  void (*write)(ExportDraft& draft);
};

constexpr Exporter kExporters[] = {
    {"claude", ExportTarget::kClaude, export_claude},
    {"codex", ExportTarget::kCodex, export_codex_config},
    {"codex-rules", ExportTarget::kCodexRules, export_codex_rules},
    {"srt", ExportTarget::kSandboxRuntime, export_sandbox_runtime},
};

template <auto section, auto list>
Rules* exported_list(Settings& settings) {
  return &((settings.*section).*list);
}

/// A key whose entries each exporter writes or lists. Every other key is listed here.
struct KnownToExporters {
  std::string_view key;
  Rules* (*list)(Settings& settings);  ///< Null for a switch.
};

constexpr KnownToExporters kKnownToExporters[] = {
    {"filesystem.allow_write", exported_list<&Settings::filesystem, &FileSettings::allow_write>},
    {"filesystem.deny_write", exported_list<&Settings::filesystem, &FileSettings::deny_write>},
    {"filesystem.deny_read", exported_list<&Settings::filesystem, &FileSettings::deny_read>},
    {"filesystem.allow_read", exported_list<&Settings::filesystem, &FileSettings::allow_read>},
    {"filesystem.read_only", nullptr},
    {"network.allow", exported_list<&Settings::network, &NetworkSettings::allow>},
    {"network.deny", exported_list<&Settings::network, &NetworkSettings::deny>},
    {"network.http", exported_list<&Settings::network, &NetworkSettings::http>},
    {"credential", exported_list<&Settings::network, &NetworkSettings::credentials>},
    {"commands.default", nullptr},
    {"commands.allow", exported_list<&Settings::commands, &CommandSettings::allow>},
    {"commands.ask", exported_list<&Settings::commands, &CommandSettings::ask>},
    {"commands.deny", exported_list<&Settings::commands, &CommandSettings::deny>},
    {"commands.outside", exported_list<&Settings::commands, &CommandSettings::outside>},
    {"commands.escalate", nullptr},
    {"environment.allow", exported_list<&Settings::environment, &EnvironmentSettings::allow>},
    {"environment.deny", exported_list<&Settings::environment, &EnvironmentSettings::deny>},
    {"environment.set", exported_list<&Settings::environment, &EnvironmentSettings::set>},
};

bool is_of_this_machine(const Origin& origin) {
  return origin.layer == Layer::kUser || origin.layer == Layer::kAdministrator;
}

void leave_out_this_machine(ExportDraft& draft) {
  constexpr std::string_view kReason = "left out, as it belongs to this machine and not to the project";
  for (const KnownToExporters& known : kKnownToExporters) {
    if (known.list == nullptr) continue;
    const Drift drift = find_key(known.key)->effect == KeyEffect::kWidens ? Drift::kStricter : Drift::kLooser;
    std::erase_if(*known.list(draft.settings), [&](const Rule& rule) {
      // The defaults repeat a path wherever a variable moves it.
      const bool is_moved = rule.origin.layer == Layer::kDefaults && rule.text.starts_with('/');
      if (!is_moved && !is_of_this_machine(rule.origin)) return false;
      draft.lose(drift, rule, kReason);
      return true;
    });
  }
  const auto leave_out = [&](std::optional<Origin>& origin, const char* key, const char* value) {
    if (!origin || !is_of_this_machine(*origin)) return;
    draft.lose(Drift::kLooser, {key, value, *origin}, kReason);
    origin.reset();
  };
  leave_out(draft.settings.filesystem.read_only, "filesystem.read_only", "true");
  leave_out(draft.settings.commands.ask_by_default, "commands.default", "ask");
  leave_out(draft.settings.commands.no_escalation, "commands.escalate", "false");
}

void list_unknown_keys(ExportDraft& draft, const std::vector<Entry>& written) {
  for (const Entry& entry : written) {
    const Key& key = *entry.key;
    if (key.store == nullptr && key.effect == KeyEffect::kNone) continue;
    if (std::ranges::count(kKnownToExporters, key.name, &KnownToExporters::key) > 0) continue;
    draft.result.losses.push_back(
        {key.effect != KeyEffect::kWidensItsKind && entry.widens() ? Drift::kStricter : Drift::kLooser,
         entry.rule.origin, std::string(key.name), entry.str(),
         "left out, as the target has no setting that means the same"});
  }
}

std::string exported_object(const std::vector<ExportedKey>& keys, const std::vector<std::string>& path) {
  const std::string indent(2 * path.size() + 2, ' ');
  std::vector<std::string> members;
  for (const ExportedKey& key : keys) {
    if (key.path.size() <= path.size() || !std::equal(path.begin(), path.end(), key.path.begin())) continue;
    if (key.json().empty()) continue;
    std::vector<std::string> inner = path;
    inner.push_back(key.path[path.size()]);
    add_once(members, cat(indent, in_quotes(inner.back()), ": ",
                          inner == key.path ? key.json(indent) : exported_object(keys, inner)));
  }
  return cat("{\n", join(members, ",\n"), '\n', indent.substr(2), '}');
}

constexpr std::string_view kExportMark = "# Written by policyc compile, format 1. Edit the policy instead. Checksum: ";

std::string with_export_mark(std::string_view body) {
  return cat(kExportMark, sha256_hex(body).substr(0, 16), '\n', body);
}

}  // namespace

void add_once(std::vector<std::string>& list, std::string item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

void ExportDraft::lose(Drift drift, const Rule& rule, std::string_view reason) {
  Entry entry{find_key(rule.key), rule};
  // A variable's value may be a secret.
  if (rule.key == "environment.set") entry.rule.text = rule.text.substr(0, rule.text.find('=')) + "=...";
  result.losses.push_back(
      {drift, rule.origin, rule.key, entry.key != nullptr ? entry.str() : printable(rule.text), std::string(reason)});
}

void ExportDraft::lose_built_in(Drift drift, std::string_view what, std::string_view reason) {
  lose(drift, {"", std::string(what), {std::string(kBuiltIn)}}, reason);
}

std::string ExportedKey::json(const std::string& indent) const {
  if (!items) return scalar;
  if (items->empty()) return "[]";
  return cat("[\n", indent, "  ", join(*items, cat(",\n", indent, "  ")), '\n', indent, ']');
}

std::optional<ExportTarget> find_export_target(std::string_view name) {
  const Exporter* found = std::ranges::find(kExporters, name, &Exporter::name);
  return found == std::end(kExporters) ? std::nullopt : std::optional(found->target);
}

std::vector<Entry> written_entries(const Settings& settings, const Places& places, const FileView& files) {
  std::vector<Entry> entries = default_entries(places);
  std::set<std::string> seen;
  for (const std::string& file : settings.files) {
    if (seen.contains(file)) continue;
    PolicyChain chain =
        read_policy_chain(files, file, {.layer = Layer::kCommandLine, .home = places.home, .foreign_places = &places});
    seen.insert(chain.files.begin(), chain.files.end());
    std::ranges::move(chain.entries, std::back_inserter(entries));
  }
  return entries;
}

Export export_policy(ExportTarget target, const Settings& settings, const Places& places,
                     const std::vector<Entry>& written) {
  ExportDraft draft{target, places, settings};
  leave_out_this_machine(draft);
  if (target == ExportTarget::kCodexRules) {
    std::erase_if(draft.result.losses, [](const ExportLoss& loss) { return !loss.key.starts_with("commands."); });
  } else {
    list_unknown_keys(draft, written);
    draft.lose_built_in(Drift::kLooser, "the system call filter", "the target applies its own");
    draft.lose_built_in(Drift::kLooser, "protected paths",
                        "nested settings, the programs that settings name and git's redirects are not protected");
    draft.lose_built_in(Drift::kLooser, "variables that hold a URL with a password", "the target does not remove them");
    draft.lose_built_in(Drift::kStricter, "private package caches", "the target has none; grant the folders you need");
  }
  std::ranges::find(kExporters, target, &Exporter::target)->write(draft);
  Export& result = draft.result;
  result.text = result.keys.empty() ? with_export_mark(result.text) : exported_object(result.keys, {}) + '\n';
  return std::move(result);
}

std::vector<std::string> describe_losses(const std::vector<ExportLoss>& losses) {
  std::vector<std::string> messages;
  for (const Drift drift : {Drift::kLooser, Drift::kStricter}) {
    std::string lines;
    std::set<std::string> seen;
    for (const ExportLoss& loss : losses) {
      // The defaults have dozens of entries that go the same way, and no lines to look them up by.
      const bool is_default = loss.origin.file == kBuiltIn && !loss.key.empty();
      if (loss.drift != drift ||
          !seen.insert(cat(loss.origin.str(), is_default ? "" : loss.what, loss.reason)).second) {
        continue;
      }
      const auto is_alike = [&](const ExportLoss& other) {
        return other.origin.file == kBuiltIn && other.reason == loss.reason && other.what != loss.what;
      };
      const auto more = is_default ? std::ranges::count_if(losses, is_alike) : 0;
      lines += cat("\n  ", loss.origin.str(), drift == Drift::kLooser ? ": LOOSER: " : ": stricter: ", loss.what,
                   more > 0 ? cat(" and ", more, " more") : "", ": ", loss.reason);
    }
    if (lines.empty()) continue;
    messages.push_back(cat(drift == Drift::kLooser ? "WARNING: the export allows what the policy does not:"
                                                   : "the export refuses what the policy allows:",
                           lines));
  }
  return messages;
}

bool is_untouched_export(std::string_view text) {
  std::string plain(text);
  std::erase(plain, '\r');  // Git may have changed the line ends.
  return plain == with_export_mark(std::string_view(plain).substr(plain.find('\n') + 1));
}

}  // namespace policyc
