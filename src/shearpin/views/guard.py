"""A guard for a person: its start, its news, and its row and overview in `status`."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from shearpin.core.text import counted, one_line
from shearpin.guard.events import GuardEvent
from shearpin.guard.routes import ROUTES
from shearpin.guard.summary import GuardSummary, Traffic
from shearpin.views import phrases
from shearpin.views.lines import field, line
from shearpin.views.status_table import table

_STYLES = dict.fromkeys(("breaker", "cut", "restart", "warning"), "yellow") | {
    "refused": "red",
    "stop": "red",
}


def news_lines(news: GuardEvent, guard: GuardSummary, token: str, host: str) -> Iterator[Text]:
    """What a person at the terminal would want to see as it happens. `token` is where the token is."""
    if news.kind == "started":
        yield from _opening(guard, token, host)
    elif news.kind == "ended":
        yield from (_outcome(guard), field("Seen", _counts(guard)), *_next_steps(guard, report=True))
    elif news.kind in _STYLES and news.kind != "stop":
        yield event_line(time.strftime("%H:%M:%S", time.localtime(news.at)), news.kind, news.place, news.why)


def _opening(guard: GuardSummary, token: str, host: str) -> Iterator[Text]:
    yield field("Guard", f"{guard.run} at {guard.url}")
    yield field("Command", guard.command or "none; point the bot at the routes below")
    yield field("Token", f"in {token}")
    if host not in ("localhost", "::1") and not host.startswith("127."):
        yield field("Warning", f"whoever reaches {host} can use the routes, and nothing is encrypted")
    yield line()
    yield from _safeguards(guard)
    yield line()
    for name, route in guard.routes.items():
        yield line(
            f"  {guard.url}/{name:<10} → {route.upstream:<42} ", (next(iter(ROUTES[name].variables)), "dim")
        )
    yield line(
        "A client that reads no variable, as most chat libraries do not, needs a line of set-up: docs/guard.md."
    )
    yield line()


def listing(guards: Sequence[GuardSummary]) -> str:
    headings = ("GUARD", "OUTCOME", "SENT", "WITHHELD", "CUTS", "NO TRAFFIC ON", "COMMAND")
    return table(headings, [_row(guard) for guard in guards])


def overview(guard: GuardSummary, *, report: bool = True) -> Iterator[Text]:
    yield field("Guard", f"{guard.run} at {guard.url}, started {local(guard.started)}")
    yield field("Command", guard.command or "none")
    yield _outcome(guard)
    yield field("Seen", _counts(guard))
    for number, (name, route) in enumerate(guard.routes.items()):
        seen = traffic(route), "" if route.requests else "yellow"
        yield line((f"{'' if number else 'Routes':<9}", "bold"), f"{name:<11}", seen)
    if off := [safeguard.name for safeguard in guard.safeguards if not safeguard.on]:
        yield field("Off", ", ".join(off))
    yield from (field("Warning", one_line(warning, 400)) for warning in guard.warnings)
    yield from _next_steps(guard, report)


def traffic(route: Traffic) -> str:
    return counted(route.requests, "request") if route.requests else "no traffic"


def _outcome(guard: GuardSummary) -> Text:
    return line((f"{guard.outcome.capitalize():<8} ", f"bold {phrases.style(guard.outcome)}"), guard.reason)


def _safeguards(guard: GuardSummary) -> Iterator[Text]:
    for safeguard in guard.safeguards:
        state = ("on   ", "green") if safeguard.on else ("off  ", "yellow")
        yield line("  ", state, f"{safeguard.name:<19}", safeguard.says)


def _row(guard: GuardSummary) -> tuple[str, ...]:
    idle = "ANY ROUTE" if len(guard.idle_routes) == len(guard.routes) else ",".join(guard.idle_routes) or "-"
    counts = (str(guard.counts[name]) for name in ("sent", "withheld", "cuts"))
    return (
        guard.run,
        guard.outcome + ", latched" * guard.latched,
        *counts,
        idle,
        one_line(guard.command or "-", 40),
    )


def _counts(guard: GuardSummary) -> str:
    counts = guard.counts
    said = f"{counted(counts['sent'], 'message')} sent, {counts['withheld']} withheld; "
    said += f"{counts['cuts']} of {counts['replies'] + counts['cuts']} model replies cut"
    return said + "".join(
        f"; {counted(counts[f'{n}s'], n)}" for n in ("refusal", "restart") if counts[f"{n}s"]
    )


def _next_steps(guard: GuardSummary, report: bool) -> Iterator[Text]:
    steps = []
    if report and (guard.latched or any(guard.counts[name] for name in ("withheld", "cuts", "restarts"))):
        steps.append(f"`shearpin report {guard.run}` says what happened")
    if guard.latched:
        steps.append(f"it is latched, and will not start until `shearpin release {guard.run}`")
    return (field("" if number else "Next", step) for number, step in enumerate(steps))


def event_line(when: str, kind: str, place: str, why: str) -> Text:
    said = ": ".join(filter(None, [one_line(place, 60), one_line(why, 400)]))
    return line(
        (when, "dim"), "  ", (kind.ljust(9 if said else 0), _STYLES.get(kind, "")), said and f" {said}"
    )


def local(stamp: str) -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime("%b %d %H:%M:%S")
