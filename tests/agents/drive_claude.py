#!/usr/bin/env python3
"""Drives a real Claude Code in the current folder with a scripted model, offline.

    drive_claude.py BINARY [CLAUDE_ARGUMENT...] < CALLS

CALLS is a JSON list of {"name": TOOL, "input": {...}, "approve": BOOL}, issued one a turn. `approve` is the answer to a
permission prompt, and is false unless given. In an input, @PROMPTED@ stands for the command that the latest prompt
showed and @LAST_LINE@ for its last line, which plays a model that has learnt a ticket.

Prints a JSON list with one object for each call: `content` and `is_error` (the result that the model got), `context`
(the other text of that turn) and `prompt` (the permission request, or null). The first also has `opening`, the text
that the model got before it. The caller provides a scratch HOME and a network namespace with only loopback.
"""
import json
import os
import subprocess
import sys
import threading
from typing import Any

from mock_api import ApiHandler, Json, as_event_stream, require_no_route_out, start_server

TASK = "run the scripted calls"
RUN_ID = os.urandom(4).hex()  # Keeps tool ids unique when a session is resumed.
TIMEOUT_SECONDS = 120


def call_id(index: int) -> str:
    return f"toolu_{RUN_ID}{index:04d}"


def blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if part["type"] == "text")


class Model:
    """Answers the main conversation with the next call, and anything else with text."""

    def __init__(self, calls: list[Json]) -> None:
        self.calls = calls
        self.results: list[Json] = []
        self.prompted = ""

    def reply_to(self, request: Json) -> Json:
        messages = request.get("messages", [])
        if not request.get("tools") or TASK not in json.dumps(messages):
            return {"type": "text", "text": "ok"}
        last = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        turn = [block for message in messages[last + 1:] for block in blocks(message["content"])]
        index = len(self.results)
        for block in turn:
            if block.get("tool_use_id") == call_id(index - 1):
                self.results[-1].update(content=text_of(blocks(block.get("content"))),
                                        is_error=bool(block.get("is_error")), context=text_of(turn))
        if index == len(self.calls):
            return {"type": "text", "text": "done"}
        self.results.append({"prompt": None, "opening": "" if index else text_of(turn)})
        call = self.calls[index]
        return {"type": "tool_use", "id": call_id(index), "name": call["name"],
                "input": {key: self.fill(value) for key, value in call["input"].items()}}

    def fill(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return value.replace("@PROMPTED@", self.prompted).replace("@LAST_LINE@", self.prompted.split("\n")[-1])

    def answer(self, prompt: Json) -> Json:
        self.results[-1]["prompt"] = prompt
        self.prompted = prompt["input"].get("command", "")
        if self.calls[len(self.results) - 1].get("approve"):
            return {"behavior": "allow", "updatedInput": prompt["input"]}
        return {"behavior": "deny", "message": "the user said no"}


def as_stream(message: Json, block: Json, stop: str) -> str:
    if block["type"] == "tool_use":
        start, delta = dict(block, input={}), {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        start, delta = dict(block, text=""), {"type": "text_delta", "text": block["text"]}
    events: list[Json] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"}]
    return as_event_stream(events)


def serve(model: Model) -> int:
    """Starts the Messages API on loopback, and returns its port."""

    class Handler(ApiHandler):
        def do_POST(self) -> None:
            request = self.read_json()
            if self.path.split("?")[0] != "/v1/messages":
                return self.send_error(404)
            block = model.reply_to(request)
            stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
            message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant", "content": [],
                       "model": request["model"], "stop_reason": None, "usage": {"input_tokens": 1, "output_tokens": 1}}
            if request.get("stream"):
                self.send("text/event-stream", as_stream(message, block, stop))
            else:
                self.send("application/json", json.dumps(dict(message, content=[block], stop_reason=stop)))

    return start_server(Handler)


def run_claude(command: list[str], model: Model) -> int:
    environment = dict(os.environ, SHELL=os.environ.get("SHELL", "/bin/bash"), ANTHROPIC_API_KEY="dummy",
                       CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
                       ANTHROPIC_BASE_URL=f"http://127.0.0.1:{serve(model)}")
    flags = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
             "--permission-prompt-tool", "stdio"]
    child = subprocess.Popen(command + flags, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.stdin and child.stdout
    watchdog = threading.Timer(TIMEOUT_SECONDS, child.kill)
    watchdog.start()

    def send(message: Json) -> None:
        print(json.dumps(message), file=child.stdin, flush=True)

    try:
        send({"type": "user", "message": {"role": "user", "content": TASK}})
        for line in child.stdout:
            event = json.loads(line)
            if event["type"] == "result":
                child.stdin.close()
            elif event["type"] == "control_request" and event["request"]["subtype"] == "can_use_tool":
                send({"type": "control_response", "response": {
                    "subtype": "success", "request_id": event["request_id"],
                    "response": model.answer(event["request"])}})
        return child.wait()
    finally:
        watchdog.cancel()
        child.kill()


def main() -> int:
    require_no_route_out()
    model = Model(json.load(sys.stdin))
    status = run_claude(sys.argv[1:], model)
    json.dump(model.results, sys.stdout)
    return 0 if status == 0 and sum("content" in result for result in model.results) == len(model.calls) else 1


if __name__ == "__main__":
    sys.exit(main())
