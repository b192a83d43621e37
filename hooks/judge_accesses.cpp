#include "hooks/judge_accesses.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/file_rules.h"
#include "hooks/judge_operands.h"
#include "hooks/judge_paths.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

/// Past these the rest is left to the sandbox, so that no script makes the hook search the disk for long.
constexpr size_t kMostJudgedPaths = 512;
constexpr size_t kMostListedFolders = 64;

class AccessJudge {
 public:
  AccessJudge(const PolicyView& policy, const std::string& folder) : policy_(policy), start_(folder) {}

  std::optional<Judgement> judge(const FileOperand& operand, const std::optional<std::string>& folder) {
    for (std::string& path : paths_of(operand.path, folder)) {
      if (judged_++ >= kMostJudgedPaths) break;
      if (operand.source != nullptr && is_folder(path)) {
        const std::string_view name = name_of(operand.source->text);
        if (operand.source->kind != Word::Kind::kLiteral || name.empty() || name == "." || name == "..") continue;
        path = join_path(path, name);
        if (is_folder(path)) continue;
      }
      // `grep x *` does not mean the folders that the glob happens to match.
      if (operand.use == FileUse::kRead && operand.path.text.ends_with('*') && is_folder(path)) continue;
      // Through a link, /dev/stdout would name what the hook has open, and not what the command has.
      if (is_within(path, "/dev") && !is_within(path, policy_.places.workspace)) continue;
      if (auto refusal = operand.use == FileUse::kRead ? read(path) : write(path, operand)) {
        refusal->message = cat("Nothing was run. ", refusal->message, how_to_escalate(policy_.settings));
        return refusal;
      }
    }
    return std::nullopt;
  }

 private:
  bool is_folder(const std::string& path) const {
    const Result<FileType> type = policy_.file_view.type_of(path + "/.");
    return type && *type == FileType::kFolder;
  }

  /// Where a relative path starts. A `cd` to a folder that is not there yet may as well fail.
  std::optional<std::string> base_of(const std::optional<std::string>& folder) const {
    if (!folder) return std::nullopt;
    if (folder->empty()) return start_;
    std::string base = full_path(policy_.places, *folder, start_);
    return is_folder(base) ? std::optional(std::move(base)) : std::nullopt;
  }

  std::vector<std::string> paths_of(const Word& word, const std::optional<std::string>& folder) {
    std::string_view text = word.text;
    if (judged_ >= kMostJudgedPaths || text.empty() || text.size() >= PATH_MAX) return {};
    if (word.kind == Word::Kind::kUnknown) return {};
    const bool is_pattern = word.kind == Word::Kind::kPattern;
    std::optional<std::string> base = "/";
    if (is_pattern && text.starts_with('~')) {
      if (text != "~" && !text.starts_with("~/")) return {};
      base = policy_.places.home;
      text.remove_prefix(std::min<size_t>(text.size(), 2));
    } else if (!text.starts_with('/')) {
      base = base_of(folder);
    }
    if (!base) return {};
    if (!is_pattern) return {join_path(*base, text)};
    std::vector<std::string> paths = {*base};
    for (const std::string_view name : split(text, '/')) paths = expand(paths, name);
    return paths;
  }

  std::vector<std::string> expand(const std::vector<std::string>& folders, std::string_view name) {
    std::vector<std::string> paths;
    for (const std::string& folder : folders) {
      if (name.find_first_of("*?[") == std::string_view::npos) {
        paths.push_back(join_path(folder, name));
      } else if (listed_++ < kMostListedFolders) {
        const Result<std::vector<FolderEntry>> entries = policy_.file_view.list(folder);
        if (!entries) continue;
        for (const FolderEntry& entry : *entries) {
          const bool is_passed_over = entry.name.starts_with('.') && !name.starts_with('.');
          if (!is_passed_over && name_matches(name, entry.name)) paths.push_back(join_path(folder, entry.name));
        }
      }
    }
    return paths;
  }

  std::optional<Judgement> read(const std::string& path) const {
    if (!policy_.file_view.type_of(path)) return std::nullopt;
    const ResolvedPath resolved = resolve_path(policy_.file_view, path);
    Verdict verdict = read_verdict(policy_.hidden(), resolved);
    if (verdict.allowed()) return std::nullopt;
    return stopped_access(std::move(verdict), "Reading", resolved.path);
  }

