"""This module caps requests to model APIs whose replies the guard cannot read. Their servers enforce the cap."""

import json

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import lower_limit


def cap_request(path: str, body: bytes, tokens: int) -> bytes | None:
    """Return the request with its token limit set or lowered, or None if the guard knows no limit for this API."""
    request = JsonObject.parse(body)
    if not request:
        return None
    if path.endswith(("/api/chat", "/api/generate")):
        # This is Ollama's API.
        _lower_within(request, "options", "num_predict", tokens)
    elif path.endswith("/interactions") and request.text("model"):
        # This is Gemini's Interactions API.
        _lower_within(request, "generation_config", "max_output_tokens", tokens)
    elif path.endswith("/completions") and request.raw.get("max_tokens") is not None:
        # Only lower a limit that the request has. OpenAI's default is far below the cap, so adding the cap
        # would raise the limit.
        lower_limit(request, "max_tokens", tokens)
    else:
        return None
    return json.dumps(request.raw).encode()


def _lower_within(request: JsonObject, name: str, key: str, tokens: int) -> None:
    table = request[name]
    lower_limit(table, key, tokens)
    request.raw[name] = table.raw
