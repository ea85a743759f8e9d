"""The guard's proxy for one turn, where the spec has `[guard]`."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from shearpin.agents.protocol import Agent, Routable
from shearpin.core.guard_spec import ChatLimits, RunGuard
from shearpin.core.text import counted
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy_process import ProxyProcess, listen
from shearpin.guard.proxy_setup import ProxySetup
from shearpin.guard.routes import MODELS, routing

_UNSEEN = (
    "None of the agent's requests came through [guard] in turn {}, so no reply was capped. "
    "Do its own settings name its server? See docs/guard.md."
)


class TurnGuard:
    """What the proxy saw of a turn."""

    def __init__(self) -> None:
        self.variables: Mapping[str, str] = {}
        self.proxy: ProxyProcess | None = None
        self._seen = False
        self._cuts: list[str] = []
        self._refusal: str | None = None

    @property
    def runaway(self) -> str | None:
        """Why the turn must end."""
        return self._refusal or ("the guard's proxy died" if self.proxy and not self.proxy.alive else None)

    def hear(self, news: GuardEvent) -> None:
        self._seen |= news.kind in ("replied", "cut")
        if news.kind == "cut":
            self._cuts.append(news.why)
        elif news.kind == "refused" and news.cause != "size":
            self._refusal = news.why

    def notice(self, turn: int) -> str | None:
        if self._cuts:
            return f"In turn {turn} the guard made {counted(len(self._cuts), 'cut')}, the last because {self._cuts[-1]}."
        return _UNSEEN.format(turn) if self.variables and not self._seen else None


def endpoints(agent: Agent, env: Mapping[str, str]) -> Mapping[str, str]:
    """The base-URL variables, as the agent in effect has them. Raises if its traffic cannot be guarded."""
    return {**env, **(agent.endpoints(env) if isinstance(agent, Routable) else {})}


@contextmanager
def guarded(settings: RunGuard | None, agent: Agent, env: Mapping[str, str]) -> Iterator[TurnGuard]:
    guard = TurnGuard()
    if settings is None:
        yield guard
        return
    server, url = listen("127.0.0.1", 0)
    with server:
        upstreams, guard.variables = routing(url, {}, endpoints(agent, env), MODELS)
        setup = ProxySetup(
            token=secrets.token_hex(24), upstreams=upstreams, model=settings.model, chat=ChatLimits()
        )
        with closing(ProxyProcess(server, setup, guard.hear)) as guard.proxy:
            guard.proxy.wait_until_ready(lambda: False)
            yield guard
        guard.proxy = None
