"""The guard's first process. It starts the proxy and the command, takes no traffic itself, and does the killing."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from shearpin.core.causes import BY_KEEPER, StopRequest
from shearpin.core.durations import DAY
from shearpin.core.errors import ShearpinError
from shearpin.core.guard_spec import GuardSpec
from shearpin.core.summary import timestamp
from shearpin.core.text import counted, one_line
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_watch import FloodWatch
from shearpin.guard.folder import GuardFolder
from shearpin.guard.liveness import LivenessCheck
from shearpin.guard.names import outline
from shearpin.guard.proxy_process import ProxyProcess, listen
from shearpin.guard.proxy_setup import PostAttempt, ProxySetup
from shearpin.guard.recorder import GuardRecorder, Observer
from shearpin.guard.routes import ROUTES, routing
from shearpin.guard.safeguards import safeguards
from shearpin.guard.summary import GuardSummary, Outcome, Traffic
from shearpin.guard.windows import MINUTE, TimeWindow
from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.redactor import Redactor

_TICK = 0.05
_IDLE_WARNING = 5 * MINUTE
_NO_TRAFFIC = (
    "no request has come through the guard, so it limits nothing; see docs/guard.md for each client's set-up"
)


class GuardEnding(NamedTuple):
    outcome: Outcome
    reason: str
    status: int | None = None
    """The command's own, if it exited by itself."""


