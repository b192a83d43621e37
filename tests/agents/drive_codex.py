#!/usr/bin/env python3
"""Drives the real Codex with a scripted model, through `codex app-server`, since `codex exec` cannot show a prompt.

Usage: drive_codex.py CODEX [MODEL] < calls.json

Run it in the project, with a scratch HOME, in a network namespace that has only loopback. It changes no settings and
trusts no hook. The model makes the calls in the list one at a time:

    {"name": "exec_command", "arguments": {"cmd": "ls"}}      a function tool
    {"name": "apply_patch", "input": "*** Begin Patch..."}    a free-form tool

Prompts are declined unless the call has "answer": "accept". An argument equal to "$PROCESS" becomes the id of the last
command left running, for write_stdin.

Prints one JSON object. "calls" has, for each call, its output (what the model is shown), context (messages added for
the model), prompts and hook runs. "opening" is the text that the model got first, and "hooks" is Codex's own list.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading

from mock_api import ApiHandler, as_event_stream, start_server

TIMEOUT_SECONDS = 50


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content


class Script:
    """The model's side of the conversation, and the record of what came back."""

    def __init__(self, calls):
        self.calls = calls
        self.results = [self.blank(call) for call in calls]
        self.session = self.blank(None)  # events outside any call
        self.current = self.session
        self.sent = 0
        self.process_id = None
        self.opening = ""

    @staticmethod
    def blank(call):
        return {"call": call, "output": None, "context": [], "prompts": [], "hooks": []}

    def record(self, history):
        call_id, seen = f"call_{self.sent}", False
        for item in history:
            if item.get("call_id") == call_id:
                seen = True
                if "output" in item:
                    self.current["output"] = text_of(item["output"])
            elif seen and item.get("type") == "message":
                self.current["context"].append(text_of(item["content"]))
        running = re.search(r"session ID (\d+)", self.current["output"] or "")
        if running:
            self.process_id = int(running[1])

    def next_item(self, request):
        history = request.get("input", [])
        if self.sent == 0:
            self.opening = "\n".join(text_of(item["content"]) for item in history if item.get("type") == "message")
        self.record(history)
        if self.sent == len(self.calls):
            self.current = self.session
            return {"type": "message", "role": "assistant",
                    "content": [{"type": "output_text", "text": "done"}]}
        call, self.current = self.calls[self.sent], self.results[self.sent]
        self.sent += 1
        item = {key: call[key] for key in ("name", "namespace") if key in call}
        item["call_id"] = f"call_{self.sent}"
        if "input" in call:
            return {**item, "type": "custom_tool_call", "input": call["input"]}
        arguments = {key: self.process_id if value == "$PROCESS" else value
                     for key, value in call.get("arguments", {}).items()}
        return {**item, "type": "function_call", "arguments": json.dumps(arguments)}


def start_mock(script):
    class Handler(ApiHandler):
        def do_POST(self):
            item = script.next_item(self.read_json())
            response = {"id": f"resp_{script.sent}"}
            events = [{"type": "response.created", "response": response},
                      {"type": "response.output_item.done", "item": item},
                      {"type": "response.completed", "response": response}]
            self.send("text/event-stream", as_event_stream(events))

    return start_server(Handler)


class AppServer:
    """A JSON-RPC client for `codex app-server` that answers approval prompts."""

    def __init__(self, process, script):
        self.process, self.script = process, script
        self.last_id = 0

    def send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError("codex exited or timed out")
        message = json.loads(line)
        method, params = message.get("method"), message.get("params")
        record = self.script.current
        if method and "id" in message:
            answer = (record["call"] or {}).get("answer", "decline")
            record["prompts"].append({"method": method, "params": params, "answer": answer})
            key = "action" if "elicitation" in method else "decision"
            self.send({"id": message["id"], "result": {key: answer}})
        elif method == "hook/completed":
            run = params["run"]
            number = re.search(r"call_(\d+)", run["id"])
            if number:
                record = self.script.results[int(number[1]) - 1]
            record["hooks"].append({key: run[key] for key in ("eventName", "status", "entries")})
        elif method in ("error", "warning", "configWarning"):
            print(method, json.dumps(params), file=sys.stderr)
        return message

    def request(self, method, params):
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        while True:
            message = self.receive()
            if message.get("id") == self.last_id and "method" not in message:
                if "error" in message:
                    raise RuntimeError(f"{method}: {message['error']}")
                return message["result"]

    def run_turn(self, project):
        self.request("initialize", {"clientInfo": {"name": "drive_codex", "version": "1"},
                                    "capabilities": {"experimentalApi": True}})
        self.send({"method": "initialized"})
        hooks = self.request("hooks/list", {"cwds": [project]})["data"][0]["hooks"]
        thread = self.request("thread/start", {"cwd": project})["thread"]["id"]
        self.request("turn/start", {"threadId": thread, "input": [{"type": "text", "text": "go"}]})
        while self.receive().get("method") != "turn/completed":
            pass
        return hooks


def main(codex, model="gpt-5.5"):
    if any(name != "lo" for _, name in socket.if_nameindex()):
        raise RuntimeError("the network namespace has an interface other than loopback")
    script = Script(json.load(sys.stdin))
    provider = (f'{{name = "mock", base_url = "http://127.0.0.1:{start_mock(script)}/v1", wire_api = "responses", '
                'request_max_retries = 0, stream_max_retries = 0}')
    command = [codex, "-c", f'model="{model}"', "-c", 'model_provider="mock"', "-c", f"model_providers.mock={provider}",
               "app-server"]
    with subprocess.Popen(command, text=True, start_new_session=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            hooks = AppServer(process, script).run_turn(os.getcwd())
        finally:
            process.communicate()
            watchdog.cancel()
    print(json.dumps({"calls": script.results, "opening": script.opening, "hooks": hooks}))
    return 0 if all(result["output"] is not None for result in script.results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except RuntimeError as error:
        sys.exit(f"drive_codex: {error}")
