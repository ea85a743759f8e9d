"""A guard's post-mortem as a page."""

from collections.abc import Sequence

from shearpin.guard.happenings import Happening
from shearpin.guard.postmortem import post_mortem
from shearpin.guard.summary import Guard
from shearpin.views.guard import overview
from shearpin.views.html.inert import Redact
from shearpin.views.html.page import fields, render
from shearpin.views.html.rate_chart import TRIPS, rate_charts

_MOST_ENTRIES = 500
"""Of the timeline, and of the withheld messages. The latest are shown."""
_MOST_RATES = 5


def guard_page(guard: Guard, log: Sequence[Happening], redact: Redact) -> bytes:
    found = post_mortem(log)
    busiest = sorted(found.rates, key=lambda rate: (rate.withheld, rate.sent))[-_MOST_RATES:]
    return render(
        "guard.html",
        redact,
        guard=guard,
        found=found,
        said=fields(overview(guard, report=False)),
        charts=rate_charts(log),
        busiest=sorted(busiest, key=lambda rate: rate.minute),
        trips=TRIPS,
        most=_MOST_ENTRIES,
    )
