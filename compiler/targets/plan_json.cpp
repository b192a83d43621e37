#include <nlohmann/json.hpp>

#include "compiler/targets/plan.h"
#include "compiler/targets/proxy_table.h"

namespace policyc {
namespace {

using PlanJson = nlohmann::ordered_json;

PlanJson rights_as_json(uint64_t access) {
  constexpr std::array<const char*, 17> kNames = {"execute",     "write_file",  "read_file", "read_dir", "remove_dir",
                                                  "remove_file", "make_char",   "make_dir",  "make_reg", "make_sock",
                                                  "make_fifo",   "make_block",  "make_sym",  "refer",    "truncate",
                                                  "ioctl_dev",   "resolve_unix"};
  PlanJson names = PlanJson::array();
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((access >> bit & 1) != 0) names.push_back(kNames.at(bit));
  }
  return names;
}

PlanJson ruleset_as_json(const LandlockRuleset& ruleset) {
  PlanJson scoped = PlanJson::array();
  if ((ruleset.scoped & landlock::kScopeAbstractUnixSocket) != 0) scoped.push_back("abstract_unix_socket");
  if ((ruleset.scoped & landlock::kScopeSignal) != 0) scoped.push_back("signal");
  PlanJson grants = PlanJson::array();
  for (const LandlockGrant& grant : ruleset.grants) {
    grants.push_back({{"path", grant.path}, {"access", rights_as_json(grant.access)}});
  }
  return {{"handled", rights_as_json(ruleset.handled)}, {"scoped", scoped}, {"grants", grants}};
}

PlanJson landlock_as_json(const LandlockPlan& plan) {
  return {{"version", 1},
          {"abi", plan.abi},
          {"command", ruleset_as_json(plan.command)},
          {"supervisor", ruleset_as_json(plan.supervisor)}};
}

PlanJson mounts_as_json(const MountPlan& plan) {
  PlanJson hidden = PlanJson::array();
  PlanJson reopened = PlanJson::array();
  for (const Mask& mask : plan.masks) {
    hidden.push_back(mask.front().path);
    for (const MaskEntry& entry : mask) {
      if (entry.kind == MaskEntry::Kind::kReopened) reopened.push_back(entry.path);
    }
  }
  PlanJson mounts = {{"writable", plan.writable}, {"hidden", hidden}, {"reopened", reopened}};
  constexpr std::array<const char*, 3> kKinds = {"pinned", "writable", "read_only"};
  for (const Hold& hold : plan.holds)
    mounts["held"].push_back({{"path", hold.path}, {"as", kKinds.at(static_cast<size_t>(hold.kind))}});
  if (!plan.tmp.path.empty())
    mounts["private_tmp"] = {{"path", plan.tmp.path}, {"source", plan.tmp.source}, {"shown", plan.tmp.shown}};
  return mounts;
}

PlanJson path_rules_as_json(const PathRules& rules) {
  constexpr std::array<const char*, 7> kEffects = {"allow_write", "deny_write",  "deny_read", "allow_read",
                                                   "protect",     "folder_only", "no_links"};
  PlanJson list = PlanJson::array();
  for (const PathRule& rule : rules) {
    PlanJson entry = {{"effect", kEffects.at(static_cast<size_t>(rule.effect))},
                      {"path", rule.pattern.str()},
                      {"rule", rule.rule->key.empty() ? rule.rule->text : rule.rule->str()},
                      {"source", rule.rule->origin.str()}};
    for (const PathPattern& exception : rule.exceptions) entry["except"].push_back(exception.str());
    list.push_back(std::move(entry));
  }
  return list;
}

std::string plan_text(const PlanJson& json) {
  return json.dump(2, ' ', true, PlanJson::error_handler_t::replace) + '\n';
}

}  // namespace

std::string landlock_json(const LandlockPlan& plan) { return plan_text(landlock_as_json(plan)); }

std::string plan_json(const Policy& policy, const Plan& plan) {
  return plan_text({{"version", 1},
                    {"workspace", policy.places.workspace},
                    {"files", path_rules_as_json(policy.files.rules())},
                    {"mounts", mounts_as_json(plan.mounts)},
                    {"landlock", landlock_as_json(plan.landlock)},
                    {"seccomp", {{"instructions", plan.seccomp.program().size()}}},
                    {"proxy", PlanJson::parse(proxy_table_json(policy.network))}});
}

}  // namespace policyc
