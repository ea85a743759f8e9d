"""What the parts of the proxy share: the line to the watchdog, the work in flight, and the stop."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Coroutine
from typing import Any

from shearpin.core.redaction import redact
from shearpin.guard.broadcast_limit import BroadcastLimit
from shearpin.guard.detect.reply_matcher import ReplyMatcher
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy_setup import ProxySetup
from shearpin.guard.windows import RecentDict

_BACKLOG = 64_000_000
"""Bytes that the watchdog may leave unread."""
_SHORTEST_SECRET = 8


class ProxyState:
    def __init__(self, setup: ProxySetup, line: asyncio.WriteTransport) -> None:
        self.setup, self._line = setup, line
        self.stopped = False
        self.echoes = ReplyMatcher()
        self.broadcasts = BroadcastLimit(setup.chat.total)
        self.work: set[asyncio.Task[Any]] = set()
        self.replies: dict[Callable[[str], None], float] = {}
        """How to interrupt each reply in flight, and when it was asked for."""
        self._secrets: RecentDict[str, str] = RecentDict(200)
        self.secret(setup.token)

    def secret(self, value: str) -> None:
        """Keep a key or token that came with a request out of all that is told."""
        if len(value := value.rpartition(" ")[2]) >= _SHORTEST_SECRET:
            self._secrets[value] = ""

    def tell(self, news: GuardEvent) -> None:
        self._line.write(
            news._replace(at=time.time()).redacted(lambda text: redact(text, self._secrets)).line()
        )
        if self._line.get_write_buffer_size() > _BACKLOG:
            # With no watchdog, no traffic.
            os._exit(1)

    def tell_bug(self, error: Exception) -> str:
        """Never in the error's own words, which may quote a path, and so Telegram's token."""
        where = traceback.extract_tb(error.__traceback__)[-1]
        why = f"a bug in Shearpin: {type(error).__name__} in {where.name}, line {where.lineno}"
        self.tell(GuardEvent("warning", why=why))
        return why

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Work that goes on if its client leaves, and ends with a stop."""
        self.work.add(task := asyncio.create_task(work))
        task.add_done_callback(self.work.discard)
        return task

    def interrupt(self, why: str, before: float) -> int:
        aborts = [abort for abort, asked in self.replies.items() if asked <= before]
        for abort in aborts:
            abort(why)
        return len(aborts)

    def shut(self) -> None:
        """From now on nothing leaves, whether or not the watchdog is there to kill the command."""
        self.stopped = True
        for task in self.work - {asyncio.current_task()}:
            task.cancel()
