"""This is Shearpin's side of the Agent Client Protocol (ACP).

It answers the agent's requests, since no person is there to do so. Of the events that it emits, `doing`
gives the current activity, `said` a finished message, and `prose` text to check for endless repetition.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from acp import RequestError, schema

from shearpin.agents.acp.spend import AcpSpend
from shearpin.agents.child_events import emit_event
from shearpin.agents.file_access import FileAccess, FileRequestRefused
from shearpin.core.text import tail

_FILE_CHANGING_KINDS = ("edit", "delete", "move")
_MAX_MESSAGE = 4000


class UnattendedClient:
    def __init__(self, files: FileAccess, spend: AcpSpend) -> None:
        self.worked = False
        """True once the model has said or done something."""
        self._files, self._spend = files, spend
        self._message = ""

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.worked, self._message = True, tail(self._message + text, _MAX_MESSAGE)
                emit_event("prose", text)
                self._spend.read_message(update)
            case schema.AgentThoughtChunk():
                emit_event("doing", "Thinking")
            case schema.ToolCallStart(title=title):
                self.worked = True
                self.end_message()
                emit_event("doing", title)
            case schema.UsageUpdate():
                self._spend.update(update)

    def end_message(self) -> None:
        if self._message:
            emit_event("said", self._message)
        self._message = ""

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Allow a tool call once, unless it changes a file outside the workspace.

        The answer is never "always", because agents save that in their settings.
        """
        self.worked = True
        title, answer = tool_call.title or "a tool call", "allow_once"
        emit_event("doing", title)
        try:
            if tool_call.kind in _FILE_CHANGING_KINDS:
                # `locate` raises an error for a path outside the workspace.
                for location in tool_call.locations or []:
                    self._files.locate(location.path)
        except FileRequestRefused as why:
            emit_event("denied", f"{title} was refused: {why}")
            answer = "reject_once"
        for option in options:
            if option.kind == answer:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        if answer == "allow_once":
            emit_event("denied", f"{title} was refused: the agent offered no way to allow it just once")
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def read_text_file(
        self, session_id: str, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> schema.ReadTextFileResponse:
        with _as_protocol_errors(path):
            # Split only at `\n`, unlike `splitlines`, and keep the line endings.
            lines = re.findall(r"[^\n]*\n|[^\n]+", self._files.read(path))
        first_index = max((line or 1) - 1, 0)
        return schema.ReadTextFileResponse(content="".join(lines[first_index:][:limit]))

    async def write_text_file(
        self, session_id: str, path: str, content: str, **_: Any
    ) -> schema.WriteTextFileResponse:
        with _as_protocol_errors(path):
            self._files.write(path, content)
        return schema.WriteTextFileResponse()


@contextmanager
def _as_protocol_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise RequestError.resource_not_found(path) from None
    except (FileRequestRefused, OSError) as error:
        raise RequestError(RequestError.invalid_params().code, str(error)) from None
