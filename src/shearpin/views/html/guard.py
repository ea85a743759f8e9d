"""A guard's post-mortem as a page."""

from collections.abc import Sequence

from shearpin.guard.events import GuardEvent
from shearpin.guard.post_mortem import post_mortem
from shearpin.guard.summary import GuardSummary
from shearpin.views.guard import traffic
from shearpin.views.html.escape import Redact
from shearpin.views.html.page import render
from shearpin.views.html.rate_chart import TRIPS, rate_charts
from shearpin.views.post_mortem import busiest

_MOST_ENTRIES = 500
"""Of the timeline, and of the withheld messages. The latest are shown."""
_MOST_RATES = 5


def guard_page(guard: GuardSummary, log: Sequence[GuardEvent], redact: Redact) -> bytes:
    found = post_mortem(log)
    return render(
        "guard.html",
        redact,
        guard=guard,
        found=found,
        routes=[f"{name} {traffic(route)}" for name, route in guard.routes.items()],
        charts=rate_charts(log),
        busiest=busiest(found.rates, _MOST_RATES),
        trips=TRIPS,
        most=_MOST_ENTRIES,
    )
