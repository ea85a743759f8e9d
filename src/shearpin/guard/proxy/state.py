"""The proxy's handlers share this state: the pipe to the watchdog, the tasks in flight, and whether to stop."""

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

_MAX_UNREAD_BYTES = 64_000_000
"""The proxy exits if the watchdog leaves more than this many bytes unread."""
_SHORTEST_SECRET = 8


class ProxyState:
    def __init__(self, setup: ProxySetup, pipe: asyncio.WriteTransport) -> None:
        self.setup, self._pipe = setup, pipe
        self.stopped = False
        self.reply_matcher = ReplyMatcher()
        """Finds the model's reply that a chat message is part of."""
        self.broadcasts = BroadcastLimit(per_minute=setup.chat.total)
        """The limit on messages that no person asked for, over all chat services together."""
        self.tasks: set[asyncio.Task[Any]] = set()
        self.replies: dict[Callable[[str], None], float] = {}
        """For each reply in flight, the function that interrupts it and the time at which it was requested."""
        self._secrets: RecentDict[str, str] = RecentDict(200)
        """The keys are the secrets.

        `redact` expects each value to name the environment variable that holds the secret. These secrets
        come from no variable, so the values are empty.
        """
        self.add_secret(setup.token)

    def add_secret(self, value: str) -> None:
        """Keep a secret that came with a request out of all later events. A scheme such as `Bearer` is ignored."""
        secret = value.rpartition(" ")[2]
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets[secret] = ""

    def report(self, event: GuardEvent) -> None:
        """Send an event to the watchdog, with its secrets removed."""
        self._pipe.write(
            event._replace(at=time.time()).with_redaction(lambda text: redact(text, self._secrets)).to_line()
        )
        if self._pipe.get_write_buffer_size() > _MAX_UNREAD_BYTES:
            # The watchdog has stopped reading, and no traffic may pass without a watchdog.
            os._exit(1)

    def report_bug(self, error: Exception) -> str:
        """Report an unexpected error as a warning, and return the warning's text.

        The error's own message is left out, because it may quote a path that contains Telegram's token.
        """
        where = traceback.extract_tb(error.__traceback__)[-1]
        why = f"a bug in Shearpin: {type(error).__name__} in {where.name}, line {where.lineno}"
        self.report(GuardEvent("warning", why=why))
        return why

    def start_task(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Start a task that continues if its client disconnects, and is cancelled when the guard stops."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def interrupt(self, why: str, before: float) -> int:
        """Interrupt every reply that was requested by the time `before`, and return how many there were."""
        interrupters = [
            interrupter for interrupter, requested_at in self.replies.items() if requested_at <= before
        ]
        for interrupter in interrupters:
            interrupter(why)
        return len(interrupters)

    def stop_traffic(self) -> None:
        """Let no more requests out, whether or not the watchdog is there to kill the command."""
        self.stopped = True
        for task in self.tasks - {asyncio.current_task()}:
            task.cancel()
