#include "hooks/shell/wrapper_table.h"

namespace policyc {
namespace {

using enum Wrapper::Rest;
using enum Wrapper::Transparent;

constexpr Wrapper kWrappers[] = {
    // The shell's own.
    {.names = "command", .inert = "-v -V", .same_shell = true, .transparent = kAlways},
    {.names = "builtin", .same_shell = true, .transparent = kAlways},
    {.names = "exec", .valued = "-a"},
    {.names = "time",
     .valued = "-f -o --format --output",
     .assignments = true,
     .same_shell = true,
     .transparent = kWithoutOptions},
    {.names = "coproc noglob nocorrect", .assignments = true},
    {.names = "repeat", .operands = 1},
    {.names = "eval", .rest = kJoinedScript, .same_shell = true},
    {.names = "source .", .rest = kSourcedFile, .same_shell = true},
    {.names = "trap", .rest = kTrap, .inert = "-l -p"},
    {.names = "alias", .rest = kAliases},
    {.names = "jobs", .rest = kData, .direct = "-x"},
    {.names = "hash", .rest = kData, .obscure = "-p"},
    {.names = "enable", .rest = kData, .obscure = "-f"},
    {.names = "fc", .rest = kData, .obscure = "-s -e"},
    {.names = "mapfile readarray", .rest = kData, .valued = "-d -n -O -s -u -c", .obscure = "-C"},
    {.names = "compgen", .rest = kData, .valued = "-A -G -o -P -S -X", .obscure = "-C -F -W"},

    // Shells.
    {.names = "bash rbash zsh", .rest = kShellArguments},
    {.names = "sh dash ash ksh mksh", .rest = kShellArguments, .plain_sh = true},
    {.names = "su",
     .rest = kData,
     .valued = "-g -G -s -w --group --supp-group --shell",
     .script = "-c --command --session-command",
     .permutes = true,
     .plain_sh = true},
    {.names = "runuser",
     .rest = kData,
     .valued = "-u -g -G -s -w --user --group --supp-group --shell",
     .script = "-c --command --session-command",
     .direct = "-u --user",
     .permutes = true,
     .plain_sh = true},
    {.names = "script",
     .rest = kData,
     .valued = "-B -E -I -m -O -o -T",
     .attached = "-t",
     .script = "-c --command",
     .permutes = true,
     .plain_sh = true},
    {.names = "watch",
     .rest = kJoinedScript,
     .valued = "-n -q --interval --equexit",
     .attached = "-d",
     .direct = "-x --exec",
     .plain_sh = true},
    {.names = "flock",
     .valued = "-w -E --wait --timeout --conflict-exit-code",
     .script = "-c --command",
     .operands = 1,
     .plain_sh = true},

    // They change how a command runs, and not what it may do.
    {.names = "timeout", .valued = "-k -s --kill-after --signal", .operands = 1, .transparent = kAlways},
    {.names = "nice", .valued = "-n --adjustment", .transparent = kAlways},
    {.names = "nohup", .transparent = kAlways},
    {.names = "stdbuf", .valued = "-i -o -e --input --output --error", .transparent = kAlways},
    {.names = "setsid busybox unbuffer chronic eatmydata valgrind"},
    {.names = "ionice", .valued = "-c -n --class --classdata", .inert = "-p -P -u"},
    {.names = "taskset", .inert = "-p --pid", .operands = 1},
    {.names = "chrt",
     .valued = "-T -P -D --sched-runtime --sched-period --sched-deadline",
     .inert = "-p -m --pid --max",
     .operands = 1},
    {.names = "prlimit",
     .valued = "-o -p --output --pid",
     .attached = "-c -d -e -f -i -l -m -n -q -r -s -t -u -v -x -y"},
    {.names = "strace ltrace",
     .valued = "-a -b -e -E -I -o -O -p -P -s -S -u -U -X --output --trace --attach --user --env"},
    {.names = "xvfb-run", .valued = "-e -f -n -p -s -w --error-file --auth-file --server-num --server-args --wait"},
    {.names = "env",
     .valued = "-u -a --unset --argv0",
     .folder = "-C --chdir",
     .split = "-S --split-string",
     .assignments = true},
    {.names = "xargs",
     .rest = kXargsCommand,
     .valued = "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var",
     .attached = "-e -i -l --replace",
     .transparent = kWithoutOptions},
    {.names = "find", .rest = kFindExpression},

    // They change who runs it, or where.
    {.names = "sudo",
     .valued = "-C -g -h -p -R -r -T -t -U -u --close-from --group --host --prompt --chroot --role --command-timeout "
               "--type --other-user --user",
     .folder = "-D --chdir",
     .inert = "-e -l --edit --list",
     .shell = "-s -i --shell --login",
     .assignments = true},
    {.names = "doas", .valued = "-a -u", .inert = "-C -L", .shell = "-s"},
    {.names = "pkexec", .rest = kCommandOrShell, .valued = "-u --user"},
    {.names = "fakeroot", .rest = kCommandOrShell, .valued = "-l -s -i -b --lib --faked"},
    {.names = "chroot", .rest = kCommandOrShell, .valued = "--userspec --groups", .operands = 1},
    {.names = "unshare",
     .rest = kCommandOrShell,
     .valued =
         "-R -S -G --root --setuid --setgid --map-user --map-users --map-group --map-groups --propagation --setgroups",
     .folder = "-w --wd"},
    {.names = "nsenter",
     .rest = kCommandOrShell,
     .valued = "-t -S -G -W --target --setuid --setgid",
     .attached = "-m -u -i -n -p -U -C -T -r -w"},
    {.names = "setpriv",
     .valued = "--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --ambient-caps --bounding-set "
               "--securebits --pdeathsig"},

    // Project runners.
    {.names = "uv",
     .valued = "-p -w --python --with --with-editable --with-requirements --project --package --extra --group "
               "--env-file --index",
     .folder = "--directory",
     .subcommand = "run"},
    {.names = "poetry pipenv pdm", .subcommand = "run"},
    {.names = "conda mamba micromamba", .valued = "-n -p --name --prefix", .folder = "--cwd", .subcommand = "run"},
    {.names = "bundle", .subcommand = "exec"},

    // Global flags.
    {.names = "git",
     .rest = kSubcommand,
     .valued = "-c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source",
     .folder = "-C",
     .obscure = "alias."},
    {.names = "docker podman",
     .rest = kSubcommand,
     .valued =
         "-c -H -l --config --context --host --log-level --tlscacert --tlscert --tlskey --connection --url --root"},
    {.names = "kubectl helm",
     .rest = kSubcommand,
     .valued = "-n -s -v --namespace --context --kube-context --kubeconfig --cluster --user --server --token --as "
               "--as-group --request-timeout"},
    {.names = "npm",
     .rest = kSubcommand,
     .valued = "-C -w --prefix --workspace --registry --userconfig --cache --loglevel"},
    {.names = "pnpm yarn", .rest = kSubcommand, .valued = "-F --filter --registry", .folder = "-C --dir --cwd"},
    {.names = "cargo", .rest = kSubcommand, .valued = "-Z --color --config", .folder = "-C"},
    {.names = "go", .rest = kSubcommand, .folder = "-C"},
    {.names = "pip pip3",
     .rest = kSubcommand,
     .valued = "--python --log --proxy --retries --timeout --cert --cache-dir"},
    {.names = "gh", .rest = kSubcommand, .valued = "-R --repo"},
    {.names = "aws", .rest = kSubcommand, .valued = "--profile --region --output --endpoint-url --query --color"},
    {.names = "terraform tofu", .rest = kSubcommand},
    {.names = "systemctl", .rest = kSubcommand, .valued = "-H -M -t -p --host --machine --type --property"},
    {.names = "apt apt-get", .rest = kSubcommand, .valued = "-o -c -t --option --config-file --target-release"},
};

}  // namespace

bool list_has(std::string_view list, std::string_view item) {
  if (item.empty() || item.find(' ') != std::string_view::npos) return false;
  for (size_t start = list.find(item); start != std::string_view::npos; start = list.find(item, start + 1)) {
    const size_t end = start + item.size();
    if ((start == 0 || list[start - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

const Wrapper* find_wrapper(std::string_view program, std::string_view first_argument) {
  for (const Wrapper& row : kWrappers) {
    if (list_has(row.names, program) && (row.subcommand.empty() || row.subcommand == first_argument)) return &row;
  }
  return nullptr;
}

}  // namespace policyc
