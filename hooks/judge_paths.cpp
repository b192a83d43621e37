#include "hooks/judge_paths.h"

#include <algorithm>
#include <climits>

#include "base/paths.h"
#include "base/text.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

bool is_usable_path(std::string_view path) {
  return !path.empty() && path.size() < PATH_MAX && path.find('\0') == std::string_view::npos;
}

constexpr std::string_view kUnusablePath = "the path is empty, too long or holds a NUL character";

/// A tool runs in the agent's own process, whose environment and open files no sandboxed command can see.
bool shows_a_process(const std::string& path) {
  constexpr std::string_view kProc = "/proc/";
  if (!path.starts_with(kProc)) return false;
  const std::string_view rest = std::string_view(path).substr(kProc.size());
  return rest.starts_with("self") || rest.starts_with("thread-self") || rest.find_first_of("0123456789") == 0;
}

bool passes_through_a_process(const ResolvedPath& path) {
  return shows_a_process(path.path) || std::ranges::any_of(path.links, shows_a_process);
}

Verdict process_files_verdict() { return {Decision::kDeny, "a process outside the sandbox", std::string(kBuiltIn)}; }

/// What the sandbox lets a command write, but only because of measures that a tool goes without. Empty if neither.
std::string_view why_only_for_commands(const Places& places, std::string_view path, const Verdict& grant) {
  const bool in_workspace = is_within(path, places.workspace);
  if (!in_workspace && is_within(path, "/dev") && grant.source == kBuiltIn && !is_within(path, places.private_folder)) {
    return "the host's devices and shared memory";
  }
  // Git runs more than the protected files: the steps of a rebase, and the config of a repository that is yet to be.
  const std::string inner = ascii_lower(cat('/', in_workspace ? relative_to(path, places.workspace) : path, '/'));
  return inner.find("/.git/") != std::string::npos ? "git's own files" : "";
}

/// A person may approve what only lacks a grant, or is protected. What a policy denies in so many words stays denied.
Verdict tool_write_verdict(const PolicyView& policy, const std::string& path) {
  const FilePolicy& files = policy.files();
  Verdict verdict = files.write(path);
  if (const std::string_view why = verdict.allowed() ? why_only_for_commands(policy.places, path, verdict) : "";
      !why.empty()) {
    verdict = {Decision::kDeny, std::string(why), std::string(kBuiltIn)};
  }
  if (verdict.allowed() || verdict.rule.starts_with("filesystem.") || policy.settings.commands.no_escalation) {
    return verdict;
  }
  const bool is_hidden = !files.read(path).allowed();
  for (const PathRule& rule : files.rules()) {
    const bool denies = rule.effect == PathEffect::kDenyWrite || (rule.effect == PathEffect::kDenyRead && is_hidden);
    if (denies && rule.rule->origin.layer != Layer::kDefaults && rule.pattern.covers(path)) {
      return {Decision::kDeny, rule.rule->str(), rule.rule->origin.str()};
    }
  }
  verdict.decision = Decision::kAsk;
  return verdict;
}

}  // namespace

std::string full_path(const Places& places, std::string_view path, const std::string& folder) {
  return path == "~" || path.starts_with("~/") ? cat(places.home, path.substr(1)) : join_path(folder, path);
}

std::vector<ResolvedPath> destinations_of(const PolicyView& policy, std::string_view path, const std::string& folder) {
  const std::string full = full_path(policy.places, path, folder);
  std::vector<ResolvedPath> destinations = {resolve_path(policy.file_view, full)};
  if (full.find("/..") != std::string::npos) destinations.push_back(resolve_path(policy.file_view, clean_path(full)));
  return destinations;
}

Verdict read_verdict(const FilePolicy& hidden, const ResolvedPath& path) {
  Verdict verdict = hidden.read(path.path);
  for (const std::string& link : path.links) {
    if (!verdict.allowed()) break;
    // A reopened link, such as ~/.ssh/known_hosts, is reopened by where it leads.
    const auto reopens = [&](const PathRule& rule) {
      return rule.effect == PathEffect::kAllowRead && rule.pattern.covers(path.path);
    };
    Verdict of_link = hidden.read(link);
    if (!of_link.allowed() && std::ranges::none_of(hidden.rules(), reopens)) verdict = std::move(of_link);
  }
  return verdict;
}

Judgement judge_read(const PolicyView& policy, std::string_view path, const std::string& folder) {
  if (!is_usable_path(path)) return unjudgeable(kUnusablePath);
  Verdict verdict;
  for (const ResolvedPath& target : destinations_of(policy, path, folder)) {
    if (passes_through_a_process(target)) return stopped_access(process_files_verdict(), "Reading", path);
    verdict = read_verdict(policy.hidden(), target);
    if (!verdict.allowed()) return stopped_access(std::move(verdict), "Reading", target.path);
  }
  return {std::move(verdict)};
}

Judgement judge_write(const PolicyView& policy, std::string_view path, const std::string& folder) {
  if (!is_usable_path(path)) return unjudgeable(kUnusablePath);
  std::vector<std::string> targets;
  for (const ResolvedPath& target : destinations_of(policy, path, folder)) {
    if (passes_through_a_process(target)) return stopped_access(process_files_verdict(), "Writing", path);
    targets.push_back(target.path);
  }
  // A tool that writes by renaming, or that deletes, acts on a link itself.
  const std::string full = clean_path(full_path(policy.places, path, folder));
  if (policy.file_view.read_link(full)) {
    targets.push_back(join_path(resolve_path(policy.file_view, parent_of(full)).path, name_of(full)));
  }

  std::optional<Judgement> strictest;
  for (const std::string& target : targets) {
    Verdict verdict = tool_write_verdict(policy, target);
    if (strictest && verdict.decision <= strictest->verdict.decision) continue;
    strictest =
        verdict.allowed() ? Judgement{std::move(verdict)} : stopped_access(std::move(verdict), "Writing", target);
  }
  return strictest.value();
}

}  // namespace policyc
