// The only file that includes CLI11. Only the chosen subcommand's parser is built, since start-up time counts.
#include "cli/command_line.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>

#include "base/text.h"
#include "cli/allow.h"
#include "cli/compile_kubernetes.h"
#include "cli/completion.h"
#include "cli/diff.h"
#include "cli/guest.h"
#include "cli/init.h"
#include "cli/learn.h"
#include "cli/lsp/lsp.h"
#include "cli/manual.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/self_test_probe.h"
#include "cli/task.h"
#include "cli/test.h"

namespace policyc {
namespace {

using Words = std::vector<std::string>;

void parse_words(CLI::App& app, Words words) {
  std::ranges::reverse(words);  // CLI11 takes them last first.
  app.parse(words);
}

/// An unset shell variable must not pass for a flag that was left out.
std::string refuse_empty_value(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

CLI::Option* add_value(CLI::App& app, const char* flag, const char* kind, std::string& value, const char* help) {
  return app.add_option(flag, value, help)->type_name(kind)->check(refuse_empty_value);
}

void add_repeatable(CLI::App& app, const char* flag, const char* kind, Words& values, const char* help) {
  app.add_option(flag, values, help)->type_name(kind)->allow_extra_args(false)->check(refuse_empty_value);
}

void add_workspace_flag(CLI::App& app, PolicyOptions& options) {
  add_value(app, "--workspace", "DIR", options.workspace, "Default: the enclosing git work tree, else this folder");
}

void add_agent_flag(CLI::App& app, PolicyOptions& options) {
  add_value(app, "--agent", "", options.agent, "Read this agent's own settings too, as its hook does")
      ->check(CLI::IsMember({"claude", "codex"}));
}

void add_policy_flags(CLI::App& app, PolicyOptions& options) {
  add_repeatable(app, "--policy", "FILE", options.policy_files, "Add a policy file, which is trusted");
  add_workspace_flag(app, options);
  add_repeatable(app, "--allow-write", "PATH", options.allow_write, "Make a path writable");
  add_repeatable(app, "--deny-read", "PATH", options.deny_read, "Hide a path");
  add_repeatable(app, "--allow-host", "HOST", options.allow_host, "Make HOST[:PORT] reachable");
}

const char* script_shell() {
  for (const char* bash : {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"}) {
    if (access(bash, X_OK) == 0) return bash;
  }
  return "/bin/sh";
}

bool is_plain_value(const std::string& word) { return !word.empty() && !word.starts_with('-'); }

/// The command, if the words from `first` on are just `-- COMMAND...` or `-c SCRIPT`. Else empty.
Words flagless_command(const Words& words, size_t first) {
  const std::span rest = std::span(words).subspan(first);
  if (rest.size() > 1 && rest[0] == "--") return {rest.begin() + 1, rest.end()};
  if (rest.size() == 2 && rest[0] == "-c" && is_plain_value(rest[1])) return {script_shell(), "-c", "--", rest[1]};
  return {};
}

/// Parses the flags, and returns the command of `-- COMMAND...` or `-c SCRIPT`.
Words parse_with_command(CLI::App& app, Words words) {
  Words command;
  std::string script;
  const CLI::Option* given = app.add_option("-c", script, "Run a script with bash, or sh if there is no bash");
  app.get_option("-c")->type_name("SCRIPT");

  // The command's own words never meet the parser.
  const auto separator = std::ranges::find(words, "--");
  if (separator != words.end()) command.assign(separator + 1, words.end());
  words.erase(separator, words.end());
  app.prefix_command();
  parse_words(app, std::move(words));
  if (const Words extra = app.remaining(); !extra.empty()) {
    const std::string word = in_quotes(extra.front());
    throw CLI::ValidationError(extra.front().starts_with('-') ? "unknown flag " + word
                                                              : "put -- before the command " + word);
  }
  if (command.empty() == given->empty()) throw CLI::ValidationError("give either -- COMMAND... or -c SCRIPT");
  if (!given->empty()) command = {script_shell(), "-c", "--", script};
  return command;
}

void add_run_flags(CLI::App& app, RunOptions& options) {
  add_policy_flags(app, options.policy);
  add_value(app, "--engine", "NAME", options.engine,
            "How to enforce the policy: auto, full, supervisor, namespaces, container, gvisor, microvm or firecracker");
  add_value(app, "--rootfs", "DIR", options.rootfs, "For a container or VM: its root. Default: the system folders");
  add_value(app, "--report", "FILE", options.report_file, "Write the denials there as JSON lines");
  app.add_flag("--trace", options.trace, "Also name every denied read (slower)");
}

int start_run(CLI::App& app, Words words) {
  RunOptions options;
  add_run_flags(app, options);
  options.command = parse_with_command(app, std::move(words));
  return run_command(options);
}

int start_task(CLI::App& app, Words words) {
  TaskOptions options{.shell = script_shell(), .words = words};
  add_run_flags(app, options.run);
  app.add_flag("--fresh", options.fresh, "Run the set-up even if the last one still stands");
  add_value(app, kAfterSetupFlag, "DIR", options.after_setup, "")->group("");
  options.run.command = parse_with_command(app, std::move(words));
  return task_command(std::move(options));
}

int start_learn(CLI::App& app, Words words) {
  RunOptions options;
  add_policy_flags(app, options.policy);
  options.command = parse_with_command(app, std::move(words));
  return learn_command(options);
}

int start_init(CLI::App& app, Words words) {
  InitOptions options;
  app.add_flag("--dry-run", options.dry_run, "Only print the policy");
  add_workspace_flag(app, options.policy);
  parse_words(app, std::move(words));
  return init_command(options);
}

template <bool kPrompted>
int start_exec(CLI::App& app, Words words) {
  ExecOptions options{.prompted = kPrompted};
  add_value(app, "--session", "ID", options.session, "The session that the hook recorded")->required();
  options.command = parse_with_command(app, std::move(words));
  return exec_command(options);
}

int start_escalate(CLI::App& app, Words words) {
  ExecOptions options;
  std::string script;
  add_value(app, "--session", "ID", options.session, "The session that the hook recorded");
  add_value(app, "script", "", script, "Shell text, as one argument")->required();
  parse_words(app, std::move(words));
  options.command = {script_shell(), "-c", "--", script};
  return escalate_command(options);
}

int start_hook(CLI::App& app, Words words) {
  std::string agent;
  add_value(app, "agent", "", agent, "claude, codex or gemini")->required();
  parse_words(app, std::move(words));
  return hook_command(agent);
}

template <bool kRemove>
int start_install(CLI::App& app, Words words) {
  InstallOptions options{.remove = kRemove};
  add_value(app, "agent", "", options.agent, "claude, codex or gemini")->required();
  app.add_flag("--dry-run", options.dry_run, "Only show what would change");
  parse_words(app, std::move(words));
  return install_command(options);
}

int start_log(CLI::App& app, Words words) {
  LogOptions options;
  app.add_option("-n", options.count, "How many of the latest entries to show. Default: 50")->type_name("COUNT");
  app.add_flag("--denied", options.denied, "Leave out what was allowed");
  app.add_flag("--all", options.all, "Of every workspace");
  app.add_flag("--json", options.json, "As JSON lines");
  add_workspace_flag(app, options.policy);
  parse_words(app, std::move(words));
  return log_command(options);
}

int start_explain(CLI::App& app, Words words) {
  ExplainOptions options;
  app.add_option("question", options.question)
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"read", "write", "host", "request", "command"}));
  add_value(app, "target", "", options.target, "A path, HOST[:PORT], 'METHOD URL', or shell text")->required();
  add_policy_flags(app, options.policy);
  app.add_flag("--json", options.json, "Answer with one JSON object");
  add_agent_flag(app, options.policy);
  parse_words(app, std::move(words));
  return explain_command(options);
}

int start_check(CLI::App& app, Words words) {
  CheckOptions options;
  CLI::Option* files = app.add_option("files", options.files, "Default: every policy file that applies here");
  files->type_name("FILE")->check(refuse_empty_value);
  add_value(app, "--format", "", options.format, "Default: text")->check(CLI::IsMember({"text", "json", "sarif"}));
  app.add_flag("--strict", options.strict, "Exit 1 on a warning too");
  app.add_flag("--admin", options.administrator, "Check the files as drafts of the administrator's")->needs(files);
  add_workspace_flag(app, options.policy);
  add_agent_flag(app, options.policy);
  parse_words(app, std::move(words));
  return check_command(options);
}

int start_test(CLI::App& app, Words words) {
  TestOptions options;
  add_value(app, "file", "FILE", options.file, "Default: the workspace's policy");
  app.add_flag("--json", options.json, "Answer with one JSON object");
  add_workspace_flag(app, options.policy);
  parse_words(app, std::move(words));
  return test_command(options);
}

int start_diff(CLI::App& app, Words words) {
  DiffOptions options;
  add_value(app, "old", "FILE", options.old_file, "The earlier policy; /dev/null for none")->required();
  add_value(app, "new", "FILE", options.new_file, "The later policy")->required();
  app.add_flag("--json", options.json, "Answer with one JSON object");
  app.add_flag("--admin", options.administrator, "Read the files as drafts of the administrator's");
  app.add_flag("--anywhere", options.anywhere, "Also compare with the workspace and home elsewhere, as CI should");
  add_value(app, "--workspace", "DIR", options.workspace, "Default: the enclosing git work tree, else this folder");
  parse_words(app, std::move(words));
  return diff_command(options);
}

int start_trust(CLI::App& app, Words words) {
  TrustOptions options;
  app.add_flag("--revoke", options.revoke, "Withdraw the trust");
  add_workspace_flag(app, options.policy);
  add_agent_flag(app, options.policy);
  parse_words(app, std::move(words));
  return trust_command(options);
}

int start_allow(CLI::App& app, Words words) {
  AllowOptions options;
  ApprovalRequest& request = options.request;
  CLI::Option* host = add_value(app, "host", "HOST[:PORT]", request.host, "As in network.allow");
  CLI::Option* save = add_value(app, "--save", "", request.save, "Also add it to that policy file");
  save->check(CLI::IsMember({"user", "project"}))->needs(host);
  app.add_flag("--revoke", request.revoke, "Withdraw the host's approval")->needs(host)->excludes(save);
  CLI::Option* list = app.add_flag("--list", options.list, "Show the approved hosts")->excludes(host);
  app.add_flag("--json", options.json, "List them as one JSON object")->needs(list);
  add_workspace_flag(app, options.policy);
  parse_words(app, std::move(words));
  if (!options.list && host->empty()) throw CLI::ValidationError("give a host, or --list");
  return allow_command(options);
}

int start_compile(CLI::App& app, Words words) {
  CompileOptions options;
  add_value(app, "--target", "NAME", options.target,
            "plan, landlock, seccomp (raw BPF), proxy, oci, kubernetes, claude, codex, codex-rules or srt")
      ->required();
  add_value(app, "--arch", "NAME", options.architecture, "x86-64 or arm64. Default: this machine's");
  add_value(app, "-o,--output", "FILE", options.output_file, "Default: standard output");
  add_policy_flags(app, options.policy);
  add_agent_flag(app, options.policy);
  KubernetesJob job;
  const CLI::Option* job_flags[] = {
      add_value(app, "--image", "IMAGE", job.image, "For kubernetes: the image, with policyc and the -- COMMAND..."),
      add_value(app, "--name", "NAME", job.name, "For kubernetes: the Job's name. Default: policyc-job"),
      add_value(app, "--namespace", "NAME", job.name_space, "For kubernetes. Default: kubectl's"),
      add_value(app, "--runtime-class", "NAME", job.runtime_class, "For kubernetes: the pod's RuntimeClass"),
      add_value(app, "--runtime-handler", "NAME", job.runtime_handler, "For kubernetes: also define that class"),
      app.add_flag("--pod-only", job.pod_only, "For kubernetes with gVisor: the pod is the only wall"),
  };
  const auto separator = std::ranges::find(words, "--");
  if (separator != words.end()) job.command.assign(separator + 1, words.end());
  words.erase(separator, words.end());
  parse_words(app, std::move(words));
  if (options.target == "kubernetes") return compile_kubernetes(options, job);
  for (const CLI::Option* flag : job_flags) {
    if (!flag->empty()) throw CLI::ValidationError(flag->get_name() + " is only for the target kubernetes");
  }
  if (!job.command.empty()) throw CLI::ValidationError("a command is only for the target kubernetes");
  return compile_command(options);
}

int start_clean(CLI::App& app, Words words) {
  CleanOptions options;
  app.add_flag("--all", options.all, "Of every workspace");
  add_workspace_flag(app, options.policy);
  parse_words(app, std::move(words));
  return clean_command(options);
}

int start_lsp(CLI::App& app, Words words) {
  app.add_flag("--stdio")->description("Accepted because editors pass it; there is no other transport");
  parse_words(app, std::move(words));
  return lsp_command();
}

int start_doctor(CLI::App& app, Words words) {
  DoctorOptions options;
  add_value(app, "--engine", "NAME", options.engine, "The engine to test, as for run. Default: auto");
  app.add_flag("--verbose", options.verbose, "Also list the trials that hold");
  app.add_flag("--json", options.json, "Answer with one JSON object");
  parse_words(app, std::move(words));
  return doctor_command(options);
}

std::vector<CommandHelp> describe_commands();

int start_completion(CLI::App& app, Words words) {
  std::string shell;
  add_value(app, "shell", "", shell, "")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  parse_words(app, std::move(words));
  print(completion_script(shell, describe_commands()));
  return 0;
}

int start_manual(CLI::App& app, Words words) {
  parse_words(app, std::move(words));
  print(manual_page(describe_commands()));
  return 0;
}

struct Subcommand {
  std::string_view name;
  int (*start)(CLI::App& app, Words words);
  std::string_view summary;
  std::string_view examples;
};

constexpr Subcommand kSubcommands[] = {
    {"run", start_run, "Run a command, and all that it starts, inside the sandbox",
     "  policyc run -- make test\n  policyc run --allow-host example.com -c 'curl -sS https://example.com | wc -c'"},
    {"task", start_task, "Run the policy's set-up with its hosts and secrets, then a command with neither",
     "  policyc task -- npm test\n  policyc task --fresh --engine gvisor -c 'make && make test'"},
    {"install", start_install<false>, "Sandbox an agent's commands from now on",
     "  policyc install claude\n  policyc install --dry-run codex"},
    {"uninstall", start_install<true>, "Take policyc out of an agent's settings", "  policyc uninstall claude"},
    {"init", start_init, "Write a starter policy that fits this project", "  policyc init\n  policyc init --dry-run"},
    {"learn", start_learn, "Run a command in the sandbox, and print the policy that its denials call for",
     "  policyc learn -- make test\n  policyc learn -c 'npm ci' >extra.toml"},
    {"log", start_log, "Show past decisions and denials", "  policyc log --denied\n  policyc log --all --json -n 1000"},
    {"explain", start_explain, "Say whether a path, host or command is allowed, and by which rule",
     "  policyc explain read ~/.ssh/id_ed25519\n  policyc explain --json host example.com:443\n"
     "  policyc explain command 'git push && make'"},
    {"check", start_check, "Find errors and risky rules in policy files; exit 1 on an error",
     "  policyc check\n  policyc check --strict policyc.toml .claude/settings.json\n"
     "  policyc check --format sarif >policyc.sarif"},
    {"test", start_test, "Run a policy's [[test]] expectations; exit 1 if one fails",
     "  policyc test\n  policyc test --json team.toml"},
    {"diff", start_diff, "Compare two policies by meaning; exit 1 if the new one allows more",
     "  policyc diff base/policyc.toml policyc.toml\n  policyc diff --json /dev/null policyc.toml"},
    {"trust", start_trust, "Accept the grants of the workspace's policy as it is now",
     "  policyc trust\n  policyc trust --revoke"},
    {"allow", start_allow, "Approve a host for this workspace, running sandboxes included",
     "  policyc allow example.com:443\n  policyc allow '*.example.com' --save project\n"
     "  policyc allow --revoke example.com:443"},
    {"clean", start_clean, "Remove the workspace's private caches and temporary files",
     "  policyc clean\n  policyc clean --all"},
    {"doctor", start_doctor, "Test which guarantees hold on this machine",
     "  policyc doctor --verbose\n  policyc doctor --engine supervisor --json"},
    {"compile", start_compile, "Print what the policy compiles to",
     "  policyc compile --target plan\n  policyc compile --target seccomp --arch arm64 -o filter.bpf\n"
     "  policyc compile --target claude -o .claude/settings.json"},
    {"completion", start_completion, "Print a shell's tab completion script",
     "  source <(policyc completion bash)\n  policyc completion fish >~/.config/fish/completions/policyc.fish"},
    {"manual", start_manual, "Print the man page", "  policyc manual | man -l -"},
    {"lsp", start_lsp, "For editors: the language server for policy files", "  policyc lsp --stdio"},
    {"hook", start_hook, "For agents: answer the event on standard input", "  policyc hook claude <event.json"},
    {"exec", start_exec<false>, "For agents: run a command under a session's policy",
     "  policyc exec --session ID -c 'make test'"},
    {"ask", start_exec<true>, "For agents: exec, behind the agent's prompt",
     "  policyc ask --session ID -c 'git push'"},
    {"escalate", start_escalate, "For agents: run a script outside the sandbox, behind the agent's prompt",
     "  policyc escalate -- 'docker ps'"},
};

/// Asking a subcommand for its help makes it build its parser, and stop before it does anything.
std::vector<CommandHelp> describe_commands() {
  std::vector<CommandHelp> commands;
  for (const Subcommand& command : kSubcommands) {
    CLI::App app;
    try {
      command.start(app, {"--help"});
    } catch (const CLI::CallForHelp&) {
      commands.push_back({std::string(command.name), std::string(command.summary), std::string(command.examples)});
      for (const CLI::Option* option : app.get_options()) {
        if (option->get_group().empty()) continue;  // Hidden.
        ArgumentHelp argument{.description = option->get_description(),
                              .is_required = option->get_required(),
                              .repeats = option->get_expected_max() > 1};
        for (const std::string& flag : option->get_snames()) argument.flags.push_back("-" + flag);
        for (const std::string& flag : option->get_lnames()) argument.flags.push_back("--" + flag);
        const std::string type = option->get_type_name();
        const bool has_value = option->get_items_expected_max() > 0;
        commands.back().add(std::move(argument), option->get_single_name(), has_value ? &type : nullptr);
      }
    }
  }
  return commands;
}

/// CLI11 puts a colon before a list of choices, even where no type's name precedes it.
std::string help_of(const CLI::App& app) {
  std::string text = app.help();
  for (size_t at = text.find(" :{"); at != std::string::npos; at = text.find(" :{", at)) text[at + 1] = ' ';
  return text;
}

std::string overview_text(bool in_colour) {
  std::string text = "A sandbox for AI coding agents\nUsage: policyc COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Subcommand& command : kSubcommands) {
    text += cat("  ", in_colour ? coloured(Colour::kBold, command.name) : std::string(command.name),
                std::string(11 - command.name.size(), ' '), command.summary, '\n');
  }
  return cat(text, "\nExamples:\n", kSubcommands[0].examples,
             "\n\nSee also: policyc COMMAND --help, policyc --version\n");
}

}  // namespace

