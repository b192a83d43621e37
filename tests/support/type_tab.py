"""Usage: type_tab.py SHELL SETUP LINE...

Starts an interactive shell on a terminal and runs SETUP. Then it types each LINE and a tab, and prints what the line
has become.
"""
import os
import pty
import re
import select
import sys

SHELLS = {
    "bash": (["bash", "--norc", "-i"],
             r"""bind -x '"\C-t": printf "<%s>%s<%s>" 1 "$READLINE_LINE" 2; READLINE_LINE='"""),
    "zsh": (["zsh", "-f", "-i"],
            r"""show() { printf '<%s>%s<%s>' 1 "$BUFFER" 2; BUFFER= }; zle -N show; bindkey -e '^T' show"""),
    "fish": (["fish", "--no-config", "-i"],
             r"""bind \ct 'printf "<%s>%s<%s>" 1 (commandline) 2; commandline ""'"""),
}
argv, binding = SHELLS[sys.argv[1]]
child, terminal = pty.fork()
if child == 0:
    os.execvpe(argv[0], argv, dict(os.environ, TERM="dumb"))


def send(keys, pattern):
    os.write(terminal, keys.encode())
    seen = ""
    while not (match := re.search(pattern, seen)):
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"no answer to {keys!r}: {seen!r}")
        seen += os.read(terminal, 4096).decode(errors="replace")
    return match


# The keys wait for the next prompt: before it, the terminal's driver would edit them.
send(f"{sys.argv[2]}; {binding}; printf '<%s>' 0\n", r"<0>[\s\S]*[$#%>] ")
for line in sys.argv[3:]:
    print(send(line + "\t\x14", r"<1>(.*)<2>")[1].rstrip())
os.close(terminal)
os.waitpid(child, 0)
