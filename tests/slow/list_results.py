"""Runs one third-party test suite in the current folder, and prints "TEST<tab>RESULT" for each of its tests.

Usage: list_results.py (cpython MODULE | glib PROGRAM)
What the suite itself prints goes to standard error.
"""
import importlib
import os
import socket
import subprocess
import sys
import unittest


def cpython(module):
    from test import support
    support.use_resources = []  # No network, and nothing else that a test has to ask for.
    vars(socket).pop("IOCTL_VM_SOCKETS_GET_LOCAL_CID", None)  # No network namespace contains VSOCK.
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("test." + module))
    results = {}

    class Recorder(unittest.TextTestResult):
        def startTest(self, test):
            results[test.id()] = "passed"
            super().startTest(test)

    outcome = unittest.TextTestRunner(resultclass=Recorder).run(suite)
    for word, tests in (("skipped", outcome.skipped), ("failed", outcome.failures + outcome.errors)):
        for test, _ in tests:
            results[getattr(test, "test_case", test).id()] = word
    return {name.removeprefix("test."): word for name, word in results.items()}


def glib(name):
    program = "/usr/libexec/installed-tests/glib/" + name
    environment = dict(os.environ, TMPDIR=os.getcwd(), GIO_USE_VFS="local")

    def run(*arguments):
        return subprocess.run([program, *arguments], env=environment, stdout=subprocess.PIPE, text=True, timeout=120)

    results = {}
    for path in run("-l").stdout.splitlines():
        if path.startswith("/"):  # One process each, since a failure ends the program.
            done = run("-p", path)
            print(done.stdout, file=sys.stderr)
            unless_failed = "skipped" if "# SKIP" in done.stdout else "passed"
            results[f"glib.{name}{path}"] = "failed" if done.returncode else unless_failed
    return results


if __name__ == "__main__":
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for test_name, result in sorted({"cpython": cpython, "glib": glib}[sys.argv[1]](sys.argv[2]).items()):
        print(test_name, result, sep="\t", file=report)
    report.close()
