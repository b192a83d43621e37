// Checks the grants that reach into the host: its sockets, devices and secret variables.
#include <utility>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/lint/findings.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

struct PowerfulNode {
  std::string_view example;
  std::string_view names;  ///< Matches it wherever it is. Empty if its name says too little.
  std::string_view power;
};

constexpr std::string_view kStartsContainers = "can start a container with the host's files";
constexpr std::string_view kStartsPrograms = "can start programs outside the sandbox";
constexpr std::string_view kUsesKeys = "can sign and log in with your keys";

constexpr PowerfulNode kPowerfulSockets[] = {
    {"/run/docker.sock", "docker*.sock", kStartsContainers},
    {"/run/user/1000/docker.sock", "", kStartsContainers},
    {"~/.docker/run/docker.sock", "", kStartsContainers},
    {"~/.docker/desktop/docker.sock", "", kStartsContainers},
    {"/run/podman/podman.sock", "podman.sock", kStartsContainers},
    {"/run/user/1000/podman/podman.sock", "", kStartsContainers},
    {"/run/containerd/containerd.sock", "containerd.sock*", kStartsContainers},
    {"/run/crio/crio.sock", "crio.sock", kStartsContainers},
    {"/run/buildkit/buildkitd.sock", "buildkitd.sock", kStartsContainers},
    {"/var/lib/incus/unix.socket", "", kStartsContainers},
    {"/var/snap/lxd/common/lxd/unix.socket", "", kStartsContainers},
    {"/run/libvirt/libvirt-sock", "libvirt-sock", kStartsPrograms},
    {"/run/dbus/system_bus_socket", "system_bus_socket", kStartsPrograms},
    {"/run/user/1000/bus", "", kStartsPrograms},
    {"/run/systemd/private", "", kStartsPrograms},
    {"/run/user/1000/systemd/private", "", kStartsPrograms},
    {"/tmp/tmux-1000/default", "", kStartsPrograms},
    {"/tmp/.X11-unix/X0", "", "can type into your other windows"},
    {"/tmp/ssh-XXXXXX/agent.1", "agent.[0-9]*", kUsesKeys},
    {"/run/user/1000/ssh-agent.socket", "*ssh-agent*", kUsesKeys},
    {"/run/user/1000/openssh_agent", "", kUsesKeys},
    {"/run/user/1000/keyring/ssh", "", kUsesKeys},
    {"/run/user/1000/gcr/ssh", "", kUsesKeys},
    {"/run/user/1000/gnupg/S.gpg-agent", "S.gpg-agent*", kUsesKeys},
    {"~/.1password/agent.sock", "", kUsesKeys},
};

constexpr std::string_view kOpensDisk = "a disk, where no file rule applies";
constexpr std::string_view kOpensMemory = "the machine's memory";

constexpr PowerfulNode kRawDevices[] = {
    {"/dev/sda", "sd[a-z]*", kOpensDisk},
    {"/dev/vda", "vd[a-z]*", kOpensDisk},
    {"/dev/xvda", "xvd*", kOpensDisk},
    {"/dev/nvme0n1", "nvme*", kOpensDisk},
    {"/dev/mmcblk0", "mmcblk*", kOpensDisk},
    {"/dev/dm-0", "dm-*", kOpensDisk},
    {"/dev/md0", "md[0-9]*", kOpensDisk},
    {"/dev/mapper/root", "mapper", kOpensDisk},
    {"/dev/disk/by-id/any", "disk", kOpensDisk},
    {"/dev/block/8:0", "block", kOpensDisk},
    {"/dev/mem", "", kOpensMemory},
    {"/dev/kmem", "", kOpensMemory},
    {"/dev/port", "", kOpensMemory},
    {"/dev/uinput", "", "the keyboard, so commands can type outside the sandbox"},
};

std::string_view socket_power(std::string text, const Places& places) {
  const auto absolute = [&](std::string_view path) {
    return path.starts_with('~') ? cat(places.home, path.substr(1)) : join_path(places.workspace, path);
  };
  text = clean_path(absolute(text));
  const std::string agent = variable(places.environment, "SSH_AUTH_SOCK");
  const bool is_own_agent = agent.starts_with('/') && PathPattern("/", text).covers(clean_path(agent));
  if (is_within(text, "/var/run")) text.erase(0, 4);
  // The table is written for one user.
  for (const std::string_view start : {"/run/user/", "/tmp/tmux-"}) {
    if (text.starts_with(start)) text.replace(start.size(), text.find('/', start.size()) - start.size(), "1000");
  }
  const PathPattern pattern("/", text);
  for (const auto& [example, names, power] : kPowerfulSockets) {
    if (pattern.covers(absolute(example)) || (!names.empty() && name_matches(names, name_of(text)))) return power;
  }
  return is_own_agent ? kUsesKeys : "";
}

std::string_view device_power(const std::string& text) {
  const PathPattern pattern("/", text);
  const std::vector<std::string_view> parts = split(text, '/');
  for (const auto& [example, names, power] : kRawDevices) {
    if (pattern.covers(example) || (parts.size() > 1 && !names.empty() && name_matches(names, parts[1]))) return power;
  }
  return {};
}

}  // namespace

void lint_host_access(const Settings& settings, const Places& places, Findings& findings) {
  const Rules& sockets = settings.network.unix_sockets;
  bool told_of_engine = false;
  for (const Rule& rule : sockets) {
    if (const std::string_view power = socket_power(rule.text, places); !power.empty()) {
      findings.add("powerful-socket", rule,
                   cat("opens a socket through which any command ", power,
                       "; remove it, and list the commands that need it in commands.outside"));
    } else if (!std::exchange(told_of_engine, true)) {
      findings.add(
          "engine-limit", rule,
          "makes the namespaces engine (WSL2) refuse to run below Landlock ABI 9; use a TCP port if you need it");
    }
  }
  for (const Rule& rule : settings.filesystem.devices) {
    if (const std::string_view power = device_power(rule.text); !power.empty()) {
      findings.add("raw-device", rule, cat("opens ", power, "; name only the devices that commands need"));
    }
  }
  for (const Rule& rule : settings.environment.allow) {
    if (name_matches(rule.text, "ANY_NAME_TOKEN") || name_matches(rule.text, "ANY_NAME_KEY")) {
      findings.add("exposed-credentials", rule,
                   "passes on secrets of every service; name the variables, or use a [[credential]]");
    }
  }
}

}  // namespace policyc
