#!/usr/bin/env python3
"""Drives a real Gemini CLI in the current folder with a scripted model, offline.

    drive_gemini.py terminal|headless COMMAND... < CALLS

CALLS is a JSON list of {"name": TOOL, "input": {...}, "approve": BOOL}, issued one a turn. In a terminal, `approve` is
the answer to Gemini's prompt, and is false unless given. Declining ends Gemini's turn, and so the session.

Prints a JSON list with one object for each call: `content` (the result that the model got; empty if it was declined)
and `prompt` (the screen's text while Gemini asked, or ""). The first also has `opening`, all that the model got before
it. The caller provides a scratch HOME with Gemini's settings, and a network namespace with only loopback.
"""
import contextlib
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time

from mock_api import ApiHandler, Json, require_no_route_out, start_server

TASK = "run the scripted calls"
TIMEOUT_SECONDS = 150
ESCAPES = re.compile(r"\x1b(\[[0-9;?<>=]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class Model:
    """Answers the main conversation with the next call, and anything else with text."""

    def __init__(self, calls: list[Json]) -> None:
        self.calls = calls
        self.results: list[Json] = []
        self.finished = False

    def reply_to(self, request: Json) -> Json:
        contents = request.get("contents", [])
        if "functionDeclarations" not in json.dumps(request.get("tools")) or TASK not in json.dumps(contents):
            return {"text": "ok"}
        for part in contents[-1]["parts"]:
            if "functionResponse" in part:
                self.results[-1]["content"] = "\n".join(map(str, part["functionResponse"]["response"].values()))
        index = len(self.results)
        if index == len(self.calls):
            self.finished = True
            return {"text": "done"}
        self.results.append({"content": "", "prompt": "", "opening": "" if index else json.dumps(contents)})
        return {"functionCall": {"name": self.calls[index]["name"], "args": self.calls[index]["input"]}}


def serve(model: Model) -> int:
    """Starts the Gemini API on loopback, and returns its port."""

    class Handler(ApiHandler):
        def do_POST(self) -> None:
            part = model.reply_to(self.read_json())
            reply = json.dumps({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
                                "totalTokens": 1})
            if "streamGenerateContent" in self.path:
                self.send("text/event-stream", f"data: {reply}\n\n")
            else:
                self.send("application/json", reply)

    return start_server(Handler)


def play_user(terminal: int, model: Model) -> None:
    """Answers prompts until the calls are done, or one has been declined."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    drawn, turn, answered = b"", 0, False
    while not model.finished:
        if turn != len(model.results):
            drawn, turn, answered = b"", len(model.results), False
        quiet = not select.select([terminal], [], [], 0.2)[0]
        if not quiet:
            drawn += os.read(terminal, 65536)
        screen = ESCAPES.sub("", drawn.decode(errors="replace"))
        if time.monotonic() > deadline:
            sys.exit(f"drive_gemini.py: stuck at call {turn}:\n{screen[-4000:]}")
        if answered and "Request cancelled" in screen:
            return
        if quiet and turn and not answered and "Allow once" in screen:
            model.results[turn - 1]["prompt"] = screen
            os.write(terminal, b"\r" if model.calls[turn - 1].get("approve") else b"\x1b")
            answered = True


def run_in_terminal(command: list[str], environment: dict[str, str], model: Model) -> None:
    terminal, its_end = pty.openpty()
    termios.tcsetwinsize(its_end, (60, 250))
    child = subprocess.Popen(command + ["--prompt-interactive", TASK], env=dict(environment, TERM="xterm-256color"),
                             stdin=its_end, stdout=its_end, stderr=its_end, start_new_session=True)
    try:
        play_user(terminal, model)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def main() -> int:
    require_no_route_out()
    model = Model(json.load(sys.stdin))
    environment = dict(os.environ, GEMINI_API_KEY="dummy", GEMINI_CLI_NO_RELAUNCH="true",
                       GOOGLE_GEMINI_BASE_URL=f"http://127.0.0.1:{serve(model)}")
    command = sys.argv[2:] + ["--model", "gemini-2.5-pro"]  # Naming one saves the request that chooses it.
    if sys.argv[1] == "terminal":
        run_in_terminal(command, environment, model)
    else:
        subprocess.run(command + ["--prompt", TASK], env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr,
                       timeout=TIMEOUT_SECONDS, check=True)
    json.dump(model.results, sys.stdout)
    return 0 if len(model.results) == len(model.calls) else 1


if __name__ == "__main__":
    sys.exit(main())
