#include "compiler/sources/keys.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/policy/command_pattern.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/policy/host_rule.h"
#include "compiler/policy/http_policy.h"
#include "compiler/policy/limits.h"
#include "compiler/sources/built_in.h"
#include "compiler/sources/path_spelling.h"
#include "compiler/targets/syscall_table.h"

namespace policyc {
namespace {

using Objection = std::optional<std::string>;

template <auto section, auto list>
void append_to(Settings& settings, Rule rule) {
  ((settings.*section).*list).push_back(std::move(rule));
}

template <Rules FileSettings::*list>
void append_denied_path(Settings& settings, Rule rule) {
  std::vector<std::string> spellings = unicode_spellings(rule.text);
  Rules& rules = settings.filesystem.*list;
  rules.push_back(std::move(rule));
  for (size_t i = 1; i < spellings.size(); ++i) {
    rules.push_back(rules.back());
    rules.back().text = std::move(spellings[i]);
  }
}

void store_read_only(Settings& settings, Rule rule) {
  settings.filesystem.read_only.reset();
  if (rule.text == "true") settings.filesystem.read_only = std::move(rule.origin);
}

void store_command_default(Settings& settings, Rule rule) {
  settings.commands.ask_by_default.reset();
  if (rule.text == "ask") settings.commands.ask_by_default = std::move(rule.origin);
}

void store_escalate(Settings& settings, Rule rule) {
  settings.commands.no_escalation.reset();
  if (rule.text == "false") settings.commands.no_escalation = std::move(rule.origin);
}

/// The smallest wins, whatever its layer, so no layer can raise another's limit.
template <std::optional<Rule> LimitSettings::*limit, auto parse>
void store_limit(Settings& settings, Rule rule) {
  std::optional<Rule>& kept = settings.limits.*limit;
  if (!kept || parse(rule.text) <= parse(kept->text)) kept = std::move(rule);
}

void store_setup_script(Settings& settings, Rule rule) { settings.task.setup = std::move(rule); }

Objection setup_script_problem(std::string_view text) {
  constexpr size_t kMaxBytes = 64 << 10;
  if (text.size() > kMaxBytes) return "a script can have at most 64 KiB; put it in a file and run that";
  if (trim(text).empty() || text.find('\0') != std::string_view::npos) return R"(write a script, such as "npm ci")";
  return std::nullopt;
}

Objection secret_name_problem(std::string_view text) {
  if (text.find_first_of("*?[\\") != std::string_view::npos) return "name each secret in full, with no wildcard";
  return variable_pattern_problem(text);
}

Objection setup_input_problem(std::string_view text) {
  if (text.starts_with('/') || text.starts_with('~') || std::ranges::count(split(text, '/'), "..") > 0) {
    return R"(write a path inside the workspace, such as "package-lock.json")";
  }
  return written_path_problem(text);
}

Objection timeout_problem(std::string_view text) {
  if (parse_timeout(text)) return std::nullopt;
  return R"(write a time of up to a year in ms, s, m, h or d, such as "90s" or "1h30m")";
}

Objection memory_problem(std::string_view text) {
  if (parse_memory(text)) return std::nullopt;
  return R"(write a size of at least 16MiB in MiB, GiB, MB or GB, such as "4GiB")";
}

Objection process_count_problem(std::string_view text) {
  if (parse_process_count(text)) return std::nullopt;
  return "write a number from 1 to 4194304";
}

Objection command_default_problem(std::string_view text) {
  if (text == "allow" || text == "ask") return std::nullopt;
  return R"(write "allow" or "ask")";
}

Objection version_problem(std::string_view text) {
  if (text == "1") return std::nullopt;
  return "this policyc reads version 1; write version = 1, or upgrade policyc";
}

Objection preset_problem(std::string_view name) {
  constexpr std::string_view kFolder = "presets/";
  std::vector<std::string> names;
  for (const BuiltInFile& file : built_in_files()) {
    if (file.name.starts_with(kFolder)) {
      names.emplace_back(file.name.substr(kFolder.size(), file.name.rfind('.') - kFolder.size()));
    }
  }
  if (std::ranges::find(names, name) != names.end()) return std::nullopt;
  return cat("there is no such preset; choose from ", join(names, ", "));
}

Objection extends_problem(std::string_view text) {
  if (text.starts_with(kPresetPrefix)) return preset_problem(text.substr(kPresetPrefix.size()));
  if (!preset_problem(text)) return cat("write ", in_quotes(cat(kPresetPrefix, text)), " for the preset");
  if (text.find("://") != std::string_view::npos) return "a policy is never fetched; save it and name the file";
  if (text.find('\0') == std::string_view::npos && (text.ends_with(".toml") || text.ends_with(".json"))) {
    return std::nullopt;
  }
  return R"(write "preset:NAME", or the path of a .toml or .json file)";
}

Objection lock_problem(std::string_view text) {
  std::vector<std::string> grants;
  for (const Key& key : policy_keys()) {
    if (key.store != nullptr && is_named_by(key, text)) return std::nullopt;
    if (key.effect == KeyEffect::kWidens) grants.emplace_back(key.name);
  }
  return cat("name a section or a key, such as ", join(grants, ", "));
}

Objection device_problem(std::string_view text) {
  if (text.starts_with("/dev/") && text.find("..") == std::string_view::npos) return written_path_problem(text);
  return R"(write a path in /dev, such as "/dev/nvidia*")";
}

Objection port_problem(std::string_view text) {
  constexpr long kHighestPort = 65535;
  const long port = std::strtol(std::string(text).c_str(), nullptr, 10);
  if (port >= 1 && port <= kHighestPort) return std::nullopt;
  return cat("a port is a number from 1 to ", kHighestPort);
}

Objection allowed_syscall_problem(std::string_view name) { return syscall_rule_problem(name, true); }
Objection denied_syscall_problem(std::string_view name) { return syscall_rule_problem(name, false); }

Objection tested_path_problem(std::string_view text) {
  if (text.starts_with('$')) return R"(variables are not expanded; write "~/" for the home folder)";
  if (text.empty() || text.find('\0') != std::string_view::npos) return "write one path";
  return std::nullopt;
}

/// What is not a host is denied, so a slip would pass for a test of a deny.
Objection tested_host_problem(std::string_view text) {
  if (Endpoint::parse(text)) return std::nullopt;
  return R"(write one host, such as "example.com" or "example.com:443")";
}

Objection tested_request_problem(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  const bool has_shape = words.size() == 1 || (words.size() == 2 && !http_method_problem(words[0]));
  if (has_shape && (words.back().starts_with("https://") || words.back().starts_with("http://"))) return std::nullopt;
  return R"(write a method and a URL, such as "GET https://example.com/path")";
}

Objection tested_command_problem(std::string_view text) {
  if (!trim(text).empty()) return std::nullopt;
  return "write a command";
}

Objection expectation_problem(std::string_view text) {
  if (text == "allow" || text == "ask" || text == "deny") return std::nullopt;
  return R"(write "allow", "ask" or "deny")";
}

using enum ValueType;
using enum KeyEffect;

constexpr Field kRequestFields[] = {
    {"host", kString, true, host_rule_problem,
     "The host, *.domain or address that the rule is for. It must also be in network.allow."},
    {"methods", kStringList, false, http_method_problem, "The methods to accept, such as GET. All, if left out."},
    {"paths", kStringList, false, request_pattern_problem,
     "The paths to accept. * stays within a segment, and ** spans any number. All, if left out."},
};

constexpr Field kCredentialFields[] = {
    {"env", kString, true, credential_variable_problem, "The variable that holds the secret outside the sandbox."},
    {"hosts", kStringList, true, credential_host_problem, "The hosts that get the secret, over verified TLS."},
};

constexpr Field kTestFields[] = {
    {"read", kString, false, tested_path_problem, "A path to read. A relative one starts at the workspace."},
    {"write", kString, false, tested_path_problem, "A path to write. A relative one starts at the workspace."},
    {"host", kString, false, tested_host_problem, "A host to reach, with an optional :port."},
    {"request", kString, false, tested_request_problem, "A request to make: a method and a URL."},
    {"command", kString, false, tested_command_problem, "Shell text to judge. It is never run."},
    {"expect", kString, true, expectation_problem, "The decision: allow or deny, or for a command also ask."},
};

constexpr Key kPolicyKeys[] = {
    {"$schema", kString, kNone, nullptr, nullptr, "Where an editor finds this schema. policyc ignores it."},
    {"version", kVersion, kNone, version_problem, nullptr, "The version of the policy format."},
    {"extends", kStringList, kNone, extends_problem, nullptr,
     "Policies to read before this one: preset:NAME, or a .toml or .json file relative to this file."},
    {"lock", kStringList, kNone, lock_problem, nullptr,
     "Keys or sections that no other layer may widen. Only in the administrator's policy."},

    {"filesystem.allow_write", kStringList, kWidens, written_path_problem,
     append_to<&Settings::filesystem, &FileSettings::allow_write>,
     "Paths that are writable besides the workspace and the temporary folder."},
    {"filesystem.deny_write", kStringList, kTightens, written_path_problem,
     append_denied_path<&FileSettings::deny_write>, "Paths that cannot be created, changed, moved or removed."},
    {"filesystem.deny_read", kStringList, kTightens, written_path_problem, append_denied_path<&FileSettings::deny_read>,
     "Paths that cannot be read, changed or moved. A read fails with EACCES."},
    {"filesystem.allow_read", kStringList, kWidens, written_path_problem,
     append_to<&Settings::filesystem, &FileSettings::allow_read>,
     "Paths to reopen inside a less specific deny_read of the same or a lower layer, or all of a lower layer's."},
    {"filesystem.devices", kStringList, kWidens, device_problem,
     append_to<&Settings::filesystem, &FileSettings::devices>,
     "Device nodes of the host that the sandbox gets, such as /dev/nvidia*."},
    {"filesystem.read_only", kBoolean, kTightensIfTrue, nullptr, store_read_only,
     "If true, the workspace is not writable."},

    {"network.allow", kStringList, kWidens, host_rule_problem, append_to<&Settings::network, &NetworkSettings::allow>,
     "What can be reached: a host, *.domain, an address or a range, each with an optional :port. Nothing else can."},
    {"network.deny", kStringList, kTightens, host_rule_problem, append_to<&Settings::network, &NetworkSettings::deny>,
     "What cannot be reached, even if it is allowed."},
    {"network.listen", kIntegerList, kWidens, port_problem, append_to<&Settings::network, &NetworkSettings::listen>,
     "Ports of the sandbox's servers to publish on the host's loopback while a command listens on them."},
    {"network.unix_sockets", kStringList, kWidens, written_path_problem,
     append_to<&Settings::network, &NetworkSettings::unix_sockets>, "Unix sockets of the host that can be reached."},
    {"network.http", kTableList, kWidensItsKind, nullptr, append_to<&Settings::network, &NetworkSettings::http>,
     "Request rules. An allowed host that has some accepts only the requests that match one.", kRequestFields},

    {"credential", kTableList, kWidens, nullptr, append_to<&Settings::network, &NetworkSettings::credentials>,
     "Secrets that stay outside. The command sees a placeholder, which the proxy swaps in request headers.",
     kCredentialFields},

    {"commands.default", kString, kTightensIfAsk, command_default_problem, store_command_default,
     "What a command that no rule matches gets: allow runs it in the sandbox, and ask prompts first. The default is "
     "allow."},
    {"commands.allow", kRuleList, kWidens, command_pattern_problem,
     append_to<&Settings::commands, &CommandSettings::allow>,
     "Commands that run in the sandbox with no prompt, even if the default is ask."},
    {"commands.ask", kRuleList, kTightens, command_pattern_problem,
     append_to<&Settings::commands, &CommandSettings::ask>,
     "Commands that need a person's approval, even if they are allowed."},
    {"commands.deny", kRuleList, kTightens, command_pattern_problem,
     append_to<&Settings::commands, &CommandSettings::deny>, "Commands that are refused."},
    {"commands.outside", kRuleList, kWidens, command_pattern_problem,
     append_to<&Settings::commands, &CommandSettings::outside>,
     "Commands that run outside the sandbox after a prompt, when every part of the line matches."},
    {"commands.escalate", kBoolean, kTightensIfFalse, nullptr, store_escalate,
     "If false, no command may leave the sandbox, even with approval. The default is true."},

    {"environment.allow", kStringList, kWidens, variable_pattern_problem,
     append_to<&Settings::environment, &EnvironmentSettings::allow>,
     "Variables to pass on although they look like secrets. Names may hold wildcards."},
    {"environment.deny", kStringList, kTightens, variable_pattern_problem,
     append_to<&Settings::environment, &EnvironmentSettings::deny>, "Variables to remove. Names may hold wildcards."},
    {"environment.set", kStringTable, kWidens, assignment_problem,
     append_to<&Settings::environment, &EnvironmentSettings::set>, "Variables to set, with their literal values."},

    {"syscalls.allow", kStringList, kWidens, allowed_syscall_problem,
     append_to<&Settings::syscalls, &SyscallSettings::allow>,
     "System calls to allow besides the usual ones. Those that a guarantee rests on cannot be listed."},
    {"syscalls.deny", kStringList, kTightens, denied_syscall_problem,
     append_to<&Settings::syscalls, &SyscallSettings::deny>, "System calls to refuse."},

    {"limits.timeout", kString, kTightens, timeout_problem, store_limit<&LimitSettings::timeout, parse_timeout>,
     "How long a run may take, such as 10m. The smallest of all layers counts."},
    {"limits.memory", kString, kTightens, memory_problem, store_limit<&LimitSettings::memory, parse_memory>,
     "How much memory a run may use, such as 4GiB. The smallest of all layers counts."},
    {"limits.processes", kInteger, kTightens, process_count_problem,
     store_limit<&LimitSettings::processes, parse_process_count>,
     "How many processes and threads a run may have at once. The smallest of all layers counts."},

    // The script decides what runs with the hosts and secrets of any layer, and the inputs decide when.
    {"task.setup", kString, kWidens, setup_script_problem, store_setup_script,
     "The shell script that policyc task runs first, with the hosts and secrets of the set-up."},
    {"task.setup_allow", kStringList, kWidens, host_rule_problem,
     append_to<&Settings::task, &TaskSettings::setup_allow>,
     "What only the set-up can reach, written as in network.allow."},
    {"task.secrets", kStringList, kWidens, secret_name_problem, append_to<&Settings::task, &TaskSettings::secrets>,
     "Variables that the set-up gets and the task's command does not."},
    {"task.inputs", kStringList, kWidens, setup_input_problem, append_to<&Settings::task, &TaskSettings::inputs>,
     "Files of the workspace whose change makes the set-up run again. The default is none."},

    {"test", kTableList, kNone, nullptr, nullptr,
     "Expectations for policyc test. Each has one of read, write, host, request and command, and an expect.",
     kTestFields},
};

/// Grants that do for a task's set-up what another key does for every run, and so fall under that key's lock.
constexpr std::pair<std::string_view, std::string_view> kSharedLocks[] = {
    {"task.setup_allow", "network.allow"},
    {"task.secrets", "environment.allow"},
};

}  // namespace

std::span<const Key> policy_keys() { return kPolicyKeys; }

const Key* find_key(std::string_view name) {
  const Key* key = std::ranges::find(kPolicyKeys, name, &Key::name);
  return key == std::end(kPolicyKeys) ? nullptr : key;
}

bool is_named_by(const Key& key, std::string_view name) {
  return key.name == name || key.name.substr(0, key.name.find('.')) == name;
}

bool is_locked_by(const Key& key, std::string_view lock) {
  return is_named_by(key, lock) || std::ranges::any_of(kSharedLocks, [&](const auto& shared) {
           return shared.first == key.name && is_named_by(*find_key(shared.second), lock);
         });
}

bool Entry::widens() const {
  if (key->effect == kTightensIfTrue) return rule.text != "true";
  if (key->effect == kTightensIfFalse) return rule.text != "false";
  if (key->effect == kTightensIfAsk) return rule.text != "ask";
  return key->effect == kWidens || key->effect == kWidensItsKind;
}

std::string Entry::str() const {
  if (key->type == kStringList || key->type == kRuleList || key->type == kTableList) return rule.str();
  if (key->type == kIntegerList) return cat(rule.key, " = [", rule.text, ']');
  if (key->type == kString) return cat(rule.key, " = ", in_quotes(rule.text));
  if (key->type != kStringTable) return cat(rule.key, " = ", printable(rule.text));
  const size_t equals = rule.text.find('=');
  return cat(rule.key, '.', printable(rule.text.substr(0, equals)), " = ", in_quotes(rule.text.substr(equals + 1)));
}

}  // namespace policyc
