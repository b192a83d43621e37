#!/usr/bin/env python3
"""Usage: scripts/order_start_up.py [EXECUTABLE]

Rewrites cli/start_up_order.ld with the functions that a hook and a sandboxed `true` run. It finds them by putting a
breakpoint on every function of an optimised x86-64 build. Run it as an ordinary user. It works in a scratch home.
"""
import ctypes
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADER = """\
/* Made by scripts/order_start_up.py. Puts the code that every start runs in one place, which spares most of the page
   faults. A name that is missing or out of date costs only time. */
"""
TRACEME, PEEKUSER, POKEUSER, CONT, DETACH, SETOPTIONS = 0, 3, 6, 7, 17, 0x4200
FOLLOW_FORK_VFORK_CLONE_EXEC = 0x1E
EVENT_EXEC = 4
RIP_OFFSET = 128
WAIT_ALL = 0x40000000
BREAKPOINT = 0xCC

# A function's address, and the process that runs it: "hook", "launcher" or "supervisor".
Use = tuple[int, str]

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout


def functions_in(executable: str) -> dict[int, list[str]]:
    functions: dict[int, list[str]] = {}
    for fields in map(str.split, output_of("readelf", "-sW", executable).splitlines()):
        if len(fields) > 7 and fields[3] == "FUNC" and fields[6] != "UND":
            functions.setdefault(int(fields[1], 16), []).append(fields[7])
    return functions


