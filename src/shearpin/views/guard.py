"""This module formats a guard for a person: its start-up, its events, and its row and overview in `status`.

A summary's `run` is the guard's id. A route is the guard's path for one service, such as `/openai`. A latched guard
has been stopped, and cannot start until `shearpin release`.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from shearpin.core.text import format_count, one_line
from shearpin.guard.events import GuardEvent
from shearpin.guard.routes import ROUTES
from shearpin.guard.summary import GuardSummary, RouteTraffic
from shearpin.system.process import live_runs
from shearpin.views import phrases
from shearpin.views.lines import format_field, format_field_list, format_line
from shearpin.views.status_table import format_table

_STYLES = {
    "breaker": "yellow",
    "cut": "yellow",
    "restart": "yellow",
    "warning": "yellow",
    "refused": "red",
    "stop": "red",
}


def format_guard_event(
    event: GuardEvent, guard: GuardSummary, token_location: str, host: str
) -> Iterator[Text]:
    """Yield the lines that a person at the terminal sees as this event happens. Most events have none."""
    if event.kind == "started":
        yield from _format_start_up(guard, token_location, host)
    elif event.kind == "ended":
        yield _format_outcome(guard)
        yield format_field("Seen", _describe_counts(guard.counts))
        yield from _format_next_steps(guard, suggest_report=True)
    elif event.kind in _STYLES and event.kind != "stop":
        # A `stop` gets no line of its own, because the `ended` event that follows gives the reason.
        clock_time = time.strftime("%H:%M:%S", time.localtime(event.at))
        yield format_log_line(clock_time, event.kind, event.place, event.why)


def _format_start_up(guard: GuardSummary, token_location: str, host: str) -> Iterator[Text]:
    yield format_field("Guard", f"{guard.run} at {guard.url}")
    yield format_field("Command", guard.command or "none; point the bot at the routes below")
    yield format_field("Token", f"in {token_location}")
    if host not in ("localhost", "::1") and not host.startswith("127."):
        yield format_field("Warning", f"whoever reaches {host} can use the routes, and nothing is encrypted")
    yield format_line()
    yield from _format_safeguards(guard)
    yield format_line()
    for name, route in guard.routes.items():
        first_variable = next(iter(ROUTES[name].variables))
        yield format_line(f"  {guard.url}/{name:<10} → {route.upstream:<42} ", (first_variable, "dim"))
    yield format_line(
        "Most chat libraries ignore these variables, and need a line of set-up; see docs/guard.md."
    )
    yield format_line()


def format_guard_table(guards: Sequence[GuardSummary]) -> str:
    headings = ("GUARD", "OUTCOME", "SENT", "WITHHELD", "CUTS", "NO TRAFFIC ON", "COMMAND")
    return format_table(headings, [_build_row(guard) for guard in guards])


def format_overview(guard: GuardSummary, *, suggest_report: bool = True, period: str = "") -> Iterator[Text]:
    """`period` says which time the counts cover, if that is more than the latest start."""
    yield format_field("Guard", f"{guard.run} at {guard.url}, started {format_local_time(guard.started)}")
    yield format_field("Command", guard.command or "none")
    yield _format_outcome(guard)
    if guard.earlier_counts and not period:
        period = "in all of its starts"
    yield format_field("Seen", "; ".join(filter(None, (_describe_counts(guard.total_counts), period))))
    label = "Routes"
    for name, route in guard.routes.items():
        colour = "" if route.requests else "yellow"
        yield format_line((f"{label:<9}", "bold"), f"{name:<11}", (describe_traffic(route, period), colour))
        label = ""
    if switched_off := [safeguard.name for safeguard in guard.safeguards if not safeguard.on]:
        yield format_field("Off", ", ".join(switched_off))
    for warning in guard.warnings:
        yield format_field("Warning", one_line(warning, 400))
    yield from _format_next_steps(guard, suggest_report)


def describe_traffic(route: RouteTraffic, period: str = "") -> str:
    """Describe how many requests a route has had.

    Requests are not logged, so the count covers only the time since the guard's latest start. The text
    says so if the other counts cover a longer `period`.
    """
    traffic = format_count(route.requests, "request") if route.requests else "no traffic"
    if period:
        return f"{traffic} since the latest start"
    return traffic


def format_release_command(guard: GuardSummary) -> str:
    """Return the command that lets a latched guard start.

    After `stop --all` that is a plain `shearpin release`, because releasing one guard does not lift that
    latch.
    """
    if live_runs.is_latched():
        return "shearpin release"
    return f"shearpin release {guard.run}"


def _format_outcome(guard: GuardSummary) -> Text:
    return format_line(
        (f"{guard.outcome.capitalize():<8} ", f"bold {phrases.choose_colour(guard.outcome)}"), guard.reason
    )


def _format_safeguards(guard: GuardSummary) -> Iterator[Text]:
    for safeguard in guard.safeguards:
        state = ("on   ", "green") if safeguard.on else ("off  ", "yellow")
        yield format_line("  ", state, f"{safeguard.name:<19}", safeguard.says)


def _build_row(guard: GuardSummary) -> tuple[str, ...]:
    outcome: str = guard.outcome
    if guard.latched:
        outcome += ", latched"
    idle_routes = ",".join(guard.idle_routes) or "-"
    if len(guard.idle_routes) == len(guard.routes):
        idle_routes = "ANY ROUTE"
    counts = [str(guard.total_counts[name]) for name in ("sent", "withheld", "cuts")]
    return (guard.run, outcome, *counts, idle_routes, one_line(guard.command or "-", 40))


def _describe_counts(counts: dict[str, int]) -> str:
    parts = [
        f"{format_count(counts['sent'], 'message')} sent, {counts['withheld']} withheld",
        f"{counts['cuts']} of {counts['replies'] + counts['cuts']} model replies cut",
    ]
    if counts["refusals"]:
        parts.append(format_count(counts["refusals"], "refusal"))
    if counts["restarts"]:
        parts.append(format_count(counts["restarts"], "restart"))
    return "; ".join(parts)


def _format_next_steps(guard: GuardSummary, suggest_report: bool) -> list[Text]:
    steps = []
    has_acted = guard.latched or any(guard.counts[name] for name in ("withheld", "cuts", "restarts"))
    if suggest_report and has_acted:
        steps.append(f"`shearpin report {guard.run}` says what happened")
    if guard.latched:
        steps.append(f"it is latched, and will not start until `{format_release_command(guard)}`")
    return format_field_list("Next", steps)


def format_log_line(when: str, kind: str, place: str, why: str) -> Text:
    style = _STYLES.get(kind, "")
    details = ": ".join(filter(None, [one_line(place, 60), one_line(why, 400)]))
    if not details:
        return format_line((when, "dim"), "  ", (kind, style))
    return format_line((when, "dim"), "  ", (f"{kind:<9}", style), f" {details}")


def format_local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%b %d %H:%M:%S")
