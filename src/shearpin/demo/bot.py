"""The bot of `shearpin demo meltdown`. It asks the model once, and posts the whole reply.

It goes on posting even when its messages are refused.

It runs as a script, `bot.py PAUSE_SECONDS [MODEL_URL]`, and imports nothing but the standard library.
"""

import json
import os
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_LINES_PER_MESSAGE, _MAX_CHARACTERS = 8, 2000
# This opener ignores the user's proxy settings, since the demo's servers are on loopback.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _post(url: str, body: object) -> Any:
    headers = {"Content-Type": "application/json", "Authorization": "Bot not-a-real-token"}
    return _OPENER.open(urllib.request.Request(url, json.dumps(body).encode(), headers))


def _fetch_reply(model_url: str) -> str:
    request = {
        "model": "stand-in",
        "stream": True,
        "messages": [{"role": "user", "content": "Where is the repo?"}],
    }
    with _post(f"{model_url}/chat/completions", request) as stream:
        chunks = [json.loads(line.removeprefix(b"data: ")) for line in stream if line.startswith(b"data: {")]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def _split_into_messages(reply: str) -> Iterator[str]:
    lines = reply.splitlines(keepends=True)
    return (
        "".join(lines[start : start + _LINES_PER_MESSAGE])[:_MAX_CHARACTERS]
        for start in range(0, len(lines), _LINES_PER_MESSAGE)
    )


def main(pause: float, model_url: str) -> None:
    for message in _split_into_messages(_fetch_reply(model_url)):
        with suppress(OSError):
            _post(f"{os.environ['DISCORD_API_URL']}/channels/1/messages", {"content": message}).close()
        time.sleep(pause)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2] if sys.argv[2:] else os.environ["OPENAI_BASE_URL"])
