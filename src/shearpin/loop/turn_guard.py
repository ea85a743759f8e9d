"""This module runs the guard's proxy for the length of one turn, if the spec has `[guard]`."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from shearpin.agents.protocol import Agent, Routable
from shearpin.core.guard_spec import ChatLimits, RunGuard
from shearpin.core.network_entries import NetworkEntry, parse_url
from shearpin.core.text import format_count

if TYPE_CHECKING:
    from shearpin.guard.events import GuardEvent
    from shearpin.guard.proxy_process import ProxyProcess

_NO_TRAFFIC = (
    "None of the agent's requests came through [guard] in {}, so no reply was capped. "
    "Do its own settings name its server? See docs/guard.md."
)


class TurnGuard:
    """Collects the proxy's events during one turn."""

    def __init__(self) -> None:
        self.variables: Mapping[str, str] = {}
        """The environment variables that send the agent's requests through the proxy."""
        self.proxy: ProxyProcess | None = None
        self._saw_reply = False
        self._cut_reasons: list[str] = []
        self._refusal: str | None = None

    @property
    def addresses(self) -> list[NetworkEntry]:
        """Where the agent must be able to connect, in order to reach the proxy."""
        address = parse_url(self.variables.get("SHEARPIN_GUARD_URL", ""))
        return [address] if address else []

    @property
    def runaway_reason(self) -> str | None:
        """The reason why the turn must be ended, if there is one."""
        if self._refusal:
            return self._refusal
        if self.proxy and not self.proxy.alive:
            return "the guard's proxy died"
        return None

    def on_event(self, event: GuardEvent) -> None:
        """Note an event of the proxy. A "cut" is a reply that the guard ended early.

        A refused request ends the turn, unless it was refused only for its size.
        """
        self._saw_reply |= event.kind in ("replied", "cut")
        if event.kind == "cut":
            self._cut_reasons.append(event.why)
        elif event.kind == "refused" and event.cause != "size":
            self._refusal = event.why

    def make_notice(self, call_name: str, turn: int) -> str | None:
        """Return a message for the user if the guard cut a reply, or if the agent bypassed the guard.

        `call_name` names this call of the agent in the message, as in `turn 3`. `turn` is 0 for
        the examiner, which writes hidden tests.
        """
        if self._cut_reasons:
            cuts = format_count(len(self._cut_reasons), "cut")
            return f"In {call_name} the guard made {cuts}, the last because {self._cut_reasons[-1]}."
        if self.variables and not self._saw_reply:
            # Name the turn and not the attempt. All of its attempts then give the same text, which is shown
            # only once.
            return _NO_TRAFFIC.format(f"turn {turn}" if turn else call_name)
        return None


def resolve_endpoints(agent: Agent, env: Mapping[str, str]) -> Mapping[str, str]:
    """Return `env` with the base URLs that the agent would really use. Raise if its traffic cannot be guarded."""
    if isinstance(agent, Routable):
        return {**env, **agent.endpoints(env)}
    return env


@contextmanager
def guard_turn(settings: RunGuard | None, agent: Agent, env: Mapping[str, str]) -> Iterator[TurnGuard]:
    """Run the proxy while the block lasts. Without settings, yield a `TurnGuard` that does nothing."""
    guard = TurnGuard()
    if settings is None:
        yield guard
        return
    from shearpin.guard.proxy_process import listen

    server, url = listen("127.0.0.1", 0)  # Port 0 asks the system for a free port.
    from shearpin.guard.proxy_process import ProxyProcess
    from shearpin.guard.proxy_setup import ProxySetup
    from shearpin.guard.routes import MODELS, plan_routes

    with server:
        upstreams, guard.variables = plan_routes(
            url, chosen={}, env=resolve_endpoints(agent, env), routes=MODELS
        )
        setup = ProxySetup(
            token=secrets.token_hex(24), upstreams=upstreams, model=settings.model, chat=ChatLimits()
        )
        with closing(ProxyProcess(server, setup, guard.on_event)) as guard.proxy:
            guard.proxy.wait_until_ready(should_give_up=lambda: False)
            yield guard
        guard.proxy = None