class Watchdog:
    def __init__(
        self,
        folder: GuardFolder,
        spec: GuardSpec,
        command: Sequence[str],
        stop: Callable[[], StopRequest | None],
    ) -> None:
        self._folder, self._spec, self._command, self._asked = folder, spec, command, stop
        self._flood = FloodWatch(spec.chat.kill_above)
        self._live: live_runs.LiveRun | None = None
        self._tripped: str | None = None
        self._warn_at = time.monotonic() + _IDLE_WARNING

    def run(self, show: Observer, streams: Sequence[int]) -> GuardEnding:
        """Until the command exits or the guard is stopped. `streams` are the command's three descriptors."""
        folder, spec = self._folder, self._spec
        live_runs.sweep(folder.id)
        server, url = listen(spec.host, spec.port)
        with server:
            upstreams, variables = routing(url, spec.upstream, os.environ, ROUTES)
            setup = ProxySetup(
                token=folder.token(),
                upstreams=upstreams,
                model=spec.model,
                chat=spec.chat,
                before_crash=self._recall() if self._command else [],
                released_at=live_runs.released_at(folder.id),
                obeyed=folder.obeyed(),
            )
            env = os.environ | variables | {"SHEARPIN_GUARD_TOKEN": setup.token}
            redact = Redactor(env, Path.cwd()).redact
            self._recorder = GuardRecorder(folder, self._summary(url, upstreams, redact), redact, show)
            try:
                # The record outlasts the processes that it names.
                with ExitStack() as record, ExitStack() as stack:
                    self._proxy = stack.enter_context(closing(ProxyProcess(server, setup, self._hear)))
                    keeper = stack.enter_context(closing(Keeper(self._stop))) if self._command else None
                    self._start(keeper, record)
                    end = self._supervise(keeper, env, streams) if keeper else self._serve()
            except (ShearpinError, OSError) as error:
                end = GuardEnding("error", one_line(str(error), 600))
        # The proxy's last words may show a flood from a command that has already exited.
        end = GuardEnding("stopped", self._tripped) if self._tripped else end
        if end.outcome != "error":
            self._warn_if_idle(float("inf"))
        self._recorder.end(end.outcome, end.reason, finished=end.status == 0)
        return end

    def _recall(self) -> list[PostAttempt]:
        """A crash of the command starts neither the watchdog's count afresh, nor the proxy's."""
        now, attempts = time.time(), []
        for news in self._folder.before_crash(now):
            self._flood.see(news := news._replace(clock=time.monotonic() - (now - news.at)))
            sent = news.kind == "sent"
            attempts.append(PostAttempt(route=news.route, channel=news.channel, clock=news.clock, sent=sent))
        return attempts

    def _summary(self, url: str, upstreams: dict[str, str], redact: Callable[[str], str]) -> GuardSummary:
        return GuardSummary(
            run=self._folder.id,
            command=one_line(redact(outline(self._command)), 300) or None,
            url=url,
            repo=home.enclosing_repository(),
            started=timestamp(time.time()),
            safeguards=safeguards(self._spec, wraps=bool(self._command)),
            routes={name: Traffic(upstream=redact(origin)) for name, origin in upstreams.items()},
        )

    def _start(self, keeper: Keeper | None, record: ExitStack) -> None:
        keepers, marker = (keeper.processes, keeper.marker) if keeper else ([], "")
        self._live = record.enter_context(
            live_runs.on_record(
                self._folder.id, self._recorder.guard.repo or "", keepers, marker, self._proxy.process
            )
        )
        self._proxy.wait_until_ready(self._stop)
        self._recorder.record(GuardEvent("started"))
        self._recorder.wait_until_shown()

    def _serve(self) -> GuardEnding:
        while not self._stop() and self._is_well():
            time.sleep(_TICK)
        return self._cut_short("")

    def _supervise(self, keeper: Keeper, env: dict[str, str], streams: Sequence[int]) -> GuardEnding:
        restarts, most = TimeWindow(DAY), self._spec.watch.max_restarts
        while not self._stop() and self._proxy.alive:
            with LivenessCheck(self._spec.watch) as pulse:
                ended = keeper.attach(
                    self._command, env, streams, lambda: not self._is_well() or pulse.missing()
                )
            if ended.status is not None:
                return _exited(ended.status)
            if ended.cut == "lost":
                return GuardEnding(
                    "error", "the watchdog was suspended for too long, so the command was killed"
                )
            if ended.cut == "stopped":
                return GuardEnding("stopped", self._stop() or BY_KEEPER.reason)
            if (why := pulse.missing()) and restarts.count(time.monotonic()) >= most:
                self._trip(GuardEvent("stop", why=f"{why}, after {counted(most, 'restart')}", cause="ping"))
            elif why and not self._stop() and self._proxy.alive:
                restarts.add(time.monotonic())
                self._recorder.record(GuardEvent("restart", why=why))
        return self._cut_short(", so the command was killed")

    def _cut_short(self, consequence: str) -> GuardEnding:
        # It may have died for a reason that is still on its way.
        self._proxy.close()
        reason = self._stop()
        return (
            GuardEnding("stopped", reason) if reason else GuardEnding("error", f"the proxy died{consequence}")
        )

    def _stop(self) -> str | None:
        if self._tripped:
            return self._tripped
        asked = self._asked()
        return asked.reason if asked else None

    def _is_well(self) -> bool:
        self._warn_if_idle(time.monotonic())
        self._recorder.save()
        return self._proxy.alive

    def _warn_if_idle(self, now: float) -> None:
        guard = self._recorder.guard
        if (
            now >= self._warn_at
            and len(guard.idle_routes) == len(guard.routes)
            and _NO_TRAFFIC not in guard.warnings
        ):
            self._recorder.record(GuardEvent("warning", why=_NO_TRAFFIC))

    def _hear(self, news: GuardEvent) -> None:
        if news.kind == "stop":
            self._trip(news)
            return
        flooded = self._flood.see(news) if self._command else None
        self._recorder.record(news)
        if flooded:
            why = f"more than {self._spec.chat.kill_above} messages were attempted in a minute, in {flooded}"
            self._trip(GuardEvent("stop", why=f"killed by the watchdog: {why}", cause="flood"))

    def _trip(self, news: GuardEvent) -> None:
        """Latch, kill, and only then write it down."""
        if self._tripped:
            return
        self._tripped = news.why
        with suppress(OSError):
            live_runs.mark_stopped(self._folder.id, news.why)
        if self._live:
            live_runs.stop(self._live)
        if news.cause == "owner":
            self._folder.obey(news.text)
        self._recorder.record(news._replace(text=""))


def _exited(status: int) -> GuardEnding:
    if status >= 0:
        return GuardEnding("exited", f"the command exited with status {status}", status)
    # As a shell reports it.
    return GuardEnding("exited", f"the command died of signal {-status}", 128 - status)
