"""Usage: run.py PROFILE [CTEST_OPTION...]. Runs each end-to-end test in a runc container of its own."""

import collections
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bundle import make_bundle, seccomp_for_runc

CHECKOUT = Path(__file__).resolve().parents[2]
SECONDS_PER_TEST = 300
SKIP_MARK = "SKIPPED HERE: "
# Like Docker, this makes the network first. The address is TestHosts::kOwnAddress.
WITH_NETWORK = ["unshare", "--net", "sh", "-ec",
                'ip link set lo up; ip address add 192.0.2.1/24 dev lo label lo:1; exec "$@"', "network"]


def list_tests(options):
    listing = subprocess.run(["ctest", "--show-only=json-v1", "-L", "^e2e$", *options],
                             cwd=CHECKOUT / "build", stdout=subprocess.PIPE, check=True)
    tests = json.loads(listing.stdout)["tests"]
    return [(test["name"].removeprefix("e2e:").strip(), test["command"]) for test in tests]


def run_in_container(seccomp, command):
    """Returns whether the command succeeded, and its output."""
    with tempfile.TemporaryDirectory(prefix="policyc-container.", dir="/var/tmp") as folder:
        make_bundle(Path(folder), seccomp, CHECKOUT, command)
        runc = ["runc", "--root", folder + "/state"]
        name = Path(folder).name
        try:
            done = subprocess.run([*WITH_NETWORK, *runc, "run", "--bundle", folder, name], stdin=subprocess.DEVNULL,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=SECONDS_PER_TEST)
            return done.returncode == 0, done.stdout.decode(errors="replace")
        except subprocess.TimeoutExpired:
            return False, f"no result after {SECONDS_PER_TEST} s\n"
        finally:
            subprocess.run([*runc, "delete", "--force", name], stderr=subprocess.DEVNULL)


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the container is removed.
    os.umask(0o022)
    seccomp = seccomp_for_runc(json.loads(Path(sys.argv[1]).read_text()))
    tests = list_tests(sys.argv[2:])
    if not tests:
        sys.exit("test-container: no test matches")
    # A pass means nothing unless the restrictions are in force.
    restricted, output = run_in_container(seccomp, ["sh", "-c", "unshare --user true 2>&1 | grep 'not permitted'"])
    if not restricted:
        sys.exit("test-container: the container does not start, or it allows user namespaces\n" + output)

    counts = collections.Counter()
    started = time.monotonic()
    for name, command in tests:
        succeeded, output = run_in_container(seccomp, command)
        reasons = sorted({line.removeprefix(SKIP_MARK) for line in output.splitlines() if line.startswith(SKIP_MARK)})
        ran = "All tests passed" in output
        verdict = "FAILED" if not succeeded or not (ran or reasons) else "skipped" if reasons else "passed"
        counts[verdict] += 1
        print(f"{verdict:8}{name}" + "".join(f" ({reason})" for reason in reasons), flush=True)
        if verdict == "FAILED":
            print(output, flush=True)
    print(f"\n{counts['passed']} passed, {counts['skipped']} skipped, {counts['FAILED']} failed,"
          f" in {time.monotonic() - started:.0f} s")
    sys.exit(1 if counts["FAILED"] else 0)


if __name__ == "__main__":
    main()
