"""A reply, in each of the four model APIs: event by event as the providers send it, or whole.

A reply is an iterable of `(kind, delta)`, where kind is "text", "thought" or "call". It may be endless.
"""

import itertools
import json

APIS = ("anthropic", "chat", "responses", "gemini")
PATHS = {
    "anthropic": "/anthropic/v1/messages",
    "chat": "/openai/v1/chat/completions",
    "responses": "/openai/v1/responses",
    "gemini": "/gemini/v1beta/models/m:streamGenerateContent?alt=sse",
}


def text(*deltas):
    return [("text", delta) for delta in deltas]


def endless(kind="text"):
    """Yield a reply that never ends. It is varied enough to pass the detector, so only the cap can end it."""
    return ((kind, f"w{number * 7919 % 100_003:x} ") for number in itertools.count())


def _blocks(reply):
    return ((kind, (delta for _, delta in group)) for kind, group in itertools.groupby(reply, lambda p: p[0]))


def anthropic(reply, limited):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": message | {"usage": {"input_tokens": 11, "output_tokens": 1}}}
    yield {"type": "ping"}
    kind = None
    for index, (kind, deltas) in enumerate(_blocks(reply)):
        block, name, key = {
            "text": ({"type": "text", "text": ""}, "text_delta", "text"),
            "thought": ({"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking"),
            "call": (
                {"type": "tool_use", "id": "t1", "name": "run", "input": {}},
                "input_json_delta",
                "partial_json",
            ),
        }[kind]
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": name, key: delta}}
        if kind == "thought":
            signature = {"type": "signature_delta", "signature": "signed"}
            yield {"type": "content_block_delta", "index": index, "delta": signature}
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if limited else "tool_use" if kind == "call" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 22}}
    yield {"type": "message_stop"}


def chat(reply, limited):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}

    def chunk(delta, reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk({"role": "assistant", "content": ""})
    kind = None
    for kind, deltas in _blocks(reply):
        if kind == "call":
            function = {"name": "run", "arguments": ""}
            yield chunk({"tool_calls": [{"index": 0, "id": "t1", "type": "function", "function": function}]})
        for delta in deltas:
            call = {"tool_calls": [{"index": 0, "function": {"arguments": delta}}]}
            yield chunk(
                {"text": {"content": delta}, "thought": {"reasoning_content": delta}, "call": call}[kind]
            )
    yield chunk({}, "length" if limited else "tool_calls" if kind == "call" else "stop")
    yield head | {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 22, "total_tokens": 33}}
    yield "[DONE]"


def responses(reply, limited):
    return (event | {"sequence_number": n} for n, event in enumerate(_responses(reply, limited)))


def _responses(reply, limited):
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": [],
        "tools": [],
    }
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    items = []
    for index, (kind, deltas) in enumerate(_blocks(reply)):
        item = {"id": f"item_{index}", "status": "in_progress"} | {
            "text": {"type": "message", "role": "assistant", "content": []},
            "thought": {"type": "reasoning", "summary": []},
            "call": {"type": "function_call", "call_id": "t1", "name": "run", "arguments": ""},
        }[kind]
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        part, whole = {"type": "output_text", "text": "", "annotations": []}, ""
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        if kind == "text":
            yield {"type": "response.content_part.added", **at, "part": part}
        name = {
            "text": "output_text",
            "thought": "reasoning_summary_text",
            "call": "function_call_arguments",
        }[kind]
        for delta in deltas:
            whole += delta
            yield {"type": f"response.{name}.delta", **at, "delta": delta, "logprobs": []}
        if kind == "text":
            yield {"type": "response.output_text.done", **at, "text": whole, "logprobs": []}
            yield {"type": "response.content_part.done", **at, "part": part | {"text": whole}}
        done = {"text": {"content": [part | {"text": whole}]}, "thought": {}, "call": {"arguments": whole}}[
            kind
        ]
        items.append(item | done | {"status": "completed"})
        yield {"type": "response.output_item.done", "output_index": index, "item": items[-1]}
    status, usage = "incomplete" if limited else "completed", {"input_tokens": 11, "output_tokens": 22}
    end = {"status": status, "output": items, "usage": usage | {"total_tokens": 33}}
    end |= {"incomplete_details": {"reason": "max_output_tokens"}} if limited else {}
    yield {"type": f"response.{status}", "response": response | end}


def gemini(reply, limited):
    def chunk(part, **more):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, **more}]}

    for kind, deltas in _blocks(reply):
        if kind == "call":
            # Gemini sends a call in one piece, so an endless call is played as one that is too long.
            yield chunk(
                {"functionCall": {"name": "run", "args": {"raw": "".join(itertools.islice(deltas, 9000))}}}
            )
            break
        for delta in deltas:
            yield chunk({"text": delta} | ({"thought": True} if kind == "thought" else {}))
    usage = {"promptTokenCount": 11, "candidatesTokenCount": 22, "totalTokenCount": 33}
    yield chunk({"text": ""}, finishReason="MAX_TOKENS" if limited else "STOP") | {"usageMetadata": usage}


def events(api, reply, limited=False):
    return globals()[api](reply, limited)


def server_sent(api, event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    end = "\r\n\r\n" if api == "gemini" else "\n\n"
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}{end}".encode()


def whole(api, reply, limited=False):
    full_text = "".join(delta for _, delta in itertools.islice(reply, 30_000))
    stream = list(events(api, text(full_text), limited))
    if api == "anthropic":
        return stream[0]["message"] | stream[-2]["delta"] | {"content": [{"type": "text", "text": full_text}]}
    if api == "chat":
        choice = stream[-3]["choices"][0] | {"message": {"role": "assistant", "content": full_text}}
        return stream[-2] | {"object": "chat.completion", "choices": [choice]}
    if api == "gemini":
        stream[-1]["candidates"][0]["content"]["parts"] = [{"text": full_text}]
    return stream[-1].get("response", stream[-1])


def request(api, stream=True, **more):
    asked = {"role": "user", "content": more.pop("asked", "Hello")}
    if api == "gemini":
        return {"contents": [{"role": "user", "parts": [{"text": asked["content"]}]}], **more}
    limit = {"max_tokens": 64_000} if api == "anthropic" else {}
    return {
        "model": "m",
        "stream": stream,
        "input" if api == "responses" else "messages": [asked],
        **limit,
        **more,
    }


def read_stream_text(api, body):
    """Return the text that a client reads in a stream."""
    deltas = [json.loads(line[6:]) for line in body.decode().splitlines() if line.startswith("data: {")]
    if api == "anthropic":
        return "".join(event.get("delta", {}).get("text", "") for event in deltas)
    if api == "chat":
        return "".join(choice["delta"].get("content", "") for event in deltas for choice in event["choices"])
    if api == "responses":
        return "".join(event["delta"] for event in deltas if event["type"] == "response.output_text.delta")
    parts = (part for event in deltas for part in event["candidates"][0]["content"]["parts"])
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))
