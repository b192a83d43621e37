// What the command line asks for, and the entry point of each subcommand. Each returns the exit status.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/places.h"

namespace policyc {

/// The exit status when policyc itself fails.
inline constexpr int kOwnFailure = 125;

enum class TaskPhase : uint8_t { kNone, kSetup, kCommand };

/// The flags that choose a policy.
struct PolicyOptions {
  std::vector<std::string> policy_files;
  std::string workspace;
  std::vector<std::string> allow_write;
  std::vector<std::string> deny_read;
  std::vector<std::string> allow_host;
  std::vector<std::string> own_files;  ///< Absolute. They are protected as policy files are.
  std::string agent;                   ///< "claude" or "codex" to read that agent's own settings too, or empty.
  std::string agent_folder;            ///< Where the agent started. Absolute; empty for the workspace.
  /// If set, neither the current folder nor the process's environment is looked at, so every path must be absolute.
  std::optional<Places> places;
  TaskPhase task_phase = TaskPhase::kNone;
};

struct RunOptions {
  PolicyOptions policy;
  std::string engine = "auto";
  std::string rootfs;
  std::string report_file;
  bool trace = false;
  std::vector<std::string> command;  ///< `-c SCRIPT` has been turned into a shell's argv.
};
int run_command(const RunOptions& options);

struct ExecOptions {
  std::string session;
  std::vector<std::string> command;  ///< As for `run`.
  bool prompted = false;             ///< For `ask`.
};
int exec_command(const ExecOptions& options);
int escalate_command(const ExecOptions& options);

int hook_command(std::string_view agent);

struct InstallOptions {
  std::string agent;
  bool remove = false;
  bool dry_run = false;
};
int install_command(const InstallOptions& options);

struct LogOptions {
  PolicyOptions policy;
  size_t count = 50;
  bool all = false;
  bool denied = false;
  bool json = false;
};
int log_command(const LogOptions& options);

struct CompileOptions {
  PolicyOptions policy;
  std::string target;
  std::string architecture;  ///< Empty for this machine's.
  std::string output_file;
};
int compile_command(const CompileOptions& options);

struct ExplainOptions {
  PolicyOptions policy;
  std::string question;  ///< "read", "write" or "host".
  std::string target;
  bool json = false;
};
int explain_command(const ExplainOptions& options);

struct CheckOptions {
  PolicyOptions policy;
  std::vector<std::string> files;  ///< Empty for every layer that applies in the workspace.
  std::string format = "text";
  bool administrator = false;  ///< The files are drafts of the administrator's.
  bool strict = false;         ///< Warnings fail too.
};
int check_command(const CheckOptions& options);

struct TrustOptions {
  PolicyOptions policy;
  bool revoke = false;
};
int trust_command(const TrustOptions& options);

struct CleanOptions {
  PolicyOptions policy;
  bool all = false;
};
int clean_command(const CleanOptions& options);

struct DoctorOptions {
  std::string engine = "auto";
  bool verbose = false;
  bool json = false;
};
int doctor_command(const DoctorOptions& options);

}  // namespace policyc
