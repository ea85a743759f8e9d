"""This module passes one model reply on to the client, and cuts it where the policy says. It does no I/O.

Bytes go in from the upstream and come out for the client, unchanged unless the reply is cut. Events that
would do harm if they were cut short, such as those of a tool call, are held back until they are complete.
After a cut, the held events are dropped and the stream is ended as a normal, finished reply with a notice
in its text.

A `Cut` is the decision to end a reply early, and its `fits` is the part of the latest text that may still be
shown.
"""

import json
import re
from collections.abc import Iterable, Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import ModelApi, ReplyContent, StreamEvent
from shearpin.guard.model_apis.frames import Frame, JsonArray, ServerSentEvents
from shearpin.guard.reply import Cut, ReplyPolicy

SIZE_LIMIT = 16_000_000
"""The most bytes allowed in a whole reply, in one event, or in the events that are held back."""
_TAIL_BYTES = 2000
"""This many bytes at the end of a reply are kept, so that its usage can be read."""
_THINKING_USAGE = re.compile(rb'"(reasoning_tokens|thinking_tokens|thoughtsTokenCount)":\s*[1-9]')
_TOO_LARGE = Cut("cap", f"it passed the limit of {SIZE_LIMIT // 1_000_000} MB")


class ReplyStream:
    def __init__(self, api: ModelApi, policy: ReplyPolicy, limit_is_ours: bool) -> None:
        """`limit_is_ours` says that the guard set the request's token limit, so a reply that ends at it was cut."""
        self.api, self.policy, self._limit_is_ours = api, policy, limit_is_ours
        self.utf8_text = bytearray()
        """The reply's text and tool arguments so far, as UTF-8."""
        self.cut: Cut | None = None
        self.ended = False
        """True once the reply's own end has been passed on."""
        self.closed = False
        """True once the guard has ended the stream for the client, so the upstream is no longer needed."""
        self.framing: ServerSentEvents | JsonArray = ServerSentEvents()
        self._held = bytearray()
        self._begun = False
        self._tail = b""

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    @property
    def used_thinking(self) -> bool:
        """True if the usage at the end of the reply shows that the model thought."""
        return bool(_THINKING_USAGE.search(self._tail))

    def feed(self, data: bytes) -> bytes:
        """Take bytes from the upstream, and return the bytes to send to the client."""
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        passed = self._filter_frames(self.framing.feed(data))
        if not self.closed and len(self.framing.unfinished) + len(self._held) > SIZE_LIMIT:
            return passed + self.close(_TOO_LARGE)
        return passed

    def finish(self) -> bytes:
        """Return the last bytes, once the upstream has no more.

        If the upstream stopped in mid-reply, the guard adds no ending, so that the
        client notices the failure.
        """
        passed = self._filter_frames(self.framing.finish())
        if self.closed:
            return passed
        return bytes(self._held) + passed

    def close(self, cut: Cut) -> bytes:
        """Return bytes that end the stream as a finished reply, with the cut's notice. Held events are dropped."""
        self.cut, self.closed = self.cut or cut, True
        return self._write(self.api.make_ending(self._append_notice(cut), self.policy.tokens), last=True)

    def filter_whole_reply(self, body: bytes) -> bytes:
        """Return the body of a reply that was not streamed. It is unchanged unless the reply must be cut."""
        if len(body) > SIZE_LIMIT:
            return self.replace_reply(_TOO_LARGE)
        reply, self._tail = JsonObject.parse(body), body[-_TAIL_BYTES:]
        content = self.api.read_unstreamed_reply(reply)
        cut = self._apply_policy(content)
        if not cut and content.hit_token_limit and self._limit_is_ours:
            cut = self.policy.at_cap._replace(fits=content.text)
        self.ended = True
        if cut:
            return self.replace_reply(cut, reply)
        return body

    def replace_reply(self, cut: Cut, reply: JsonObject | None = None) -> bytes:
        """Return the body of a whole reply that holds only the text that fits, and the cut's notice."""
        self.cut, self.closed = cut, True
        return json.dumps(
            self.api.make_reply(reply or JsonObject(), self._append_notice(cut), self.policy.tokens)
        ).encode()

    def _read(self, frames: Iterable[Frame]) -> Iterator[tuple[bytes, JsonObject, ReplyContent | None]]:
        """Yield the bytes, the JSON and the content of each frame.

        A frame is one event, or a batch of consecutive events that differ only in their text.
        """
        for frame in frames:
            content = self.api.read_event(frame.event)
            if frame.batch is None:
                yield frame.raw, frame.event, content
            elif frame.batch.last and content == ReplyContent(frame.batch.last):
                # The batch's last event is plain text, so treat the whole batch as one piece of text.
                yield frame.raw, frame.event, ReplyContent(frame.batch.whole)
            else:
                yield from self._read(frame.split_batch())

    def _filter_frames(self, frames: Iterable[Frame]) -> bytes:
        out = bytearray()
        for raw, event, content in self._read(frames):
            if content is None:
                # Pass a keep-alive on at once, but put `[DONE]` after the held events. It may be the only
                # sign that a tool call is complete.
                if self._held and b"[DONE]" in raw:
                    self._held += raw
                else:
                    out += raw
            elif cut := self._apply_policy(content):
                return bytes(out) + self.close(cut)
            elif content.hit_token_limit and self._limit_is_ours:
                self._held.clear()
                self.cut = self.policy.at_cap
                out += self._write(
                    self.api.replace_limit_event(event, self._append_notice(self.cut)), last=False
                )
                self.ended = content.ends_reply
            elif content.must_be_held:
                self._held += raw
            else:
                self.api.note_sent(event, content)
                out += self._held
                out += raw
                self._held.clear()
                self._begun, self.ended = True, self.ended or content.ends_reply
        return bytes(out)

    def _apply_policy(self, content: ReplyContent) -> Cut | None:
        cut = self.policy.feed(content.text, thought=content.thought, arguments=content.arguments)
        self.utf8_text += (cut.fits if cut else content.text + content.arguments).encode(errors="replace")
        return cut

    def _append_notice(self, cut: Cut) -> str:
        if self.utf8_text:
            return f"{cut.fits}\n\n{cut.notice}"
        return cut.fits + cut.notice

    def _write(self, events: list[StreamEvent], last: bool) -> bytes:
        first, self._begun = not self._begun, True
        return self.framing.write(events, first=first, last=last)
