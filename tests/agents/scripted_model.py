"""A model that follows a script, on loopback.

It speaks Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini, streamed or not.

    python scripted_model.py SCRIPT LOG COMMAND...

serves SCRIPT for as long as COMMAND runs, and adds a line to LOG for each request. `offline` gives the
command line that does so in a network namespace of its own, where no real provider can be reached.

A script is a list of steps, one for each request; the last one repeats.
"""

import json
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8471
ORIGIN = f"http://127.0.0.1:{PORT}"
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

# What each answer is billed. No two sums of these are equal, so a bucket that is lost or doubled shows.
FRESH, CACHE_READ, CACHE_WRITE, OUTPUT = 1000, 20_000, 300, 40
TOKENS = FRESH + CACHE_READ + CACHE_WRITE + OUTPUT
REASONING = 7
"""This many of the output tokens are reasoning tokens."""
CREDITS = 3
"""Each answer costs this many of Copilot's AI credits."""

# Copilot CLI asks GitHub for the user's plan and its models before it sends a prompt.
COPILOT_MODEL = {
    "id": "claude-sonnet-4.5",
    "name": "Sonnet",
    "model_picker_enabled": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/v1/messages"],
    "capabilities": {
        "type": "chat",
        "limits": {"max_context_window_tokens": 200_000, "max_prompt_tokens": 128_000},
        "supports": {"tool_calls": True, "streaming": True},
    },
}
COPILOT_PAGES = {
    "/copilot_internal/user": {"login": "test", "copilot_plan": "individual", "endpoints": {"api": ORIGIN}},
    "/models": {"data": [COPILOT_MODEL]},
}


def say(text):
    return {"say": text}


def shell(command):
    return {"shell": command}


def read(path):
    """Read a file with the agent's own tool. `*/notes.md` is the path so named in the prompt."""
    return {"path": path}


def write(path, text):
    """Write a whole file with the agent's own tool. Claude Code must `read` one that exists first."""
    return {"path": path, "text": text}


def call(tool, **arguments):
    """Call a tool by its name."""
    return {"tool": tool, "arguments": arguments}


def refuse(status, kind, message, **more):
    """An HTTP error. `more` is added to the error in its body."""
    return {"refuse": status, "kind": kind, "message": message, "more": more}


def with_headers(step, headers):
    return {**step, "headers": headers}


def offline(script, folder, command):
    """Return the command line that runs `command` with this scripted model as its only network."""
    (folder / "script.json").write_text(json.dumps(script))
    files = [str(folder / "script.json"), str(folder / "requests.jsonl")]
    return [*LOOPBACK_ONLY, sys.executable, __file__, *files, *command]


def requests(folder):
    """Return the requests that the model got from `offline`."""
    log = folder / "requests.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


# These are each agent's tools for a command, a read and a write, and its name for a path argument. An agent
# is recognised by offering all four. Copilot's tool for writing refuses a file that exists, so it uses its shell.
TOOLSETS = [
    ("Bash", "Read", "Write", "file_path"),
    ("run_shell_command", "read_file", "write_file", "file_path"),
    ("bash", "read", "write", "filePath"),
    ("bash", "view", "bash", "path"),
    ("bash", "read", "write", "path"),
]


def tool_call(step, request):
    """Return the tool that performs a step, among those that the request offers, and its arguments."""
    if "tool" in step:
        return step["tool"], step["arguments"]
    offered = json.dumps(request.get("tools"))
    matching = (tools for tools in TOOLSETS if all(f'"{name}"' in offered for name in tools))
    run, view, put, path = next(matching, TOOLSETS[0])
    if "text" in step and put == run:
        step = shell(f"printf %s {shlex.quote(step['text'])} > {shlex.quote(step['path'])}")
    if "shell" in step:
        return run, {"command": step["shell"], "description": "Run it"}
    if "text" in step:
        return put, {path: step["path"], "content": step["text"]}
    return view, {path: step["path"]}


def anthropic(step, number, request):
    if "say" in step:
        blocks = [{"type": "text", "text": step["say"]}]
    else:
        # Two blocks, since agents repeat a message's usage for each.
        name, arguments = tool_call(step, request)
        use = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
        blocks = [{"type": "text", "text": "Next."}, use]
    usage = {
        "input_tokens": FRESH,
        "cache_read_input_tokens": CACHE_READ,
        "cache_creation_input_tokens": CACHE_WRITE,
        "output_tokens": OUTPUT,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"]}
    stop = {"stop_reason": "end_turn" if "say" in step else "tool_use", "stop_sequence": None}
    start = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    # Only Copilot CLI reads the credits.
    credits = {"copilot_usage": {"token_details": [], "total_nano_aiu": CREDITS * 10**9}}
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}, **credits}]
    return {**message, **stop, "content": blocks, "usage": usage}, [*events, {"type": "message_stop"}]


