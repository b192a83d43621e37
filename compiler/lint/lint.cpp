#include "compiler/lint/lint.h"

#include <algorithm>

#include "compiler/lint/findings.h"
#include "compiler/lint/lint_layers.h"
#include "compiler/lint/lone_policy.h"
#include "compiler/policy/task_phase.h"

namespace policyc {
namespace {

constexpr FindingKind kFindingKinds[] = {
    {"invalid-policy", FindingLevel::kError, "The policy cannot be read, or has an invalid value",
     "Nothing runs under an invalid policy. Correct it as the message says."},
    {"unknown-key", FindingLevel::kError, "A key is unknown", "Correct its spelling or its section, or remove it."},
    {"cannot-run", FindingLevel::kWarning, "No command can start under the policy", "Narrow the rule."},
    {"shadowed-rule", FindingLevel::kWarning, "A stronger rule always wins over this one",
     "Deny wins over ask, and ask over allow. Remove the rule, or narrow the stronger one."},
    {"ineffective-rule", FindingLevel::kWarning, "A rule has nothing to act on",
     "Add the rule that it depends on, or remove it."},
    {"writable-home", FindingLevel::kWarning, "The home folder or the whole file system is writable",
     "Name the folders that commands need."},
    {"writable-programs", FindingLevel::kWarning, "Programs that run outside the sandbox can be replaced",
     "Grant a narrower folder, or add the folder of programs to filesystem.deny_write."},
    {"powerful-socket", FindingLevel::kWarning, "A socket gives control of the host, or the use of its keys",
     "Remove it, and list the commands that need it in commands.outside, where a person approves each."},
    {"raw-device", FindingLevel::kWarning, "A device bypasses the file rules",
     "Name only the devices that are needed."},
    {"exposed-credentials", FindingLevel::kWarning, "Credentials that the defaults hide are exposed",
     "Use a [[credential]], which keeps the secret outside the sandbox."},
    {"broad-outside", FindingLevel::kWarning, "Any code can leave the sandbox after one prompt",
     "Name the programs that need to run outside."},
    {"leaky-host", FindingLevel::kWarning, "Anyone can receive data through an allowed host",
     "Name narrower hosts, or limit the requests with [[network.http]] rules."},
    {"too-many-findings", FindingLevel::kWarning, "There are more findings than are listed",
     "Settle those that are listed, and check again."},
    {"leaky-preset", FindingLevel::kNote, "A preset allows a host through which anyone can receive data",
     "Limit the requests with [[network.http]] rules."},
    {"duplicate-rule", FindingLevel::kNote, "A file has the same rule twice", "Remove one of them."},
    {"slow-path", FindingLevel::kNote, "A rule sends every write through the supervisor",
     "Name the folders in which the files can be."},
    {"engine-limit", FindingLevel::kNote, "One engine refuses to run with this rule",
     "It matters only on hosts that need that engine, such as WSL2."},
    {"unenforced-setting", FindingLevel::kNote, "policyc does not enforce another tool's setting, or only in part",
     "Do not rely on policyc for it."},
};

LintReport review_policy(const FileView& files, const Places& places, const Settings& settings,
                         const PolicyChain& chain) {
  Findings findings(files, chain.entries);
  for (const Problem& problem : chain.problems) findings.add(problem);
  if (chain.problems.empty()) {
    // Warnings come first, so that notes cannot crowd them out.
    lint_host_access(settings, places, findings);
    Settings of_setup = settings;  // It has every host that any run has.
    enter_setup_phase(of_setup);
    lint_hosts(of_setup.network, findings);
    lint_task(settings, findings);
    lint_commands(settings.commands, findings);
    lint_paths(settings, places, files, findings);
    findings.add_duplicates();
    for (const Unenforced& setting : chain.unenforced) findings.add(setting);
  }
  return {chain.files, findings.finish(), chain.unenforced};
}

}  // namespace

std::string_view to_string(FindingLevel level) {
  constexpr std::string_view kNames[] = {"error", "warning", "note"};
  return kNames[static_cast<size_t>(level)];
}

std::span<const FindingKind> finding_kinds() { return kFindingKinds; }

LintReport lint_file(const FileView& files, const std::string& path, const LintOptions& options) {
  const Places places = with_usual_folders(options.places);
  const LonePolicy policy = read_lone_policy(files, path, places, options.administrator, options.is_shown);
  return review_policy(files, places, policy.settings, policy.chain);
}

LintReport lint_layers(const FileView& files, const Places& places, const MergedLayers& layers) {
  PolicyChain all{.files = layers.settings.files, .problems = layers.problems, .unenforced = layers.unenforced};
  Settings settings = layers.settings;
  if (layers.problems.empty()) {
    // Grants are best reviewed before they are trusted.
    for (const Entry& grant : layers.untrusted) grant.key->store(settings, grant.rule);
    for (const UntrustedGrant& grant : layers.untrusted_of_agent) grant.entry.key->store(settings, grant.entry.rule);
    // Merging keeps a rule's line, but not its column.
    for (const std::string& file : all.files) {
      const auto is_read = [&](const Entry& entry) { return entry.rule.origin.file == file; };
      if (std::ranges::any_of(all.entries, is_read)) continue;
      PolicyChain chain = read_policy_chain(files, file, {Layer::kCommandLine, places.home, nullptr, &places});
      std::ranges::move(chain.entries, std::back_inserter(all.entries));
    }
  }
  return review_policy(files, places, settings, all);
}

}  // namespace policyc
