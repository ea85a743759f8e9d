"""This is the summary of a guard that `status` and scripts see."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from shearpin.core.record import Record, omitted_by_default
from shearpin.core.usage import Usage
from shearpin.guard.events import GuardEvent

Outcome = Literal["running", "interrupted", "exited", "stopped", "error"]
_MAX_WARNINGS = 20
_COUNTER_BY_KIND = {
    "sent": "sent",
    "withheld": "withheld",
    "edit withheld": "withheld",
    "breaker": "trips",  # A channel's circuit breaker opened, because the bot posted too much there.
    "replied": "replies",
    "cut": "cuts",
    "refused": "refusals",
    "restart": "restarts",
}


def count_events(log: Iterable[GuardEvent]) -> dict[str, int]:
    """Return each counter's number for a log. The result is empty if nothing was counted."""
    kinds: Counter[str] = Counter(event.kind for event in log)
    counts = dict.fromkeys(_COUNTER_BY_KIND.values(), 0)
    for kind, name in _COUNTER_BY_KIND.items():
        counts[name] += kinds[kind]
    counts["sent"] = max(counts["sent"] - kinds["failed"], 0)
    return counts if any(counts.values()) else {}


class RouteTraffic(Record):
    upstream: str
    requests: int = 0


class Safeguard(Record):
    name: str
    on: bool
    says: str
    """A description of what the safeguard does or, when it is off, of how to turn it on."""


class GuardSummary(Record):
    kind: Literal["guard"] = "guard"
    run: str
    """The guard's id."""
    outcome: Outcome = "running"
    reason: str = "it is on watch"
    latched: bool = False
    command: str | None
    url: str
    repo: str | None
    started: str
    safeguards: list[Safeguard]
    routes: dict[str, RouteTraffic]
    counts: dict[str, int] = dict.fromkeys(_COUNTER_BY_KIND.values(), 0)
    """The counts since the latest start."""
    earlier_counts: dict[str, int] = omitted_by_default({})
    """The counts from before the latest start. It is left out if nothing was counted then."""
    warnings: list[str] = []
    # A guard has a run's fields too, so that a script can read a list of runs and guards in one way.
    review: None = None
    branch: None = None
    base: None = None
    best: None = None
    usage: Usage = Usage()
    turns: tuple[()] = ()

    @property
    def idle_routes(self) -> list[str]:
        return [name for name, route in self.routes.items() if not route.requests]

    @property
    def total_counts(self) -> dict[str, int]:
        return {name: number + self.earlier_counts.get(name, 0) for name, number in self.counts.items()}

    def with_event(self, event: GuardEvent) -> "GuardSummary":
        """Return the summary as it is after the event."""
        if event.kind == "traffic":
            route = self.routes[event.route]
            route = route.model_copy(update={"requests": route.requests + 1})
            return self.model_copy(update={"routes": self.routes | {event.route: route}})
        if event.kind == "warning":
            warning = f"{event.place}: {event.why}" if event.place else event.why
            unique_warnings = list(dict.fromkeys([*self.warnings, warning]))
            return self.model_copy(update={"warnings": unique_warnings[:_MAX_WARNINGS]})
        if event.kind == "failed":
            # The chat service did not take a message that has already been counted as sent.
            return self._add_to_counter("sent", -1)
        if event.kind in _COUNTER_BY_KIND:
            return self._add_to_counter(_COUNTER_BY_KIND[event.kind], 1)
        return self

    def with_counts_of(self, log: Iterable[GuardEvent]) -> "GuardSummary":
        """Return the summary with the counts of a whole log, which may cover several starts."""
        return self.model_copy(
            update={"counts": dict.fromkeys(self.counts, 0) | count_events(log), "earlier_counts": {}}
        )

    def _add_to_counter(self, name: str, step: int) -> "GuardSummary":
        return self.model_copy(update={"counts": self.counts | {name: self.counts[name] + step}})
