"""This module formats a guard's post-mortem for a terminal: the likely cause, the message rates and a
timeline.
"""

from collections.abc import Iterator, Sequence

from rich.text import Text

from shearpin.core.text import format_count, one_line
from shearpin.guard.post_mortem import MinuteRate, PostMortem, TimelineEntry
from shearpin.guard.summary import GuardSummary
from shearpin.views.guard import format_local_time, format_log_line, format_overview
from shearpin.views.lines import format_line

_MAX_TIMELINE_ENTRIES = 40
_MAX_MINUTES = 12
_BAR_WIDTH = 30


def format_post_mortem(guard: GuardSummary, report: PostMortem) -> Iterator[Text]:
    yield from format_overview(guard, suggest_report=False)
    yield format_line()
    yield format_line(("Likely cause", "bold"))
    yield format_line("  ", one_line(report.cause or "Nothing went wrong that the guard could see.", 600))
    if report.rates:
        yield from (format_line(), *_format_rates(report.rates))
    yield format_line()
    omitted_count = len(report.timeline) - _MAX_TIMELINE_ENTRIES
    if omitted_count > 0:
        yield format_line(("Timeline", "bold"), f", after {omitted_count} earlier entries that --json has")
    else:
        yield format_line(("Timeline", "bold"))
    for entry in report.timeline[-_MAX_TIMELINE_ENTRIES:]:
        yield from _format_entry(entry)
    if report.withheld:
        yield format_line()
        yield format_line(
            f"{format_count(len(report.withheld), 'message')} withheld, and never to be sent. "
            f"`shearpin report {guard.run} --withheld` prints them."
        )


def format_withheld_messages(report: PostMortem) -> Iterator[Text]:
    for message in report.withheld:
        yield format_line(
            (f"{format_local_time(message.at)}  {one_line(message.place)}: {message.why}", "bold")
        )
        yield from (format_line("  ", row) for row in [*message.text.splitlines(), ""])
    if not report.withheld:
        yield format_line("Nothing was withheld.")


def find_busiest_minutes(rates: Sequence[MinuteRate], limit: int) -> list[MinuteRate]:
    """Return the minutes with the most withheld and sent messages, in order of time."""
    busiest = sorted(rates, key=lambda rate: (rate.withheld, rate.sent))[-limit:]
    return sorted(busiest, key=lambda rate: rate.minute)


def _format_rates(rates: Sequence[MinuteRate]) -> Iterator[Text]:
    shown = find_busiest_minutes(rates, _MAX_MINUTES)
    scale = _BAR_WIDTH / max(_BAR_WIDTH, *(rate.sent + rate.withheld for rate in shown))
    width = max(len(one_line(rate.place, 40)) for rate in shown)
    yield format_line(("Messages a minute", "bold"), ", the busiest" if len(rates) > _MAX_MINUTES else "")
    for rate in shown:
        time_without_seconds = format_local_time(rate.minute).rpartition(":")[0]
        yield format_line(
            f"  {time_without_seconds}  {one_line(rate.place, 40):<{width}}  ",
            ("█" * round(rate.sent * scale), "green"),
            ("░" * round(rate.withheld * scale), "red"),
            f" {rate.sent} sent, {rate.withheld} withheld",
        )


def _format_entry(entry: TimelineEntry) -> Iterator[Text]:
    why = entry.why
    if entry.times > 1:
        why += f" ({entry.times} times)"
    yield format_line("  ") + format_log_line(format_local_time(entry.at), entry.kind, entry.place, why)
    text = one_line(entry.excerpt, 4000)
    if len(text) > 240 and entry.kind == "cut":
        # Keep the end of the reply too, because that shows why the guard cut it.
        text = f"{text[:120]} […] {text[-120:]}"
    elif len(text) > 240:
        text = text[:160] + "…"
    if text:
        yield format_line(" " * 6, (f'"{text}"', "dim"))