int run_command_line(std::vector<std::string> words) {
  if (words.empty()) throw Error(cat("give a command\n\n", trim(overview_text(false))));
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  const std::string name = words.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    print(name == "--version" ? "policyc " POLICYC_VERSION "\n" : overview_text(true));
    return 0;
  }
  // These run for every command of an agent's, and building a parser would take a tenth of a millisecond.
  if (name == "hook" && words.size() == 2 && is_plain_value(words[1])) return hook_command(words[1]);
  if (name == "run") {
    if (Words command = flagless_command(words, 1); !command.empty())
      return run_command({.command = std::move(command)});
  }
  if (name == "exec" && words.size() > 2 && words[1] == "--session" && is_plain_value(words[2])) {
    if (Words command = flagless_command(words, 3); !command.empty())
      return exec_command({words[2], std::move(command)});
  }
  if (name == "guest") guest_command(words);
  if (name == kProbeCommand) return probe_command(words);
  const Subcommand* command = std::ranges::find(kSubcommands, name, &Subcommand::name);
  if (command == std::end(kSubcommands)) throw Error(cat("unknown command ", in_quotes(name), "; see policyc --help"));

  words.erase(words.begin());
  CLI::App app(std::string(command->summary), cat("policyc ", name));
  try {
    return command->start(app, std::move(words));
  } catch (const CLI::CallForHelp&) {
    print(cat(trim(help_of(app)), "\n\n", coloured(Colour::kBold, "Examples:"), '\n', command->examples, '\n'));
    return 0;
  } catch (const CLI::ParseError& error) {
    throw Error(cat(printable(error.what()), "; see policyc ", name, " --help"));
  }
}

}  // namespace policyc
