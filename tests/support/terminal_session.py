"""Runs a command on a new pseudo-terminal, and plays a dialogue with it.

Usage: terminal_session.py COMMAND [EXPECTED TYPED]...
Prints all that the terminal showed. Exits 1 if an expected text does not come.
"""
import fcntl
import os
import pty
import select
import struct
import sys
import termios

child, terminal = pty.fork()
if child == 0:
    os.execvp("bash", ["bash", "-c", sys.argv[1]])
shown = b""
position = 0
for expected, typed in zip(sys.argv[2::2], sys.argv[3::2]):
    while shown.find(expected.encode(), position) < 0:
        try:
            more = os.read(terminal, 4096) if select.select([terminal], [], [], 30)[0] else b""
        except OSError:
            more = b""
        if not more:
            sys.exit(f"never saw {expected!r} in {shown!r}")
        shown += more
    position = shown.find(expected.encode(), position) + len(expected)
    if typed == "<resize>":
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 33, 111, 0, 0))
    else:
        os.write(terminal, typed.encode())
sys.stdout.buffer.write(shown)