def responses(step, number, request):
    function = {"type": "function_call", "call_id": f"call_{number}"}
    if "say" in step:
        content = [{"type": "output_text", "text": step["say"], "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif "tool" in step:
        namespace, _, name = step["tool"].rpartition(".")
        item = {**function, "name": name, "arguments": json.dumps(step["arguments"])}
        item |= {"namespace": namespace} if namespace else {}
    elif "text" not in step:
        arguments = json.dumps({"cmd": step.get("shell") or shlex.join(["cat", step["path"]])})
        item = {**function, "name": "exec_command", "arguments": arguments}
    else:
        lines = "".join(f"+{line}\n" for line in step["text"].splitlines())
        patch = f"*** Begin Patch\n*** Add File: {step['path']}\n{lines}*** End Patch\n"
        item = {**function, "type": "custom_tool_call", "name": "apply_patch", "input": patch}
    item = {"id": f"item_{number}", "status": "completed", **item}
    usage = {
        "input_tokens": TOKENS - OUTPUT,
        "input_tokens_details": {"cached_tokens": CACHE_READ, "cache_write_tokens": CACHE_WRITE},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": TOKENS,
    }
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": request["model"]}
    whole = {**response, "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def chat(step, number, request):
    if "say" in step:
        message, finish = {"role": "assistant", "content": step["say"]}, "stop"
    else:
        name, arguments = tool_call(step, request)
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    usage = {
        "prompt_tokens": TOKENS - OUTPUT,
        "prompt_tokens_details": {"cached_tokens": CACHE_READ},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": TOKENS,
    }
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": request["model"]}
    chunk = {**head, "object": "chat.completion.chunk"}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**chunk, "choices": [], "usage": usage},
        "[DONE]",
    ]


def gemini(step, number, request):
    if "say" in step:
        part = {"text": step["say"]}
    else:
        name, arguments = tool_call(step, request)
        part = {"functionCall": {"name": name, "args": arguments}}
    usage = {
        "promptTokenCount": TOKENS - OUTPUT,
        "cachedContentTokenCount": CACHE_READ,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
        "totalTokenCount": TOKENS,
    }
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
        "modelVersion": request["model"],
        "responseId": f"resp_{number}",
    }
    return whole, [whole]


# Each of these functions returns the whole answer, and the same answer as a stream of events.
ROUTES = {"/v1/messages": anthropic, "/v1/responses": responses, "/v1/chat/completions": chat}
GEMINI_ROUTE = re.compile(r"/v1\w*/models/(.+):(streamG|g)enerateContent")


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def error_body(step, route):
    if route is gemini:
        error = {"code": step["refuse"], "status": step["kind"]}
    else:
        error = {"code": step["kind"], "type": step["kind"]}
    return {"type": "error", "error": {**error, "message": step["message"], **step["more"]}}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, script, log, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.log, self.count, self.lock = script, log, 0, threading.Lock()

    def next_step(self, request):
        with self.lock, open(self.log, "a") as log:
            print(json.dumps(request), file=log)
            self.count += 1
            number = self.count
        step = self.script[min(number, len(self.script)) - 1]
        for key in ("path", "say"):
            for name in re.findall(r"^\*(/[\w.]+)", step.get(key, ""), re.MULTILINE):
                path = re.search(r"\.*/[\w./-]+" + re.escape(name), json.dumps(request))
                step = {**step, key: step[key].replace(f"*{name}", path[0])}
        return step, number


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path in COPILOT_PAGES:
            return self.answer(200, "application/json", json.dumps(COPILOT_PAGES[self.path]))
        # Codex tries a WebSocket first, and 426 makes it fall back at once.
        return self.answer(426 if "Upgrade" in self.headers else 404, "text/plain", "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        route, request = ROUTES.get(path), json.loads(body) if path in ROUTES else {}
        if named := GEMINI_ROUTE.fullmatch(path):
            route, request = gemini, {**json.loads(body), "model": named[1], "stream": named[2] != "g"}
        if not route:
            return self.answer(404, "text/plain", "")
        step, number = self.server.next_step(request)
        headers = step.get("headers")
        if "refuse" in step:
            return self.answer(
                step["refuse"], "application/json", json.dumps(error_body(step, route)), headers
            )
        whole, events = route(step, number, request)
        if request.get("stream"):
            return self.answer(200, "text/event-stream", "".join(map(server_sent, events)), headers)
        return self.answer(200, "application/json", json.dumps(whole), headers)

    def answer(self, status, kind, text, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    script_file, log_file, *argv = sys.argv[1:]
    with ScriptedModel(json.loads(Path(script_file).read_text()), log_file, PORT) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sys.exit(subprocess.call(argv))
