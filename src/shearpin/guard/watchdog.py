"""The watchdog is the guard's first process. It starts the proxy and the command, and does the killing.

It takes no traffic itself, and learns what happens from the proxy's events.
"""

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
from shearpin.core.summary import format_timestamp
from shearpin.core.text import format_count, one_line
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_watch import FloodWatch
from shearpin.guard.folder import GuardFolder
from shearpin.guard.liveness import LivenessCheck
from shearpin.guard.names import outline_command
from shearpin.guard.proxy_process import ProxyProcess, listen
from shearpin.guard.proxy_setup import PostAttempt, ProxySetup
from shearpin.guard.recorder import GuardRecorder, Observer
from shearpin.guard.routes import ROUTES, plan_routes
from shearpin.guard.safeguards import list_safeguards
from shearpin.guard.summary import GuardSummary, Outcome, RouteTraffic, count_events
from shearpin.guard.windows import MINUTE, TimeWindow
from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.redactor import Redactor

_POLL_SECONDS = 0.05
_SECONDS_BEFORE_IDLE_WARNING = 5 * MINUTE
_NO_TRAFFIC = (
    "no request has come through the guard, so it limits nothing; see docs/guard.md for each client's set-up"
)


class GuardEnding(NamedTuple):
    outcome: Outcome
    reason: str
    status: int | None = None
    """The command's exit status, if the command exited by itself."""


