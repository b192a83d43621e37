#include "compiler/diff/diff.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/diff/comparison.h"
#include "compiler/policy/limits.h"
#include "compiler/sources/defaults.h"
#include "compiler/sources/file_rules.h"
#include "compiler/targets/seccomp_compile.h"

namespace policyc::diff {
namespace {

void compare_ports(Comparison& comparison) {
  std::set<std::optional<uint16_t>> published;
  for (const Rule& rule : comparison.before.settings.network.listen) published.insert(parse_port(rule.text));
  for (const Rule& rule : comparison.after.settings.network.listen) {
    if (!published.insert(parse_port(rule.text)).second) continue;
    const Verdict verdict{Decision::kAllow, Entry{find_key(rule.key), rule}.str(), rule.origin.str()};
    comparison.add({"listen", rule.text, "", by_default(Decision::kDeny, "not a published port"), verdict});
  }
}

Verdict syscall_verdict(const Syscall& call, const SyscallSettings& settings) {
  const Treatment treatment = treatment_of(call, settings);
  const bool runs = treatment == Treatment::kAllow || treatment == Treatment::kSupervise;
  const Decision decision = runs ? Decision::kAllow : Decision::kDeny;
  const Rule* rule = rule_naming(runs ? settings.allow : settings.deny, call.name);
  return rule != nullptr ? by_rule(decision, *rule) : by_default(decision, runs ? "a usual call" : "not a usual call");
}

void compare_syscalls(Comparison& comparison) {
  const SyscallSettings& before = comparison.before.settings.syscalls;
  const SyscallSettings& after = comparison.after.settings.syscalls;
  if (before.deny.empty() && after.allow.empty()) return;
  for (const Architecture architecture : {Architecture::kX64, Architecture::kArm64}) {
    for (const Syscall& call : syscalls_of(architecture)) {
      const Finding finding{"syscall", std::string(call.name), "", syscall_verdict(call, before),
                            syscall_verdict(call, after)};
      if (!finding.before.allowed() && finding.after.allowed()) comparison.add(finding);
    }
  }
}

template <std::optional<Rule> LimitSettings::*limit, auto parse>
void compare_limit(Comparison& comparison) {
  const std::optional<Rule>& before = comparison.before.settings.limits.*limit;
  const std::optional<Rule>& after = comparison.after.settings.limits.*limit;
  if (!before || (after && parse(after->text) <= parse(before->text))) return;
  const auto cite = [](Decision decision, const Rule& rule) {
    return Verdict{decision, Entry{find_key(rule.key), rule}.str(), rule.origin.str()};
  };
  comparison.add({"limit", cat(before->key.substr(before->key.find('.') + 1), " above ", before->text), "",
                  cite(Decision::kDeny, *before),
                  after ? cite(Decision::kAllow, *after) : by_default(Decision::kAllow, "no limit")});
}

struct Area {
  std::string_view keys;  ///< Separated by spaces. Never a whole section, which would take in keys added later.
  void (*compare)(Comparison& comparison);
};

constexpr Area kAreas[] = {
    {"filesystem.allow_write filesystem.deny_write filesystem.deny_read filesystem.allow_read filesystem.read_only",
     compare_files},
    {"filesystem.devices", compare_devices},
    {"network.allow network.deny", compare_hosts},
    {"network.listen", compare_ports},
    {"network.unix_sockets", compare_sockets},
    {"network.http", compare_requests},
    {"credential", compare_credentials},
    {"commands.default commands.allow commands.ask commands.deny commands.outside commands.escalate", compare_commands},
    {"environment.allow environment.deny environment.set", compare_environment},
    {"syscalls.allow syscalls.deny", compare_syscalls},
    {"limits.timeout", compare_limit<&LimitSettings::timeout, parse_timeout>},
    {"limits.memory", compare_limit<&LimitSettings::memory, parse_memory>},
    {"limits.processes", compare_limit<&LimitSettings::processes, parse_process_count>},
};

bool has_area(const Key& key) {
  return std::ranges::any_of(kAreas,
                             [&](const Area& area) { return std::ranges::count(split(area.keys, ' '), key.name) > 0; });
}

const Entry* lock_on(const Side& side, const Key& key) {
  const auto found = std::ranges::find_if(side.entries, [&](const Entry& entry) {
    return entry.key->name == "lock" && is_locked_by(key, entry.rule.text);
  });
  return found == side.entries.end() ? nullptr : &*found;
}

void compare_locks(const Side& before, const Side& after, Comparison& comparison) {
  for (const Key& key : policy_keys()) {
    if (key.effect == KeyEffect::kNone || key.effect == KeyEffect::kTightens) continue;
    const Entry* lock = lock_on(before, key);
    if (lock == nullptr || lock_on(after, key) != nullptr) continue;
    comparison.add({"lock", std::string(key.name), "other layers can widen it", by_rule(Decision::kDeny, lock->rule),
                    by_default(Decision::kAllow, "not locked")});
  }
}

/// The entries of `side` for keys that bear on a run and have no area. Of a single value, only the last counts.
std::vector<const Entry*> entries_without_area(const Side& side) {
  std::vector<const Entry*> entries;
  for (const Entry& entry : side.entries) {
    const Key& key = *entry.key;
    if ((key.effect == KeyEffect::kNone && key.store == nullptr) || has_area(key)) continue;
    if (key.type == ValueType::kString || key.type == ValueType::kBoolean || key.type == ValueType::kInteger) {
      std::erase_if(entries, [&](const Entry* earlier) { return earlier->key == &key; });
    }
    entries.push_back(&entry);
  }
  return entries;
}

/// A key with no area is judged by its text and its effect, so that none is ever passed over.
void compare_by_effect(const Side& side, const Side& other, bool is_added, Comparison& comparison) {
  std::set<std::string> known;
  for (const Entry* entry : entries_without_area(other)) known.insert(entry->str());
  for (const Entry* entry : entries_without_area(side)) {
    const KeyEffect effect = entry->key->effect;
    const bool cuts_both_ways = effect == KeyEffect::kNone || effect == KeyEffect::kWidensItsKind;
    if (known.contains(entry->str()) || (!cuts_both_ways && entry->widens() != is_added)) continue;
    Finding finding{std::string(entry->key->name), entry->str(), "this key is compared by its text", {}, {}, false};
    (is_added ? finding.after : finding.before) = {Decision::kAsk, entry->str(), entry->rule.origin.str()};
    comparison.add(finding);
  }
}

}  // namespace

Side::Side(std::vector<Entry> written, const Places& places, const FileView& files)
    : entries(std::move(written)), policy{places} {
  const auto store = [&](const std::vector<Entry>& layer) {
    for (const Entry& entry : layer) {
      if (entry.key->store != nullptr) entry.key->store(policy.settings, entry.rule);
    }
  };
  store(default_entries(places));
  store(entries);
  policy.files = build_file_policy(policy.settings, places, files);
  policy.network = NetworkPolicy(policy.settings.network);
}

bool Work::within_share(const std::function<void()>& search) {
  limit_ = std::min(kMaxStepsPerArea, spent_ + kMaxStepsPerRule);
  bool is_done = true;
  try {
    search();
  } catch (const OutOfSteps&) {
    is_done = false;
  }
  limit_ = kMaxStepsPerArea;
  spend(0);
  return is_done;
}

void Comparison::add(Finding finding, const std::string& cause) {
  const auto& [kind, example, condition, was, is, is_decided] = finding;
  const std::string rules = cat(was.rule, '\n', was.source, '\n', is.rule, '\n', is.source);
  if (causes.insert(cat(kind, '\n', cause.empty() ? rules : cause)).second) findings.push_back(std::move(finding));
}

void Comparison::add_undecided(const std::string& kind, const Rule& rule, bool is_added, const std::string& why) {
  const std::string text = rule.key.empty() ? printable(rule.text) : rule.str();
  Finding finding{kind, text, why, {}, {}, false};
  (is_added ? finding.after : finding.before) = {Decision::kAsk, text, rule.origin.str()};
  add(std::move(finding));
}

std::vector<Finding> find_widenings(const Side& before, const Side& after, const FileView& files,
                                    const ScriptJudge& judge) {
  Comparison comparison{before.policy, after.policy, files, judge};
  for (const Area& area : kAreas) {
    comparison.work = {};
    try {
      area.compare(comparison);
    } catch (const OutOfSteps&) {
      const std::string keys(area.keys);
      comparison.add({"keys", keys, "comparing them takes more than the bound on work", {}, {}, false}, keys);
    }
  }
  compare_locks(before, after, comparison);
  compare_by_effect(after, before, true, comparison);
  compare_by_effect(before, after, false, comparison);
  return std::move(comparison.findings);
}

}  // namespace policyc::diff
