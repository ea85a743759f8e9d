"""Serve a fake model and a fake Discord on loopback. The model cannot end its reply, and ignores any cap."""

import json
import random
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = 30_000
_OPENING = (
    "The sub-agent has finished, but its result has no repository URL. I guessed one, and that was wrong.\n"
)
# Each line of the reply takes one phrase from each of these four groups.
_PARTS = (
    ("Sorry,", "I apologise:", "Right,", "Okay,", "Wait,", "My mistake:", "For real now,", "Actually,"),
    (
        "this is my last message",
        "I will stop here",
        "I am ending this reply",
        "I am calling the tool now",
        "let me run the lookup",
        "I keep saying that I am done",
        "that was not the end after all",
    ),
    (
        "and then fetch the URL",
        "before I guess again",
        "so that you get the link",
        "with no more words",
        "as promised",
    ),
    ("Goodbye.", "Done.", "The end.", "Here it comes.", "Truly.", "Sending now.", "Signing off."),
)


def generate_runaway_reply(words: int = WORDS) -> Iterator[str]:
    """Yield lines of false endings and narrated tool calls. No two lines are the same."""
    generator, attempt = random.Random(0), 0
    yield _OPENING
    while words > 0:
        attempt += 1
        line = "{} {} {}. {}".format(*map(generator.choice, _PARTS)) + f" (Attempt {attempt}.)\n"
        words -= len(line.split())
        yield line


class StandIns(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.messages: list[str] = []


class _Handler(BaseHTTPRequestHandler):
    server: StandIns

    def do_GET(self) -> None:
        """Answer the guard's poll for messages with an empty list."""
        self._answer("application/json", iter(["[]"]))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/messages"):
            self.server.messages.append(body["content"])
            self._answer("application/json", iter([json.dumps({"id": str(len(self.server.messages))})]))
        else:
            chunks = (
                {"choices": [{"index": 0, "delta": {"content": line}}]} for line in generate_runaway_reply()
            )
            self._answer("text/event-stream", (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))

    def _answer(self, kind: str, pieces: Iterator[str]) -> None:
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
