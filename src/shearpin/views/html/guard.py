"""This module renders a guard's post-mortem as a page."""

from collections.abc import Sequence

from shearpin.guard.events import GuardEvent
from shearpin.guard.post_mortem import build_post_mortem
from shearpin.guard.summary import GuardSummary
from shearpin.views.guard import describe_traffic, format_release_command
from shearpin.views.html.escape import Redact
from shearpin.views.html.page import render
from shearpin.views.html.rate_chart import INTERVENTION_KINDS, build_rate_charts
from shearpin.views.post_mortem import describe_period, find_busiest_minutes, prepare_summary

_MAX_ENTRIES = 500
"""How many timeline entries, and how many withheld messages, are shown. The latest are chosen."""
_MAX_MINUTES = 5


def render_guard_page(
    guard: GuardSummary, log: Sequence[GuardEvent], redact: Redact, is_gone: bool = False
) -> bytes:
    """Return the page's HTML.

    Pass `is_gone` if the guard's records will be deleted before anyone reads the page. The page then
    suggests no commands, because none would work.
    """
    return render("guard.html", redact, **gather_guard_values(guard, log, is_gone))


def gather_guard_values(
    guard: GuardSummary, log: Sequence[GuardEvent], is_gone: bool = False
) -> dict[str, object]:
    post_mortem, period = build_post_mortem(log), describe_period(log)
    return {
        "guard": prepare_summary(guard, log, is_gone),
        "is_gone": is_gone,
        "period": period,
        "release_command": format_release_command(guard),
        "post_mortem": post_mortem,
        "routes": [f"{name} {describe_traffic(route, period)}" for name, route in guard.routes.items()],
        "charts": build_rate_charts(log),
        "busiest": find_busiest_minutes(post_mortem.rates, _MAX_MINUTES),
        "trips": INTERVENTION_KINDS,
        "max_entries": _MAX_ENTRIES,
    }
