"""A guard as `status` and scripts see it. The counts are of its latest start."""

from typing import Literal

from shearpin.core.record import Record
from shearpin.core.usage import Usage
from shearpin.guard.events import GuardEvent

Outcome = Literal["running", "interrupted", "exited", "stopped", "error"]
_COUNTED = {
    "sent": "sent",
    "withheld": "withheld",
    "edit withheld": "withheld",
    "breaker": "trips",
    "replied": "replies",
    "cut": "cuts",
    "refused": "refusals",
    "restart": "restarts",
}


class Traffic(Record):
    upstream: str
    requests: int = 0


class Safeguard(Record):
    name: str
    on: bool
    says: str
    """What it does or, when it is off, how to turn it on."""


class GuardSummary(Record):
    kind: Literal["guard"] = "guard"
    run: str
    outcome: Outcome = "running"
    reason: str = "it is on watch"
    latched: bool = False
    command: str | None
    url: str
    repo: str | None
    started: str
    safeguards: list[Safeguard]
    routes: dict[str, Traffic]
    counts: dict[str, int] = dict.fromkeys(_COUNTED.values(), 0)
    warnings: list[str] = []
    # A list of runs and guards reads like a list of runs.
    review: None = None
    branch: None = None
    base: None = None
    best: None = None
    usage: Usage = Usage()
    turns: tuple[()] = ()

    @property
    def idle_routes(self) -> list[str]:
        return [name for name, route in self.routes.items() if not route.requests]

    def after(self, news: GuardEvent) -> "GuardSummary":
        if news.kind == "traffic":
            route = self.routes[news.route]
            route = route.model_copy(update={"requests": route.requests + 1})
            return self.model_copy(update={"routes": self.routes | {news.route: route}})
        if news.kind == "warning":
            said = f"{news.place}: {news.why}" if news.place else news.why
            return self.model_copy(update={"warnings": list(dict.fromkeys([*self.warnings, said]))[:20]})
        name, step = ("sent", -1) if news.kind == "failed" else (_COUNTED.get(news.kind), 1)
        return (
            self.model_copy(update={"counts": self.counts | {name: self.counts[name] + step}})
            if name
            else self
        )
