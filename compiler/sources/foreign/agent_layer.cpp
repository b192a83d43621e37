#include "compiler/sources/foreign/agent_layer.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/policy_chain.h"

namespace policyc {
namespace {

constexpr std::string_view kGrantMark = "grant ";
constexpr std::string_view kRestrictionMark = "keep ";

std::string trust_line(const Entry& entry) { return cat(entry.widens() ? kGrantMark : kRestrictionMark, entry.str()); }

/// Codex applies these itself, to the wrapper. Its rule that prompts for `policyc ask` must not prompt twice.
bool is_about_wrapper(const Entry& entry) {
  const auto is_policyc = [](const std::string& program) {
    return program == "policyc" || program.ends_with("/policyc");
  };
  const auto& prefix = entry.rule.prefix;
  return prefix && !prefix->words.empty() && entry.key->name != "commands.deny" &&
         std::ranges::all_of(prefix->words[0], is_policyc);
}

class AgentLayerReader {
 public:
  AgentLayerReader(const FileView& files, const Places& places, const AgentLayerSources& sources)
      : files_(files), places_(places), sources_(sources) {}

  AgentLayer read() {
    for (const AgentFile& file : find_agent_files(files_, places_, sources_.agent)) {
      if (layer_.files.size() == kMaxChainFiles || entry_count_ > kMaxChainEntries) {
        layer_.problems.push_back({file.path,
                                   {},
                                   cat("an agent's settings can have at most ", kMaxChainFiles, " files and ",
                                       kMaxChainEntries, " entries")});
        break;
      }
      read_file(file);
    }
    return std::move(layer_);
  }

 private:
  void read_file(const AgentFile& file) {
    const Result<std::string> bytes = files_.read(file.path, kMaxDocumentBytes);
    if (!bytes) {
      // An agent's own sandbox puts /dev/null in the place of settings that do not exist.
      if (bytes.error() == ENOENT || bytes.error() == ENOTDIR || bytes.error() == EINVAL) return;
      return layer_.problems.push_back(
          {file.path, {}, cat("cannot read these settings: ", why_unreadable(bytes.error()))});
    }
    layer_.files.push_back(file.path);
    // A profile that a managed file chooses must gain nothing from the workspace.
    if (file.scope == AgentFile::Scope::kManaged) {
      std::erase_if(codex_documents_, [&](const CodexDocument& document) {
        return std::ranges::count(layer_.workspace_files, document.file, &WorkspaceAgentFile::path) > 0;
      });
    }
    const std::string& start = sources_.agent.start.empty() ? places_.workspace : sources_.agent.start;
    ForeignFile read =
        read_foreign_file(file.format, *bytes, {places_, file.path, Layer::kAgent, file.root, start}, codex_documents_);
    report(std::move(read.problems), file.path);
    std::ranges::move(read.unenforced, std::back_inserter(layer_.unenforced));
    std::erase_if(read.entries, is_about_wrapper);
    entry_count_ += read.entries.size();

    std::erase_if(layer_.entries,
                  [&](const Entry& lower) { return std::ranges::count(read.overrides, lower.key->name) > 0; });
    const std::set<std::string> trusted =
        file.needs_trust() ? trusted_grants(file, read.entries) : std::set<std::string>();
    layer_.entries.reserve(layer_.entries.size() + read.entries.size());
    if (file.needs_trust()) layer_.workspace_files.push_back({file.path, read.entries});
    for (Entry& entry : read.entries) {
      const bool may_widen = !file.needs_trust() || (!trusted.empty() && trusted.contains(trust_line(entry)));
      take(std::move(entry), file.scope, may_widen);
    }
  }

  void report(std::vector<Problem> problems, const std::string& path) {
    if (problems.empty()) return;
    if (!sources_.may_quote(resolve_path(files_, path).path)) {
      problems = {{path, problems[0].position,
                   cat("these settings are not valid; to see why, run: policyc check ", printable(shell_word(path)))}};
    }
    std::ranges::move(problems, std::back_inserter(layer_.problems));
  }

  std::set<std::string> trusted_grants(const AgentFile& file, const std::vector<Entry>& entries) const {
    if (std::ranges::none_of(entries, &Entry::widens)) return {};
    const std::vector<std::string> recorded = sources_.trusted_lines(file.path);
    if (recorded.empty()) return {};
    std::set<std::string> restrictions;
    for (const Entry& entry : entries) {
      if (!entry.widens()) restrictions.insert(trust_line(entry));
    }
    const auto is_gone = [&](const std::string& line) {
      return !line.starts_with(kGrantMark) && !restrictions.contains(line);
    };
    if (std::ranges::any_of(recorded, is_gone)) return {};
    return {recorded.begin(), recorded.end()};
  }

  void take(Entry&& entry, AgentFile::Scope scope, bool may_widen) {
    const auto has_same_key = [&](const Entry& other) { return other.key == entry.key; };
    if (lifts_restriction(entry) && std::ranges::none_of(layer_.entries, has_same_key)) return;
    if (entry.widens() && !may_widen) {
      layer_.untrusted.push_back({std::move(entry), scope == AgentFile::Scope::kLocal});
    } else if (lifts_restriction(entry)) {
      std::erase_if(layer_.entries, has_same_key);
    } else if (!entry.widens() && scope == AgentFile::Scope::kManaged) {
      entry.rule.origin.layer = Layer::kAdministrator;
      layer_.managed.push_back(std::move(entry));
    } else {
      layer_.entries.push_back(std::move(entry));
    }
  }

  const FileView& files_;
  const Places& places_;
  const AgentLayerSources& sources_;
  std::vector<CodexDocument> codex_documents_;
  size_t entry_count_ = 0;
  AgentLayer layer_;
};

}  // namespace

AgentLayer read_agent_layer(const FileView& files, const Places& places, const AgentLayerSources& sources) {
  return AgentLayerReader(files, places, sources).read();
}

std::vector<std::string> trust_lines(const std::vector<Entry>& entries) {
  std::vector<std::string> lines;
  std::ranges::transform(entries, std::back_inserter(lines), trust_line);
  return lines;
}

bool lifts_restriction(const Entry& entry) { return entry.key->type == ValueType::kBoolean && entry.widens(); }

}  // namespace policyc
