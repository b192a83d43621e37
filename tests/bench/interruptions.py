"""Measures how often a signal whose handler lacks SA_RESTART makes a supervised call fail with EINTR.

Usage, in an empty folder: policyc run -- python3 interruptions.py OTHER_WRITERS
"""
import os
import signal
import sys
import time

end = time.monotonic() + 3
for writer in range(int(sys.argv[1])):
    if os.fork() == 0:
        while time.monotonic() < end:
            os.mkdir(f"other{writer}")
            os.rmdir(f"other{writer}")
        os._exit(0)

signals = []
calls = failures = 0
signal.signal(signal.SIGALRM, lambda *_: signals.append(None))
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
while time.monotonic() < end:
    calls += 1
    try:
        (os.rmdir if (calls - failures) % 2 == 0 else os.mkdir)("own")
    except InterruptedError:
        failures += 1
signal.setitimer(signal.ITIMER_REAL, 0)
if os.path.exists("own"):
    os.rmdir("own")
for _ in range(int(sys.argv[1])):
    os.wait()
print(f"{failures / len(signals):.1%} of {len(signals)} signals interrupted one of {calls} calls")
