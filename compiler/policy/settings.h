// What the policy files say once their layers are merged. Lists run from the lowest layer to the highest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/rule.h"

namespace policyc {

using Rules = std::vector<Rule>;

struct FileSettings {
  Rules allow_write;
  Rules deny_write;
  Rules deny_read;
  Rules allow_read;
  Rules devices;
  std::optional<Origin> read_only;  ///< Where it was set, if it is true.
};

struct NetworkSettings {
  Rules allow;
  Rules deny;
  Rules listen;  ///< Each text is a port.
  Rules unix_sockets;
  Rules http;                               ///< Each text is a host.
  Rules credentials;                        ///< Each text is a variable's name.
  std::string allow_key = "network.allow";  ///< The key that a denied host's remedy names.
};

struct EnvironmentSettings {
  Rules allow;
  Rules deny;
  Rules set;  ///< Each text is "NAME=value".
};

struct SyscallSettings {
  Rules allow;
  Rules deny;
};

struct CommandSettings {
  Rules allow;
  Rules ask;
  Rules deny;
  Rules outside;
  std::optional<Origin> ask_by_default;  ///< Where `default = "ask"` was set, if it was.
  std::optional<Origin> no_escalation;   ///< Where `escalate = false` was set, if it was.
};

/// The smallest of all the layers.
struct LimitSettings {
  std::optional<Rule> timeout;
  std::optional<Rule> memory;
  std::optional<Rule> processes;
};

struct TaskSettings {
  std::optional<Rule> setup;
  Rules setup_allow;
  Rules secrets;
  Rules inputs;
};

struct Settings {
  FileSettings filesystem;
  NetworkSettings network;
  EnvironmentSettings environment;
  SyscallSettings syscalls;
  CommandSettings commands;
  LimitSettings limits;
  TaskSettings task;
  std::vector<std::string> files;  ///< Every policy file that was read, by the absolute path that was used.
};

}  // namespace policyc
