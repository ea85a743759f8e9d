"""A guard's post-mortem, on a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from shearpin.core.text import counted, one_line
from shearpin.guard.post_mortem import MinuteRate, PostMortem, TimelineEntry
from shearpin.guard.summary import GuardSummary
from shearpin.views.guard import event_line, local, overview
from shearpin.views.lines import line

_MOST_MOMENTS, _MOST_RATES, _BAR = 40, 12, 30


def as_text(guard: GuardSummary, found: PostMortem) -> Iterator[Text]:
    yield from overview(guard, report=False)
    yield line()
    yield line(("Likely cause", "bold"))
    yield line("  ", one_line(found.cause or "Nothing went wrong that the guard could see.", 600))
    if found.rates:
        yield from (line(), *_rates(found.rates))
    yield line()
    earlier = len(found.timeline) - _MOST_MOMENTS
    yield line(
        ("Timeline", "bold"), f", after {earlier} earlier entries that --json has" if earlier > 0 else ""
    )
    for moment in found.timeline[-_MOST_MOMENTS:]:
        yield from _moment(moment)
    if found.withheld:
        yield line()
        yield line(
            f"{counted(len(found.withheld), 'message')} withheld, and never to be sent. "
            f"`shearpin report {guard.run} --withheld` prints them."
        )


def withheld(found: PostMortem) -> Iterator[Text]:
    for message in found.withheld:
        yield line((f"{local(message.at)}  {one_line(message.place)}: {message.why}", "bold"))
        yield from (line("  ", row) for row in [*message.text.splitlines(), ""])
    if not found.withheld:
        yield line("Nothing was withheld.")


def busiest(rates: Sequence[MinuteRate], most: int) -> list[MinuteRate]:
    """In the order of time."""
    worst = sorted(rates, key=lambda rate: (rate.withheld, rate.sent))[-most:]
    return sorted(worst, key=lambda rate: rate.minute)


def _rates(rates: Sequence[MinuteRate]) -> Iterator[Text]:
    shown = busiest(rates, _MOST_RATES)
    scale = _BAR / max(_BAR, *(rate.sent + rate.withheld for rate in shown))
    width = max(len(one_line(rate.place, 40)) for rate in shown)
    yield line(("Messages a minute", "bold"), ", the busiest" if len(rates) > _MOST_RATES else "")
    for rate in shown:
        yield line(
            f"  {local(rate.minute)[:-3]}  {one_line(rate.place, 40):<{width}}  ",
            ("█" * round(rate.sent * scale), "green"),
            ("░" * round(rate.withheld * scale), "red"),
            f" {rate.sent} sent, {rate.withheld} withheld",
        )


def _moment(moment: TimelineEntry) -> Iterator[Text]:
    times = f" ({moment.times} times)" if moment.times > 1 else ""
    yield line("  ") + event_line(local(moment.at), moment.kind, moment.place, moment.why + times)
    text = one_line(moment.excerpt, 4000)
    if len(text) > 240:
        text = f"{text[:120]} […] {text[-120:]}" if moment.kind == "cut" else text[:160] + "…"
    if text:
        yield line(" " * 6, (f'"{text}"', "dim"))
