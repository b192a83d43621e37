#include "compiler/sources/layers.h"

#include <algorithm>

#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"
#include "compiler/sources/defaults.h"

namespace policyc {
namespace {

class LayerMerger {
 public:
  LayerMerger(const FileView& files, const Places& places, const LayerSources& sources)
      : files_(files), places_(places), sources_(sources) {}

  MergedLayers merge() {
    apply(default_entries(places_));
    // The administrator's file is applied last, but its locks bear on the layers below it.
    if (is_present(sources_.administrator_file)) {
      administrator_ = read(sources_.administrator_file, Layer::kAdministrator).entries;
    }
    if (is_present(sources_.user_file)) apply(read(sources_.user_file, Layer::kUser).entries);
    for (const std::string& file : sources_.outer_files) {
      if (is_present(file)) apply_outer(file);
    }
    apply_project();
    std::vector<Entry> managed = apply_agent();
    for (const std::string& file : sources_.policy_files) apply(read(file, Layer::kCommandLine).entries);
    apply(sources_.flags);
    apply(std::move(managed));
    stand_alone(administrator_);
    apply(administrator_);
    for (const Entry& lock : administrator_) {
      if (lock.key->name == "lock" && is_named_by(*find_key("network.allow"), lock.rule.text))
        result_.hosts_lock = lock.rule.origin;
    }
    if (!result_.settings.commands.ask_by_default) {
      std::erase_if(result_.untrusted_of_agent,
                    [](const UntrustedGrant& grant) { return grant.entry.key->name == "commands.allow"; });
    }
    return std::move(result_);
  }

 private:
  /// A dangling link or an entry that cannot be looked at counts, so that reading it fails aloud.
  bool is_present(const std::string& path) const {
    if (path.empty()) return false;
    const Result<FileType> type = files_.type_of(path);
    if (type && *type == FileType::kFolder) return !is_vacant_folder(files_, path);
    return type || (type.error() != ENOENT && type.error() != ENOTDIR);
  }

  PolicyChain read(const std::string& path, Layer layer) {
    ChainOptions options{layer, places_.home};
    if (layer == Layer::kProject) options.may_quote = [this](const std::string& file) { return may_quote(file); };
    if (layer == Layer::kCommandLine) options.foreign_places = &places_;
    PolicyChain chain = read_policy_chain(files_, path, options);
    std::ranges::copy(chain.unenforced, std::back_inserter(result_.unenforced));
    std::ranges::copy(chain.files, std::back_inserter(result_.settings.files));
    std::ranges::copy(chain.problems, std::back_inserter(result_.problems));
    return chain;
  }

  /// Messages reach the agent, so they may show only what it could read in the workspace anyway.
  bool may_quote(const std::string& path) const {
    if (!is_within(path, places_.workspace)) return false;
    Settings settings = result_.settings;
    for (const Entry& entry : administrator_) {
      if (entry.key->store != nullptr) entry.key->store(settings, entry.rule);
    }
    return !sources_.is_hidden(settings, path);
  }

  /// A command can make a subfolder the next run's workspace with `git init`, which must not shed the rules above it.
  void apply_outer(const std::string& path) {
    std::vector<Entry> entries = read(path, Layer::kProject).entries;
    std::erase_if(entries,
                  [](const Entry& entry) { return entry.widens() && entry.key->effect != KeyEffect::kWidensItsKind; });
    stand_alone(entries);
    for (Entry& entry : entries) {
      std::string& text = entry.rule.text;
      const bool is_path = is_named_by(*entry.key, "filesystem") && entry.key->type == ValueType::kStringList;
      if (is_path && !text.starts_with('~')) text = join_path(escape_wildcards(parent_of(path)), text);
    }
    apply(std::move(entries));
  }

  void apply_project() {
    const std::string toml = join_path(places_.workspace, "policyc.toml");
    const std::string json = join_path(places_.workspace, "policyc.json");
    const bool has_toml = is_present(toml);
    const bool has_json = is_present(json);
    if (!has_toml && !has_json) return;
    if (has_toml && has_json) {
      return result_.problems.push_back({json, {}, "the workspace also has a policyc.toml; keep only one of the two"});
    }
    const std::string& path = has_toml ? toml : json;
    const auto is_same = [&](const std::string& file) {
      return resolve_path(files_, file).path == resolve_path(files_, path).path;
    };
    if (std::ranges::any_of(sources_.policy_files, is_same)) return;  // It is read with those, and trusted as they are.

    const PolicyChain& chain = result_.project.emplace(read(path, Layer::kProject));
    const bool grants = std::ranges::any_of(chain.entries, &Entry::widens);
    apply(chain.entries, !grants || sources_.is_trusted(chain.digest));
  }

  /// Returns the managed restrictions, which go above the command line.
  std::vector<Entry> apply_agent() {
    if (sources_.agent.name.empty()) return {};
    AgentLayer layer = read_agent_layer(
        files_, places_,
        {sources_.agent, sources_.trusted_lines, [this](const std::string& file) { return may_quote(file); }});
    std::ranges::move(layer.files, std::back_inserter(result_.settings.files));
    std::ranges::move(layer.problems, std::back_inserter(result_.problems));
    std::ranges::move(layer.unenforced, std::back_inserter(result_.unenforced));
    result_.untrusted_of_agent = std::move(layer.untrusted);
    // Most of an agent's entries are these, and growing the lists step by step would move each twice more.
    CommandSettings& commands = result_.settings.commands;
    for (Rules* list : {&commands.allow, &commands.ask, &commands.deny}) list->reserve(layer.entries.size());
    apply(std::move(layer.entries));
    return std::move(layer.managed);
  }

  bool is_locked(const Entry& entry) const {
    return entry.rule.origin.layer != Layer::kAdministrator &&
           std::ranges::any_of(administrator_, [&](const Entry& lock) {
             return lock.key->name == "lock" && is_locked_by(*entry.key, lock.rule.text);
           });
  }

  /// Puts request rules in a group of their own, where they widen no others and no others widen them.
  void stand_alone(std::vector<Entry>& entries) {
    ++groups_;
    for (Entry& entry : entries) {
      if (entry.key->effect == KeyEffect::kWidensItsKind) entry.rule.group = groups_;
    }
  }

  void apply(std::vector<Entry> entries, bool trusted = true) {
    const auto is_held_back = [&](const Entry& entry) {
      return entry.key->effect == KeyEffect::kWidensItsKind && entry.rule.group == 0 && (!trusted || is_locked(entry));
    };
    if (std::ranges::any_of(entries, is_held_back)) {
      // They lose something only if there are others that they would have widened.
      if (std::ranges::count(result_.settings.network.http, 0, &Rule::group) > 0) {
        std::ranges::copy_if(entries, std::back_inserter(trusted ? result_.locked : result_.untrusted), is_held_back);
      }
      stand_alone(entries);
    }
    for (Entry& entry : entries) {
      if (entry.key->store == nullptr) continue;
      const bool widens = entry.widens() && entry.rule.group == 0;
      if (widens && is_locked(entry)) {
        result_.locked.push_back(std::move(entry));
      } else if (widens && !trusted) {
        result_.untrusted.push_back(std::move(entry));
      } else {
        entry.key->store(result_.settings, std::move(entry.rule));
      }
    }
  }

  const FileView& files_;
  const Places& places_;
  const LayerSources& sources_;
  std::vector<Entry> administrator_;
  int groups_ = 0;
  MergedLayers result_;
};

}  // namespace

MergedLayers merge_layers(const FileView& files, const Places& places, const LayerSources& sources) {
  return LayerMerger(files, places, sources).merge();
}

}  // namespace policyc
