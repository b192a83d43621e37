#include "cli/load_policy.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "compiler/policy/task_phase.h"
#include "compiler/sources/file_rules.h"
#include "runtime/engines/host_probe.h"
#include "runtime/proxy/live_policy.h"
#include "state/approvals.h"
#include "state/trust.h"
#include "state/trusted_settings.h"
#include "state/workspace_view.h"

namespace policyc {
namespace {

struct RuleFlag {
  std::string_view name;
  std::vector<std::string> PolicyOptions::*values;
  std::string_view key;
};

constexpr RuleFlag kRuleFlags[] = {
    {"--allow-write", &PolicyOptions::allow_write, "filesystem.allow_write"},
    {"--deny-read", &PolicyOptions::deny_read, "filesystem.deny_read"},
    {"--allow-host", &PolicyOptions::allow_host, "network.allow"},
};

/// On a command line a relative path starts at the current folder, not at the workspace.
std::string anchored_at_current_folder(const std::string& path) {
  if (path.starts_with('/') || path.starts_with('~') || path.starts_with("**/")) return path;
  return join_path(escape_wildcards(current_folder()), path);
}

std::vector<Entry> flag_entries(const PolicyOptions& options) {
  std::vector<Entry> entries;
  for (const RuleFlag& flag : kRuleFlags) {
    const Key* key = find_key(flag.key);
    for (const std::string& value : options.*flag.values) {
      const bool is_path = is_named_by(*key, "filesystem");
      std::string text = is_path ? anchored_at_current_folder(value) : value;
      std::optional<std::string> problem = key->problem(value);
      if (!problem && is_path) problem = path_rule_problem(text);
      if (problem) throw Error(cat(flag.name, ' ', in_quotes(value), ": ", *problem));
      entries.push_back(
          {key, {std::string(flag.key), std::move(text), {std::string(flag.name), 0, Layer::kCommandLine}}});
    }
  }
  return entries;
}

/// None when HOME is someone else's closed folder, as it is after many ways of changing user.
std::string user_policy_file(const Places& places) {
  std::string path = join_path(places.config, "policy.toml");
  struct stat home {};
  const bool closed = access(path.c_str(), F_OK) < 0 && errno == EACCES && is_within(path, places.home);
  return closed && (stat(places.home.c_str(), &home) < 0 || home.st_uid != geteuid()) ? "" : path;
}

/// One grant a line, up to a screenful. A variable's value may be a secret, and is left out.
std::string list_ignored(const std::vector<Entry>& grants) {
  constexpr size_t kShown = 12;
  std::string list;
  for (size_t i = 0; i < std::min(grants.size(), kShown); ++i) {
    Entry grant = grants[i];
    if (grant.key->type == ValueType::kStringTable) grant.rule.text.replace(grant.rule.text.find('='), -1, "=...");
    list += cat("\n  ", grant.str(), "  (", grant.rule.origin.str(), ')');
  }
  if (grants.size() > kShown) list += cat("\n  and ", grants.size() - kShown, " more");
  return list;
}

std::string why_untrusted(const TrustRecord& record, const std::string& digest) {
  const Trust trust = record.check(digest);
  if (trust == Trust::kChanged) return "the workspace's policy has changed since it was trusted";
  if (trust == Trust::kUnreadable)
    return cat("the trust record ", printable(record.path()), " is damaged or unreadable");
  return "the workspace's policy is not trusted";
}

/// One short line, since it comes before every run.
std::string name_unenforced(const std::vector<Unenforced>& unenforced) {
  constexpr size_t kShown = 4;
  std::vector<std::string> keys;
  for (const Unenforced& setting : unenforced) {
    if (keys.size() <= kShown && std::ranges::count(keys, setting.key) == 0) keys.push_back(setting.key);
  }
  if (keys.size() > kShown) keys.back() = "...";
  return cat("not enforced, or only in part: ", join(keys, ", "), "; see policyc check ",
             printable(shell_word(unenforced[0].origin.file)));
}

std::vector<std::string> notices_of(const MergedLayers& layers, const Places& places, bool with_routine) {
  std::vector<std::string> notices;
  if (!layers.locked.empty()) {
    notices.push_back(
        cat("ignored these grants, because ", kAdministratorFile, " locks their keys:", list_ignored(layers.locked)));
  }
  if (layers.project && !layers.untrusted.empty()) {
    notices.push_back(cat("ignored these grants, because ",
                          why_untrusted({places.state, places.workspace}, layers.project->digest), ':',
                          list_ignored(layers.untrusted), "\n  to accept them: policyc trust"));
  }
  std::vector<Entry> of_agent;
  for (const UntrustedGrant& grant : layers.untrusted_of_agent) {
    if (with_routine || !grant.is_routine) of_agent.push_back(grant.entry);
  }
  if (!of_agent.empty()) {
    notices.push_back(
        cat("ignored these grants of the agent's settings in the workspace, because they are not trusted:",
            list_ignored(of_agent), "\n  to accept them, in the folder where the agent starts: policyc trust"));
  }
  return notices;
}

std::optional<std::string> why_approvals_are_barred(const MergedLayers& layers) {
  if (layers.hosts_lock) return cat("the administrator locks network.allow (", layers.hosts_lock->str(), ')');
  const std::optional<Origin>& forbidden = layers.settings.commands.no_escalation;
  if (!forbidden || forbidden->layer != Layer::kAdministrator) return std::nullopt;
  return cat("the administrator sets commands.escalate = false (", forbidden->str(), ')');
}

void take_approvals(LoadedSettings& loaded) {
  const Approvals approvals(loaded.places.state, loaded.places.workspace);
  const ApprovedHosts record = approvals.read();
  // A home that is closed to this user holds no approvals of theirs.
  if (record.error != 0 && record.error != EACCES) loaded.notices.push_back(approvals.complaint(record));
  if (!loaded.approvals_barred) {
    add_approvals(loaded.settings.network, record.hosts);
  } else if (!record.hosts.empty()) {
    loaded.notices.push_back(cat("ignored the approved hosts, because ", *loaded.approvals_barred));
  }
}

}  // namespace

AgentChoice agent_choice(const PolicyOptions& options, const Places& places) {
  AgentChoice choice{options.agent, options.agent_folder};
  // With `--agent` on a command line, the answer is the one that an agent started here would get.
  if (!options.agent.empty() && choice.start.empty() && !options.places && options.workspace.empty()) {
    choice.start = current_folder();
  }
  if (choice.start.empty()) choice.start = places.workspace;
  choice.start = clean_path(choice.start);
  return choice;
}

MergedLayers load_layers(const PolicyOptions& options, const Places& places) {
  LayerSources sources{.user_file = user_policy_file(places), .flags = flag_entries(options)};
  sources.outer_files = find_outer_policies(places.workspace);
  for (const std::string& file : options.policy_files) sources.policy_files.push_back(absolute_path(file));
  sources.is_trusted = [&](const std::string& digest) {
    return TrustRecord(places.state, places.workspace).check(digest) == Trust::kTrusted;
  };
  sources.is_hidden = [&](const Settings& settings, const std::string& path) {
    return !build_file_policy(settings, places, disk()).read(path).allowed();
  };
  sources.agent = agent_choice(options, places);
  sources.trusted_lines = [&](const std::string& file) {
    return TrustedSettings(places.state, places.workspace).lines(file);
  };
  return merge_layers(disk(), places, sources);
}

void require_valid(const MergedLayers& layers) {
  std::vector<std::string> messages;
  messages.reserve(layers.problems.size());
  for (const Problem& problem : layers.problems) messages.push_back(problem.str());
  if (!messages.empty()) throw Error(join(messages, "\npolicyc: "));
}

void tell_ignored_grants(const MergedLayers& layers, const Places& places) {
  for (const std::string& notice : notices_of(layers, places, true)) tell(notice);
}

LoadedSettings load_settings(const PolicyOptions& options) {
  Places places = options.places ? *options.places : find_places(options.workspace);
  MergedLayers layers = load_layers(options, places);
  require_valid(layers);
  std::vector<std::string> notices = notices_of(layers, places, false);
  if (options.agent.empty() && !layers.unenforced.empty()) notices.push_back(name_unenforced(layers.unenforced));
  std::ranges::copy(options.own_files, std::back_inserter(layers.settings.files));
  std::optional<std::string> barred = why_approvals_are_barred(layers);
  LoadedSettings loaded{std::move(places), std::move(layers.settings), std::move(notices), std::move(barred)};
  take_approvals(loaded);
  if (options.task_phase == TaskPhase::kSetup) {
    enter_setup_phase(loaded.settings);
    loaded.notices.clear();  // The command's phase gives them.
  }
  if (options.task_phase == TaskPhase::kCommand) enter_command_phase(loaded.settings);
  return loaded;
}

std::optional<std::string> writable_home_notice(const LoadedSettings& loaded) {
  if (!is_within(loaded.places.home, loaded.places.workspace) || loaded.settings.filesystem.read_only)
    return std::nullopt;
  return cat("the workspace is ", printable(loaded.places.workspace),
             ", so commands can change nearly all of your home folder; start in a project's folder instead");
}

const FileView& workspace_view(const Places& places) {
  // Inside a sandbox, saving a memo would be reported as the command's denial.
  return WorkspaceView::of(places.private_folder, inside_a_sandbox() ? "" : places.home);
}

Policy load_policy(const PolicyOptions& options) { return compile_policy(load_settings(options)); }

Policy compile_policy(LoadedSettings loaded) {
  auto [places, settings, notices, approvals_barred] = std::move(loaded);
  for (const std::string& notice : notices) tell(notice);
  FilePolicy files = build_file_policy(settings, places, workspace_view(places));
  NetworkPolicy network(settings.network);
  return {std::move(places), std::move(settings), std::move(files), std::move(network)};
}

}  // namespace policyc
