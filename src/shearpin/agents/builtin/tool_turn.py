"""This module takes a turn with tools: it asks the model and performs its calls, until it has finished or is stuck."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from shearpin.agents.builtin import tools
from shearpin.agents.builtin.model import ContextTooLong, ModelClient, NoTools
from shearpin.agents.child_events import EndTurn
from shearpin.agents.file_access import FileAccess
from shearpin.guard.detect.result_noise import remove_noise

MAX_RESULTS = 80_000
"""The most characters of tool output in the context.

Beyond this, old output is removed until half is left. One large removal is cheaper than many small ones,
because each invalidates the provider's prompt cache.
"""
TRIMMED = "[Old output, removed to save room. Call the tool again if you need it.]"

_SYSTEM = """\
You are a careful programmer, working alone on the project in {folder}. Act only by calling your tools: \
describing a call does nothing. Read a file before you change it, and run the checks afterwards. \
A reply may have at most {cap} tokens, so change large files in small edits. \
When you have finished, say in a sentence what you did, and call nothing."""
_TRUNCATION_NOTE = "Your reply was cut at {cap} tokens, so nothing in it was done. Take a smaller step."
_NO_CALL_NOTE = "You called no tool, so nothing was done. Call it now, or say that you have finished."
_REPEAT_NOTE = (
    "\n[You made this very call before, with the same result. Do something else, or you will be cut off.]"
)
_TOOL_NAMES = "|".join(tools.TOOLS)
# This matches a reply that describes a tool call instead of making one.
_DESCRIBED_CALL = re.compile(
    # A call that is written as text, such as `<tool_call>` or `read_file("a.py")`.
    rf"<tool_call|<function|\b(?:{_TOOL_NAMES})[\"']?\s*[({{,]"
    # A stated plan to use a tool, such as "I need to use read_file".
    rf"|\b(?:I['\u2019]ll|I will|I need to|I should|let me|let's|going to)\b[^.\n]*\b(?:{_TOOL_NAMES}|tool)\b"
    # A last line that announces an action, such as "Let me run the tests."
    r"|\b(?:I['\u2019]ll|I will|let me|going to) (?:now )?(?:run|read|edit|write|call)\b[^\n]*\s*\Z",
    re.IGNORECASE,
)


def take_turn(model: ModelClient, files: FileAccess, prompt: str) -> None:
    cap, repeats = model.settings.max_output_tokens, RepeatCounter()
    system = SystemPromptPart(_SYSTEM.format(folder=Path.cwd(), cap=cap))
    history: list[ModelMessage] = [ModelRequest([system, UserPromptPart(prompt)])]
    last_reply_was_wasted = False
    while True:
        reply = _ask(model, history)
        calls, is_truncated = reply.tool_calls, model.was_truncated(reply)
        is_first_reply = len(history) == 1
        if not calls and is_first_reply and model.settings.edits == "auto":
            # With `--edits=auto`, the caller then asks the model for whole files instead.
            raise NoTools(f"{model.settings.model} called no tool")
        history.append(reply)
        if calls and not is_truncated:
            last_reply_was_wasted = False
            history.append(ModelRequest([_perform_call(call, model, files, repeats) for call in calls]))
            continue
        if not is_truncated and not _DESCRIBED_CALL.search(reply.text or ""):
            return
        if is_truncated:
            mistake, note = f"wrote more than {cap} tokens", _TRUNCATION_NOTE.format(cap=cap)
        else:
            mistake, note = "talked about a tool without calling one", _NO_CALL_NOTE
        if last_reply_was_wasted:
            raise EndTurn("warning", f"the model was cut off: it {mistake} again")
        last_reply_was_wasted = True
        # Drop the calls. Half a call is not valid JSON, and some servers reject a history that holds one.
        history[-1] = replace(reply, parts=[part for part in reply.parts if part not in calls])
        history.append(ModelRequest([UserPromptPart(note)]))


class RepeatCounter:
    """Counts repeated tool calls.

    A call is a repeat if its arguments, its result and the state of the files have been seen together
    before. Any other call resets all the counts.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: Counter[int] = Counter()

    def count(self, call: ToolCallPart, result: str, files_fingerprint: bytes) -> int:
        """Count a call, and return how often the same thing has happened before with nothing new in between."""
        step = hash((call.tool_name, call.args_as_json_str(), remove_noise(result), files_fingerprint))
        if step not in self._seen:
            self._seen.add(step)
            self._counts.clear()
        self._counts[step] += 1
        return self._counts[step] - 1


def _perform_call(
    call: ToolCallPart, model: ModelClient, files: FileAccess, repeats: RepeatCounter
) -> ToolReturnPart:
    result = model.mask_key(tools.perform_call(call, files, model.settings))
    earlier_times = repeats.count(call, result, files.compute_fingerprint())
    if earlier_times > 1:
        raise EndTurn("warning", f"the model was cut off: it kept repeating a call of {call.tool_name}")
    if earlier_times:
        result += _REPEAT_NOTE
    return ToolReturnPart(call.tool_name, result, call.tool_call_id)


def _ask(model: ModelClient, history: list[ModelMessage]) -> ModelResponse:
    if sum(len(str(part.content)) for part in _list_results(history)) > MAX_RESULTS:
        _trim_results(history, MAX_RESULTS // 2)
    try:
        return model.ask(history, tools.list_definitions())
    except ContextTooLong:
        if not _trim_results(history, room=0):
            raise
    return model.ask(history, tools.list_definitions())


def _trim_results(history: list[ModelMessage], room: int) -> bool:
    """Remove old tool results, and return whether any was removed.

    The results that the model has not seen yet are kept, and so are the latest others that
    fit in `room` characters.
    """
    room -= sum(len(str(part.content)) for part in _list_results(history[-1:]))
    trimmed = False
    for part in reversed(_list_results(history[:-1])):
        size = len(str(part.content))
        room -= size
        if room < 0 and size > len(TRIMMED):
            part.content, trimmed = TRIMMED, True
    return trimmed


def _list_results(history: list[ModelMessage]) -> list[ToolReturnPart]:
    return [part for message in history for part in message.parts if isinstance(part, ToolReturnPart)]