def start_stopped(command: list[str], text: str) -> int:
    pid = os.fork()
    if pid == 0:
        given = os.memfd_create("input")
        os.pwrite(given, text.encode(), 0)
        os.dup2(given, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        libc.ptrace(TRACEME, 0, 0, 0)
        os.execv(command[0], command)
    os.waitpid(pid, 0)
    return pid


def maker_of(pid: int) -> int:
    """The process of a thread, or the parent of a process."""
    ids = dict(re.findall(r"^(Tgid|PPid):\t(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE))
    return int(ids["PPid" if int(ids["Tgid"]) == pid else "Tgid"])


def reached_by(command: list[str], addresses: set[int], text: str = "") -> set[Use]:
    """Which of the addresses `command` runs, up to the point where each of its processes becomes another program."""
    image = Path(command[0]).read_bytes()  # Code lies at the same offset in the file as in memory.
    first = start_stopped(command, text)
    maps = Path(f"/proc/{first}/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(command[0]))
    low = min(addresses)
    armed = bytearray(image[low:max(addresses) + 1])
    for address in addresses:
        armed[address - low] = BREAKPOINT
    memory = {first: os.open(f"/proc/{first}/mem", os.O_RDWR)}
    os.pwrite(memory[first], armed, base + low)
    libc.ptrace(SETOPTIONS, first, 0, FOLLOW_FORK_VFORK_CLONE_EXEC)
    libc.ptrace(CONT, first, 0, 0)

    first_role = "hook" if command[1] == "hook" else "launcher"
    reached: set[Use] = set()
    while True:
        pid, status = os.waitpid(-1, WAIT_ALL)
        if not os.WIFSTOPPED(status):
            if pid != first:
                continue
            if status != 0:
                sys.exit(f"{' '.join(command)} failed")
            return reached
        number, event = os.WSTOPSIG(status), status >> 16
        if pid not in memory:
            try:
                memory[pid] = os.open(f"/proc/{pid}/mem", os.O_RDWR)
                os.pwrite(memory[pid], armed, base + low)  # A fork has to fault its code in again.
            except PermissionError:  # The supervisor has closed its memory, which its threads and its child share.
                memory[pid] = memory[maker_of(pid)]
        if number == signal.SIGTRAP and event == 0:
            address = libc.ptrace(PEEKUSER, pid, RIP_OFFSET, 0) - 1 - base
            os.pwrite(memory[pid], image[address:address + 1], base + address)
            libc.ptrace(POKEUSER, pid, RIP_OFFSET, base + address)
            reached.add((address, "supervisor" if len(memory) > 2 and pid != first else first_role))
        passed_on = 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number
        libc.ptrace(DETACH if event == EVENT_EXEC else CONT, pid, 0, passed_on)


def reached_in_daily_use(executable: str, addresses: set[int], home: Path) -> set[Use]:
    project = home / "project"
    session = home / ".claude/session-env/order"
    for folder in (project / "src", session, home / ".ssh", home / "tmp"):
        folder.mkdir(parents=True)
    (project / "src/main.c").touch()
    (project / "policyc.toml").write_text('[commands]\ndeny = ["sudo *"]\nask = ["git push *"]\n')
    (home / ".claude/settings.json").write_text((ROOT / "tests/bench/claude_settings.json").read_text())
    os.chdir(project)
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin", TMPDIR=str(home / "tmp"), CLAUDE_PROJECT_DIR=str(project),
                      CLAUDE_ENV_FILE=str(session / "sessionstart-hook-0.sh"), CODEX_SESSION_ID="order")
    output_of("git", "init")
    output_of("git", "add", "--all")
    output_of(executable, "run", "--", "true")  # The first run in a workspace does more than the others.

    def event(**fields: object) -> str:
        return json.dumps({"session_id": "order", "permission_mode": "default", "cwd": str(project), **fields})

    def shell_call(script: str) -> str:
        return event(hook_event_name="PreToolUse", tool_name="Bash", tool_use_id="1", tool_input={"command": script})

    reached = reached_by([executable, "run", "--", "true"], addresses)
    for agent in ("claude", "codex"):
        hook = [executable, "hook", agent]
        output_of(executable, "install", agent)
        output_of(*hook, text=event(hook_event_name="SessionStart", source="startup"))
        for script in ("git status && npm test 2>&1 | tail -20", "cat src/main.c", "make test > test.log"):
            reached |= reached_by(hook, addresses, shell_call(script))
    answer = json.loads(output_of(executable, "hook", "codex", text=shell_call("true")))
    wrapped = shlex.split(answer["hookSpecificOutput"]["updatedInput"]["command"])
    return reached | reached_by([executable, *wrapped[1:]], addresses)


def archive_members() -> dict[str, str]:
    """The member that holds each function, in the libraries that have no section for each."""
    members = {}
    for archive in ("libseccomp.a", "libmd.a", "libgcc_eh.a", "libc.a"):
        listing = output_of("nm", "-A", output_of("cc", f"-print-file-name={archive}").strip())
        for member, name in re.findall(r":([^:]+\.o):\w+ [TtWi] (\S+)", listing):
            # Which variant of memcpy and its like is used depends on the processor.
            members[name] = f"*{archive}:" + re.sub(r"-(sse|avx|evex).*", "-*", member)
    return members


def input_section(names: list[str], members: dict[str, str]) -> str:
    if "_start" in names:
        return "*crt1.o(.text)"
    for name in names:
        if name in members:
            return f"{members[name]}(.text*)"
    # Of two names for one constructor or destructor, the section has the later.
    return "*(.text.{}*)".format(max(names).split(".")[0])


def place_of(roles: set[str]) -> int:
    """Each process finds its code in one stretch."""
    if "supervisor" in roles:
        return 2 if "hook" in roles else 1
    if "hook" in roles:
        return 3 if "launcher" in roles else 4
    return 0


def main() -> None:
    executable = os.path.realpath(sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "build/policyc"))
    functions = functions_in(executable)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        used = reached_in_daily_use(executable, set(functions), Path(home).resolve())
    members = archive_members()
    roles: dict[str, set[str]] = {"*(.text.startup .text.startup.*)": {"hook", "launcher"}}
    for address, role in used:
        roles.setdefault(input_section(functions[address], members), set()).add(role)
    sections = sorted(roles, key=lambda section: (place_of(roles[section]), section))
    lines = "".join(f"{section}\n" for section in sections)
    script = f"{HEADER}SECTIONS {{ .text.start_up : {{\n{lines}}} }} INSERT BEFORE .text;\n"
    (ROOT / "cli/start_up_order.ld").write_text(script)


if __name__ == "__main__":
    main()
