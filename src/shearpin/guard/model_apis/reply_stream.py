"""One reply on its way to the client: bytes in, bytes out, cut where the policy says. Pure."""

import json
import re
from collections.abc import Iterable, Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import Event, ModelApi, ReplyContent
from shearpin.guard.model_apis.frames import Frame, JsonArray, ServerSentEvents
from shearpin.guard.reply import Cut, ReplyPolicy

SIZE_LIMIT = 16_000_000
"""Bytes in a whole reply, in one event, or in the events that are held back."""
_TAIL = 2000
_THOUGHT = re.compile(rb'"(reasoning_tokens|thinking_tokens|thoughtsTokenCount)":\s*[1-9]')
_TOO_LARGE = Cut("cap", f"it passed the limit of {SIZE_LIMIT // 1_000_000} MB")


class ReplyStream:
    def __init__(self, wire: ModelApi, policy: ReplyPolicy, imposed: bool) -> None:
        """`imposed`: the request's token limit is the guard's, so a reply that ends at it was cut."""
        self.wire, self.policy, self._imposed = wire, policy, imposed
        self.said = bytearray()
        """The reply's text and tool arguments so far, as UTF-8."""
        self.cut: Cut | None = None
        self.ended = False
        """The reply's own end has been passed on."""
        self.closed = False
        """The stream has been ended for the client, so the upstream is no longer wanted."""
        self.framing: ServerSentEvents | JsonArray = ServerSentEvents()
        self._held = bytearray()
        self._begun = False
        self._tail = b""

    @property
    def holding(self) -> bool:
        return bool(self._held)

    @property
    def thought(self) -> bool:
        """The reply's usage says that the model thought."""
        return bool(_THOUGHT.search(self._tail))

    def feed(self, data: bytes) -> bytes:
        self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]
        passed = self._pass(self.framing.feed(data))
        too_large = not self.closed and len(self.framing.rest) + len(self._held) > SIZE_LIMIT
        return passed + self.close(_TOO_LARGE) if too_large else passed

    def finish(self) -> bytes:
        """The upstream has no more. If it broke off, the client sees just that."""
        passed = self._pass(self.framing.finish())
        return passed if self.closed else bytes(self._held) + passed

    def close(self, cut: Cut) -> bytes:
        """End the stream as a finished reply, with the notice. What was held back is dropped."""
        self.cut, self.closed = self.cut or cut, True
        return self._write(self.wire.ending(self._with_notice(cut), self.policy.tokens), last=True)

    def whole(self, body: bytes) -> bytes:
        """A reply that was not streamed: the same bytes, unless it must be cut."""
        if len(body) > SIZE_LIMIT:
            return self.instead(_TOO_LARGE)
        reply, self._tail = JsonObject.parse(body), body[-_TAIL:]
        reading = self.wire.read_whole(reply)
        cut = self._weigh(reading)
        if not cut and reading.limited and self._imposed:
            cut = self.policy.at_cap._replace(fits=reading.text)
        self.ended = True
        return self.instead(cut, reply) if cut else body

    def instead(self, cut: Cut, reply: JsonObject | None = None) -> bytes:
        self.cut, self.closed = cut, True
        return json.dumps(
            self.wire.whole(reply or JsonObject(), self._with_notice(cut), self.policy.tokens)
        ).encode()

    def _read(self, frames: Iterable[Frame]) -> Iterator[tuple[bytes, JsonObject, ReplyContent | None]]:
        for frame in frames:
            reading = self.wire.read(frame.event)
            if frame.texts is None:
                yield frame.raw, frame.event, reading
            elif frame.texts[1] and reading == ReplyContent(frame.texts[1]):
                yield frame.raw, frame.event, ReplyContent(frame.texts[0])
            else:
                yield from self._read(frame.singly())

    def _pass(self, frames: Iterable[Frame]) -> bytes:
        out = bytearray()
        for raw, event, reading in self._read(frames):
            if reading is None:
                # `[DONE]` may be all that says that a tool call is complete.
                if self._held and b"[DONE]" in raw:
                    self._held += raw
                else:
                    out += raw
            elif cut := self._weigh(reading):
                return bytes(out) + self.close(cut)
            elif reading.limited and self._imposed:
                self._held.clear()
                self.cut = self.policy.at_cap
                out += self._write(self.wire.amended(event, self._with_notice(self.cut)), last=False)
                self.ended = reading.ends
            elif reading.hold:
                self._held += raw
            else:
                self.wire.sent(event, reading)
                out += self._held + raw if self._held else raw
                self._held.clear()
                self._begun, self.ended = True, self.ended or reading.ends
        return bytes(out)

    def _weigh(self, reading: ReplyContent) -> Cut | None:
        cut = self.policy.feed(reading.text, thought=reading.thought, arguments=reading.arguments)
        self.said += (cut.fits if cut else reading.text + reading.arguments).encode(errors="replace")
        return cut

    def _with_notice(self, cut: Cut) -> str:
        return cut.fits + "\n\n" * bool(self.said) + cut.notice

    def _write(self, events: list[Event], last: bool) -> bytes:
        first, self._begun = not self._begun, True
        return self.framing.write(events, first=first, last=last)