class Watchdog:
    def __init__(
        self,
        folder: GuardFolder,
        spec: GuardSpec,
        command: Sequence[str],
        stop: Callable[[], StopRequest | None],
    ) -> None:
        self._folder, self._spec, self._command, self._get_stop_request = folder, spec, command, stop
        self._flood = FloodWatch(spec.chat.kill_above)
        self._live: live_runs.LiveRun | None = None
        self._kill_reason: str | None = None
        self._warn_at = time.monotonic() + _SECONDS_BEFORE_IDLE_WARNING

    def run(self, show: Observer, streams: Sequence[int]) -> GuardEnding:
        """Run until the command exits or the guard is stopped. `streams` are the command's three descriptors."""
        folder, spec = self._folder, self._spec
        live_runs.kill_leftovers(folder.id)
        server, url = listen(spec.host, spec.port)
        with server:
            upstreams, variables = plan_routes(url, spec.upstream, os.environ, ROUTES)
            setup = ProxySetup(
                token=folder.load_token(),
                upstreams=upstreams,
                model=spec.model,
                chat=spec.chat,
                before_crash=self._restore_attempts(),
                released_at=live_runs.read_release_time(folder.id),
                # This is the fingerprint of the last message that stopped the guard, which must not do so again.
                obeyed=folder.load_stop_fingerprint(),
            )
            env = os.environ | variables | {"SHEARPIN_GUARD_TOKEN": setup.token}
            redact = Redactor(env, Path.cwd()).redact
            self._recorder = GuardRecorder(folder, self._make_summary(url, upstreams, redact), redact, show)
            try:
                # `record_stack` closes last, so the file that lists this guard's processes for `shearpin
                # stop` is removed only after they have ended.
                with ExitStack() as record_stack, ExitStack() as stack:
                    self._proxy = stack.enter_context(
                        closing(ProxyProcess(server, setup, self._handle_event))
                    )
                    keeper = None
                    if self._command:
                        keeper = stack.enter_context(closing(Keeper(self._find_stop_reason)))
                    self._start(keeper, record_stack)
                    end = self._supervise(keeper, env, streams) if keeper else self._serve()
            except (ShearpinError, OSError) as error:
                end = GuardEnding("error", one_line(str(error), 600))
        # Report a stop even if the command had already exited, since the proxy's last events
        # may show a flood.
        if self._kill_reason:
            end = GuardEnding("stopped", self._kill_reason)
        if end.outcome != "error":
            # Pass an infinite time, so that the warning is given however briefly the guard ran.
            self._warn_if_idle(float("inf"))
        self._recorder.end(end.outcome, end.reason, finished=end.status == 0)
        return end

    def _restore_attempts(self) -> list[PostAttempt]:
        """Count the messages from just before a crash of the command, and return them for the proxy to count.

        A crash must reset neither the watchdog's count nor the proxy's.
        """
        if not self._command:
            return []
        now = time.time()
        attempts = []
        for logged in self._folder.read_events_before_crash(now):
            # The limits use `clock`, a monotonic time. Work it out from `at`, the time on the wall clock.
            event = logged._replace(clock=time.monotonic() - (now - logged.at))
            self._flood.observe(event)
            sent = event.kind == "sent"
            attempts.append(
                PostAttempt(route=event.route, channel=event.channel, clock=event.clock, sent=sent)
            )
        return attempts

    def _make_summary(
        self, url: str, upstreams: dict[str, str], redact: Callable[[str], str]
    ) -> GuardSummary:
        return GuardSummary(
            run=self._folder.id,
            command=one_line(redact(outline_command(self._command)), 300) or None,
            url=url,
            repo=home.find_enclosing_repository(),
            started=format_timestamp(time.time()),
            earlier_counts=count_events(self._folder.read_log()),
            safeguards=list_safeguards(self._spec, wraps_command=bool(self._command)),
            routes={name: RouteTraffic(upstream=redact(origin)) for name, origin in upstreams.items()},
        )

    def _start(self, keeper: Keeper | None, record_stack: ExitStack) -> None:
        keepers, marker = (keeper.processes, keeper.marker) if keeper else ([], "")
        self._live = record_stack.enter_context(
            live_runs.register(
                self._folder.id, self._recorder.guard.repo or "", keepers, marker, self._proxy.process
            )
        )
        self._proxy.wait_until_ready(self._find_stop_reason)
        self._recorder.record(GuardEvent("started"))
        self._recorder.wait_until_shown()

    def _serve(self) -> GuardEnding:
        """Keep the proxy running, with no command, until the guard is stopped or the proxy dies."""
        while not self._find_stop_reason() and self._do_periodic_work():
            time.sleep(_POLL_SECONDS)
        return self._end_early(consequence="")

    def _supervise(self, keeper: Keeper, env: dict[str, str], streams: Sequence[int]) -> GuardEnding:
        """Run the command, and restart it whenever it stops answering the ping."""
        restarts, max_restarts = TimeWindow(DAY), self._spec.watch.max_restarts
        while not self._find_stop_reason() and self._proxy.alive:
            with LivenessCheck(self._spec.watch) as liveness:
                ended = keeper.attach(
                    self._command,
                    env,
                    streams,
                    lambda: not self._do_periodic_work() or liveness.find_failure(),
                )
            if ended.status is not None:
                return _describe_exit(ended.status)
            # "lost" means that the lease ran out, because the watchdog did not renew it in time.
            if ended.kill_reason == "lost":
                return GuardEnding(
                    "error", "the watchdog was suspended for too long, so the command was killed"
                )
            if ended.kill_reason == "stopped":
                return GuardEnding("stopped", self._find_stop_reason() or BY_KEEPER.reason)
            why = liveness.find_failure()
            if why and restarts.count(time.monotonic()) >= max_restarts:
                self._kill(
                    GuardEvent(
                        "stop", why=f"{why}, after {format_count(max_restarts, 'restart')}", cause="ping"
                    )
                )
            elif why and not self._find_stop_reason() and self._proxy.alive:
                restarts.add(time.monotonic())
                self._recorder.record(GuardEvent("restart", why=why))
        return self._end_early(", so the command was killed")

    def _end_early(self, consequence: str) -> GuardEnding:
        """Return the ending for a stop, or for a dead proxy."""
        # Read the proxy's last events first. One of them may be the stop that killed it.
        self._proxy.close()
        if reason := self._find_stop_reason():
            return GuardEnding("stopped", reason)
        return GuardEnding("error", f"the proxy died{consequence}")

    def _find_stop_reason(self) -> str | None:
        if self._kill_reason:
            return self._kill_reason
        if request := self._get_stop_request():
            return request.reason
        return None

    def _do_periodic_work(self) -> bool:
        """Warn if no traffic has come, save the summary, and return whether the proxy is still alive."""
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

    def _handle_event(self, event: GuardEvent) -> None:
        if event.kind == "stop":
            self._kill(event)
            return
        flooded_channel = self._flood.observe(event) if self._command else None
        self._recorder.record(event)
        if flooded_channel:
            why = f"more than {self._spec.chat.kill_above} messages were attempted in a minute, in {flooded_channel}"
            self._kill(GuardEvent("stop", why=f"killed by the watchdog: {why}", cause="flood"))

    def _kill(self, event: GuardEvent) -> None:
        """Set the latch, so that the command cannot start again, and kill the command.

        The event is recorded only afterwards, so that a slow disk delays nothing.
        """
        if self._kill_reason:
            return
        self._kill_reason = event.why
        with suppress(OSError):
            live_runs.mark_stopped(self._folder.id, event.why)
        if self._live:
            live_runs.stop(self._live)
        if event.cause == "owner":
            # The event's text is the fingerprint of the owner's message. Save it, so that the message does not
            # stop the guard again if the service delivers it twice.
            self._folder.save_stop_fingerprint(event.text)
        self._recorder.record(event._replace(text=""))


def _describe_exit(status: int) -> GuardEnding:
    if status >= 0:
        return GuardEnding("exited", f"the command exited with status {status}", status)
    # A shell reports death by a signal as 128 plus the signal's number.
    return GuardEnding("exited", f"the command died of signal {-status}", 128 - status)
