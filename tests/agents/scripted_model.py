"""A model that follows a script, on loopback. It speaks Anthropic Messages and OpenAI Responses.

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


def refuse(status, kind, message):
    return {"refuse": status, "kind": kind, "message": message}


def offline(script, folder, command):
    """The command line that runs `command` with this script as its only network."""
    (folder / "script.json").write_text(json.dumps(script))
    files = [str(folder / "script.json"), str(folder / "requests.jsonl")]
    return [*LOOPBACK_ONLY, sys.executable, __file__, *files, *command]


def requests(folder):
    """The requests that the model got from `offline`."""
    log = folder / "requests.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def anthropic_tool(step):
    if "shell" in step:
        return "Bash", {"command": step["shell"]}
    if "text" in step:
        return "Write", {"file_path": step["path"], "content": step["text"]}
    return "Read", {"file_path": step["path"]}


def anthropic_events(step, number, model):
    if "say" in step:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["say"]}
    else:
        name, arguments = anthropic_tool(step)
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {
        "input_tokens": FRESH,
        "cache_read_input_tokens": CACHE_READ,
        "cache_creation_input_tokens": CACHE_WRITE,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    # Two blocks, since agents repeat a message's usage for each.
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Next."}), (block, delta)]
    for index, (start, content) in enumerate(blocks[1:] if "say" in step else blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": content}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "end_turn" if "say" in step else "tool_use", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def openai_events(step, number, model):
    call = {"call_id": f"call_{number}"}
    if "say" in step:
        content = [{"type": "output_text", "text": step["say"]}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif "text" not in step:
        arguments = json.dumps({"cmd": step.get("shell") or shlex.join(["cat", step["path"]])})
        item = {"type": "function_call", "name": "exec_command", "arguments": arguments, **call}
    else:
        lines = "".join(f"+{line}\n" for line in step["text"].splitlines())
        patch = f"*** Begin Patch\n*** Add File: {step['path']}\n{lines}*** End Patch\n"
        item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch, **call}
    usage = {
        "input_tokens": FRESH + CACHE_READ + CACHE_WRITE,
        "input_tokens_details": {"cached_tokens": CACHE_READ, "cache_write_tokens": CACHE_WRITE},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 7},
        "total_tokens": TOKENS,
    }
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "output_index": 0, "item": {"id": f"item_{number}", **item}}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


ROUTES = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}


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
        if step.get("path", "").startswith("*/"):
            path = re.search(r"/[\w./-]+" + re.escape(step["path"][1:]), json.dumps(request))
            step = {**step, "path": path[0]}
        return step, number


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        # Codex tries a WebSocket first, and this makes it fall back at once.
        self.answer(426, "text/plain", "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        events = ROUTES.get(self.path.partition("?")[0])
        if not events:
            return self.answer(404, "text/plain", "")
        request = json.loads(body)
        step, number = self.server.next_step(request)
        if "refuse" in step:
            error = {"type": step["kind"], "code": step["kind"], "message": step["message"]}
            return self.answer(
                step["refuse"], "application/json", json.dumps({"type": "error", "error": error})
            )
        stream = (
            f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events(step, number, request["model"])
        )
        return self.answer(200, "text/event-stream", "".join(stream))

    def answer(self, status, kind, text):
        self.send_response(status)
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
