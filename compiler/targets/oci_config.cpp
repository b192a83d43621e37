#include "compiler/targets/oci_config.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

using OciJson = nlohmann::ordered_json;
using OciWords = std::vector<std::string>;

OciJson oci_process(const OciConfig& config) {
  OciWords variables;
  for (const auto& [name, value] : config.environment) variables.push_back(cat(name, '=', value));
  OciJson process = {{"terminal", false}, {"user", {{"uid", 0}, {"gid", 0}}}, {"args", config.argv},
                     {"env", variables},  {"cwd", config.working_folder},     {"noNewPrivileges", true}};
  for (const char* set : {"bounding", "effective", "permitted"}) process["capabilities"][set] = config.capabilities;
  if (const auto& limit = config.open_files)
    process["rlimits"].push_back({{"type", "RLIMIT_NOFILE"}, {"soft", limit->first}, {"hard", limit->second}});
  return process;
}

OciJson oci_mounts(const OciConfig& config) {
  std::vector<OciMount> mounts = {
      {"/proc", "proc", "proc", {"nosuid", "nodev", "noexec"}},
      {"/dev", "tmpfs", "tmpfs", {"nosuid", "mode=755", "size=1m"}},
      {"/dev/pts", "devpts", "devpts", {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
      {"/dev/shm", "tmpfs", "shm", {"nosuid", "nodev", "mode=1777"}},
  };
  mounts.insert(mounts.end(), config.mounts.begin(), config.mounts.end());
  OciJson list = OciJson::array();
  for (const auto& [destination, type, source, options] : mounts)
    list.push_back({{"destination", destination}, {"type", type}, {"source", source}, {"options", options}});
  return list;
}

OciJson oci_seccomp(const std::vector<OciRefusal>& refusals) {
  OciJson profile = {{"defaultAction", "SCMP_ACT_ALLOW"}};
  for (const OciRefusal& refusal : refusals) {
    OciJson rule = {{"names", refusal.calls}, {"action", "SCMP_ACT_ERRNO"}, {"errnoRet", refusal.error}};
    for (const auto& [index, value, mask] : refusal.tests) {
      rule["args"].push_back({{"index", index},
                              {"op", mask ? "SCMP_CMP_MASKED_EQ" : "SCMP_CMP_GT"},
                              {"value", mask.value_or(value)},
                              {"valueTwo", mask ? value : 0}});
    }
    profile["syscalls"].push_back(std::move(rule));
  }
  return profile;
}

OciJson oci_linux_section(const OciConfig& config) {
  OciJson section;
  for (const char* type : {"pid", "mount", "ipc", "uts", "network"}) section["namespaces"].push_back({{"type", type}});
  if (config.owner) {
    section["namespaces"].push_back({{"type", "user"}});
    section["uidMappings"].push_back({{"containerID", 0}, {"hostID", config.owner->first}, {"size", 1}});
    section["gidMappings"].push_back({{"containerID", 0}, {"hostID", config.owner->second}, {"size", 1}});
  }
  section["sysctl"]["net.ipv4.ip_unprivileged_port_start"] = "0";
  OciWords masked = {"/proc/acpi",        "/proc/asound",    "/proc/interrupts", "/proc/kallsyms",
                     "/proc/kcore",       "/proc/key-users", "/proc/keys",       "/proc/latency_stats",
                     "/proc/sched_debug", "/proc/scsi",      "/proc/timer_list", "/proc/timer_stats"};
  masked.insert(masked.end(), config.masked.begin(), config.masked.end());
  section["maskedPaths"] = masked;
  section["readonlyPaths"] = OciWords{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"};
  if (config.memory) section["resources"]["memory"] = {{"limit", *config.memory}, {"swap", *config.memory}};
  if (config.processes) section["resources"]["pids"]["limit"] = *config.processes;
  if (!config.refusals.empty()) section["seccomp"] = oci_seccomp(config.refusals);
  return section;
}

}  // namespace

std::string oci_config_json(const OciConfig& config) {
  OciJson json = {{"ociVersion", "1.0.2"},
                  {"root", {{"path", config.root}, {"readonly", true}}},
                  {"hostname", "localhost"},  // Programs look their host's name up, and this one always resolves.
                  {"process", oci_process(config)},
                  {"mounts", oci_mounts(config)},
                  {"linux", oci_linux_section(config)}};
  if (!config.left_out.empty()) json["annotations"]["policyc.left-out"] = join(config.left_out, "\n");
  try {
    return json.dump(2) + '\n';
  } catch (const OciJson::type_error&) {
    throw Error("an OCI configuration cannot hold a path that is not UTF-8");
  }
}

}  // namespace policyc
