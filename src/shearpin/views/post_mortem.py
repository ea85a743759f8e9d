"""This module formats a guard's post-mortem for a terminal: the likely cause, the message rates and a timeline."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from shearpin.core.summary import format_timestamp
from shearpin.core.text import format_count, one_line
from shearpin.guard.events import GuardEvent
from shearpin.guard.post_mortem import MinuteRate, PostMortem, TimelineEntry, build_post_mortem
from shearpin.guard.summary import GuardSummary
from shearpin.views.guard import format_local_time, format_log_line, format_overview
from shearpin.views.lines import format_line

_MAX_TIMELINE_ENTRIES = 40
_MAX_MINUTES = 12
_BAR_WIDTH = 30


def format_post_mortem(guard: GuardSummary, log: Sequence[GuardEvent], is_gone: bool) -> Iterator[Text]:
    """Yield the post-mortem's lines.

    Pass `is_gone` if the guard's records will be deleted before anyone reads the lines, as in the demo.
    No command is then suggested, because none would work.
    """
    report, guard = build_post_mortem(log), prepare_summary(guard, log, is_gone)
    yield from format_overview(guard, suggest_report=False, period=describe_period(log))
    yield format_line()
    yield format_line(("Likely cause", "bold"))
    yield format_line("  ", one_line(report.cause or "Nothing went wrong that the guard could see.", 600))
    if report.flood_began:
        yield format_line(f"  The flood began on {format_local_time(report.flood_began)}.")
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
        sentence = f"{format_count(len(report.withheld), 'message')} withheld, and never to be sent."
        if not is_gone:
            sentence += f" `shearpin report {guard.run} --withheld` prints them."
        yield format_line(sentence)


def prepare_summary(guard: GuardSummary, log: Sequence[GuardEvent], is_gone: bool) -> GuardSummary:
    """Return the summary that heads a post-mortem. Like the rest of the post-mortem, it counts the whole
    log.
    """
    return guard.with_counts_of(log).model_copy(update={"latched": guard.latched and not is_gone})


def describe_period(log: Sequence[GuardEvent]) -> str:
    """Say which time the log covers, or return "" if it begins with the guard's latest start."""
    later_starts = sum(event.kind == "started" for event in log[1:])
    if not later_starts:
        return ""
    return f"in {later_starts + 1} starts since {format_local_time(format_timestamp(log[0].at))}"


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