  /// The sandbox has its own /dev and /proc, shares /tmp by who made an entry, and lets some of git's files change.
  bool is_for_the_sandbox(const std::string& path) const {
    if (path.ends_with("/.git") || path.find("/.git/") != std::string::npos) return true;
    if (is_within(path, policy_.places.workspace)) return false;
    const bool in_home =
        policy_.places.home != "/" && policy_.places.home != "/tmp" && is_within(path, policy_.places.home);
    return !in_home && (is_within(path, "/tmp") || is_within(path, "/dev") || is_within(path, "/proc"));
  }

  /// Finding the protected paths means searching the workspace, and most writes are to files that look nothing like
  /// settings. The few such files that are protected, as a hook's script is, are left to the sandbox.
  bool is_ordinary_work_file(const std::string& path) const {
    const FileSettings& rules = policy_.settings.filesystem;
    if (!is_within(path, policy_.places.workspace) || rules.read_only) return false;
    const std::string inner = cat('/', relative_to(path, policy_.places.workspace));
    const auto looks_like = [&](std::string_view part) { return inner.find(part) != std::string::npos; };
    return std::ranges::none_of(std::array{"/.", ".toml", ".json", "/HEAD"}, looks_like) &&
           policy_.hidden().read(path).allowed() && !is_under_write_deny(path);
  }

  /// A write deny covers the same paths as a read deny with its text, and those can be matched without a search.
  bool is_under_write_deny(const std::string& path) const {
    const FileSettings& rules = policy_.settings.filesystem;
    if (rules.deny_write.empty()) return false;
    if (!write_denies_) {
      Settings as_reads;
      as_reads.filesystem.allow_write = rules.allow_write;
      as_reads.filesystem.deny_read = rules.deny_write;
      write_denies_ = build_hidden_policy(as_reads, policy_.places, policy_.file_view);
    }
    const auto covers = [&](const PathRule& rule) {
      return rule.effect != PathEffect::kAllowWrite && rule.pattern.covers(path);
    };
    return std::ranges::any_of(write_denies_->rules(), covers);
  }

  std::optional<Judgement> write(const std::string& path, const FileOperand& operand) const {
    const Result<FileType> type = policy_.file_view.type_of(path);
    const bool must_exist = operand.use == FileUse::kChange || operand.use == FileUse::kRemove;
    if (type ? operand.use == FileUse::kMakeFolder : must_exist) return std::nullopt;
    // `rm`, `mv` and `sed -i` replace a link, and leave what it leads to alone.
    const bool acts_on_link = type && *type == FileType::kLink && (must_exist || operand.source != nullptr);
    const ResolvedPath resolved = resolve_path(policy_.file_view, acts_on_link ? parent_of(path) : path);
    const std::string target = acts_on_link ? join_path(resolved.path, name_of(path)) : resolved.path;
    const auto in_proc = [](const std::string& link) { return is_within(link, "/proc"); };
    if (is_for_the_sandbox(target) || std::ranges::any_of(resolved.links, in_proc)) return std::nullopt;

    if (is_ordinary_work_file(target)) return std::nullopt;

    const bool may_be_folder =
        type ? *type == FileType::kFolder : operand.use == FileUse::kMakeFolder || operand.source != nullptr;
    Verdict verdict = may_be_folder ? policy_.files().write_folder(target) : policy_.files().write(target);
    if (verdict.allowed()) return std::nullopt;
    return stopped_access(std::move(verdict), "Writing", target);
  }

  const PolicyView& policy_;
  const std::string& start_;
  mutable std::optional<FilePolicy> write_denies_;
  size_t judged_ = 0;
  size_t listed_ = 0;
};

}  // namespace

std::optional<Judgement> refused_access(const PolicyView& policy, const ShellAnalysis& analysis,
                                        const std::string& folder) {
  AccessJudge judge(policy, folder);
  for (const Redirection& redirection : analysis.redirections) {
    const FileOperand operand{redirection.path, redirection.writes ? FileUse::kWrite : FileUse::kRead};
    if (auto refusal = judge.judge(operand, redirection.folder)) return refusal;
  }
  for (const FoundCommand& found : analysis.commands) {
    for (const FileOperand& operand : file_operands(found.command)) {
      if (auto refusal = judge.judge(operand, found.folder)) return refusal;
    }
  }
  return std::nullopt;
}

}  // namespace policyc
