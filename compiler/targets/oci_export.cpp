#include "compiler/targets/oci_export.h"

#include <algorithm>
#include <map>

#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/policy/limits.h"
#include "compiler/targets/devices.h"
#include "compiler/targets/holds.h"
#include "compiler/targets/oci_root.h"
#include "compiler/targets/seccomp_compile.h"

namespace policyc {
namespace {

/// Tests of which one passes exactly when `test` does. The mask drops the upper half, as the kernel does for an int.
std::vector<OciArgumentTest> oci_alternatives(const ArgumentTest& test) {
  std::vector<OciArgumentTest> result;
  if (test.kind == ArgumentTest::Kind::kAnyBit) {
    for (uint32_t bit = 1; bit != 0; bit <<= 1) {
      if ((test.mask & bit) != 0) result.push_back({test.index, bit, bit});
    }
  } else if (test.kind == ArgumentTest::Kind::kOneOf) {
    for (const uint32_t value : test.values) result.push_back({test.index, value, test.mask});
  } else if (test.kind == ArgumentTest::Kind::kNoneOf) {
    const uint32_t highest = std::ranges::max(test.values);
    for (uint32_t value = 0; value < highest; ++value) {
      if (test.passes(value)) result.push_back({test.index, value, UINT32_MAX});
    }
    result.push_back({test.index, highest, std::nullopt});
  }
  return result;
}

void add_oci_refusals(const SyscallCase& exception, std::vector<OciRefusal>& refusals) {
  const std::vector<std::string> calls = {cat(exception.call)};
  const std::vector<OciArgumentTest> seconds = oci_alternatives(exception.second);
  if (exception.first.kind == ArgumentTest::Kind::kAlways) refusals.push_back({calls, exception.error});
  for (const OciArgumentTest& first : oci_alternatives(exception.first)) {
    if (seconds.empty()) refusals.push_back({calls, exception.error, {first}});
    for (const OciArgumentTest& second : seconds) refusals.push_back({calls, exception.error, {first, second}});
  }
}

/// A profile cannot allow a call but for some arguments, so this one lists what is refused.
std::vector<OciRefusal> oci_refusals(const SyscallSettings& settings, Architecture architecture, bool is_root) {
  const Circumstances circumstances = kNoListener | kUnixSocketsUncovered | (is_root ? kUnsupervisedRoot : 0);
  std::map<int, std::vector<std::string>> by_error;
  std::vector<OciRefusal> refusals;
  for (const Syscall& call : syscalls_of(architecture)) {
    if (call.group == nullptr) continue;
    const Treatment treatment = treatment_of(call, settings);
    if (treatment == Treatment::kAbsent) {
      by_error[ENOSYS].emplace_back(call.name);
    } else if (treatment == Treatment::kRefuse || treatment == Treatment::kOptIn) {
      by_error[rule_naming(settings.deny, call.name) != nullptr ? EPERM : call.group->error].emplace_back(call.name);
    } else {
      for (const SyscallCase& exception : syscall_cases()) {
        if (exception.call == call.name && exception.error != 0 && exception.applies(circumstances))
          add_oci_refusals(exception, refusals);
      }
    }
  }
  for (auto& [error, calls] : by_error) refusals.push_back({std::move(calls), error});
  return refusals;
}

OciMount oci_bind(const std::string& path, const std::string& source, bool writable) {
  OciMount mount{path, "bind", source, {"rbind", "nosuid", "nodev"}};
  if (!writable) mount.options.insert(mount.options.end(), {"ro", "rro"});
  return mount;
}

void add_oci_files(const Policy& policy, const FileView& files, OciConfig& config) {
  const MountPlan plan = lower_to_mounts_alone(policy, files);
  const OciRoot root = lower_oci_root(policy, plan, "", files);
  std::map<std::string, OciMount> mounts;  // Sorted, so a folder is mounted before what is in it.
  mounts["/tmp"] = {"/tmp", "tmpfs", "tmpfs", {"nosuid", "nodev", "mode=1777"}};
  for (const RootEntry& entry : root.entries) {
    // A configuration cannot make a link, so /bin is a second mount of /usr/bin.
    const std::string source = resolve_path(files, entry.path).path;
    const bool stands_for_link =
        entry.kind == RootEntry::Kind::kLink && parent_of(entry.path) == "/" && is_within(source, "/usr") &&
        files.type_of(source) &&
        std::ranges::none_of(plan.masks, [&](const Mask& mask) { return is_within(mask.front().path, source); });
    if (entry.kind == RootEntry::Kind::kHostTree || stands_for_link)
      mounts[entry.path] = oci_bind(entry.path, source, false);
  }
  for (const std::string& path : plan.writable) {
    if (root.shows(path)) mounts[path] = oci_bind(path, path, true);
  }
  std::vector<std::string> unheld;
  for (const Hold& hold : plan.holds) {
    const Result<FileType> type = files.type_of(hold.path);
    if (type && *type != FileType::kLink && !is_placeholder_folder(files, hold.path)) {
      mounts[hold.path] = oci_bind(hold.path, hold.path, hold.kind != Hold::Kind::kReadOnly);
    } else if (hold.kind == Hold::Kind::kReadOnly || (type && *type == FileType::kLink)) {
      const std::string& workspace = policy.places.workspace;
      unheld.push_back(printable(is_within(hold.path, workspace) ? relative_to(hold.path, workspace) : hold.path));
    }
  }
  for (auto& [path, mount] : mounts) config.mounts.push_back(std::move(mount));
  for (const std::string& device : lower_devices(policy.files)) {
    if (files.type_of(device)) config.mounts.push_back({device, "bind", device, {"bind"}});
  }
  for (const Mask& mask : plan.masks) {
    if (root.shows(mask.front().path)) config.masked.push_back(mask.front().path);
  }
  if (!unheld.empty())
    config.left_out.push_back(cat("protected paths that are absent or links can be written: ", join(unheld, ", ")));
  if (!config.masked.empty()) config.left_out.emplace_back("hidden paths read as empty, with all that is in them");
  config.left_out.emplace_back(
      "nothing notices the host replacing a protected path, or checks git's folders afterwards");
}

}  // namespace

OciConfig export_oci(const Policy& policy, Architecture architecture, uid_t user, gid_t group, const FileView& files) {
  const Settings& settings = policy.settings;
  OciConfig config;
  config.argv = {"sh"};
  config.working_folder = policy.places.workspace;
  config.owner = {user, group};
  // The file may be shared, so it gets no other variable of this process.
  config.environment = filter_environment(
      settings.environment, {{"HOME", policy.places.home}, {"PATH", variable(policy.places.environment, "PATH")}});
  add_oci_files(policy, files, config);
  config.refusals = oci_refusals(settings.syscalls, architecture, user == 0);
  config.left_out.emplace_back(
      "system calls that policyc or the runtime does not know are allowed; runsc applies the rest only with "
      "--oci-seccomp");
  config.left_out.emplace_back("there is no proxy, so no host and no Unix socket is reachable, whatever is allowed");
  if (settings.limits.memory) config.memory = parse_memory(settings.limits.memory->text);
  if (settings.limits.processes) config.processes = parse_process_count(settings.limits.processes->text);
  if (settings.limits.timeout)
    config.left_out.push_back(cat("limits.timeout (", settings.limits.timeout->origin.str(), ") is not held"));
  return config;
}

}  // namespace policyc
