"""A guard for a person: its start, its news, its row in `status`, and its post-mortem."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from shearpin.core.text import counted, one_line
from shearpin.guard.happenings import Happening
from shearpin.guard.postmortem import Moment, PostMortem
from shearpin.guard.routes import ROUTES
from shearpin.guard.summary import Guard
from shearpin.views import phrases
from shearpin.views.lines import field, line
from shearpin.views.listing import table

_STYLES = {"breaker": "yellow", "cut": "yellow", "refused": "red", "restart": "yellow", "stop": "red"}
_STYLES |= {"warning": "yellow"}
_MOST_MOMENTS, _MOST_RATES, _BAR = 40, 12, 30


def news_lines(news: Happening, guard: Guard, token: str, host: str) -> Iterator[Text]:
    """What a person at the terminal would want to see as it happens. `token` is where the token is."""
    if news.kind == "started":
        yield from _opening(guard, token, host)
    elif news.kind == "ended":
        yield from (_outcome(guard), field("Seen", _counts(guard)), *_next_steps(guard, report=True))
    elif news.kind in _STYLES and news.kind != "stop":
        yield _event(time.strftime("%H:%M:%S", time.localtime(news.at)), news.kind, news.place, news.why)


def _opening(guard: Guard, token: str, host: str) -> Iterator[Text]:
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


def listing(guards: Sequence[Guard]) -> str:
    headings = ("GUARD", "OUTCOME", "SENT", "WITHHELD", "CUTS", "NO TRAFFIC ON", "COMMAND")
    return table(headings, [_row(guard) for guard in guards])


def overview(guard: Guard, *, report: bool = True) -> Iterator[Text]:
    yield field("Guard", f"{guard.run} at {guard.url}, started {_local(guard.started)}")
    yield field("Command", guard.command or "none")
    yield _outcome(guard)
    yield field("Seen", _counts(guard))
    for number, (name, route) in enumerate(guard.routes.items()):
        seen = (counted(route.requests, "request"), "") if route.requests else ("no traffic", "yellow")
        yield line((f"{'' if number else 'Routes':<9}", "bold"), f"{name:<11}", seen)
    if off := [safeguard.name for safeguard in guard.safeguards if not safeguard.on]:
        yield field("Off", ", ".join(off))
    yield from (field("Warning", one_line(warning, 400)) for warning in guard.warnings)
    yield from _next_steps(guard, report)


def post_mortem(guard: Guard, found: PostMortem) -> Iterator[Text]:
    yield from overview(guard, report=False)
    yield line()
    yield line(("Likely cause", "bold"))
    yield line("  ", one_line(found.cause or "Nothing went wrong that the guard could see.", 600))
    if found.rates:
        worst = sorted(found.rates, key=lambda rate: (rate.withheld, rate.sent))[-_MOST_RATES:]
        scale = min(1, _BAR / max(rate.sent + rate.withheld for rate in worst))
        width = max(len(one_line(rate.place, 40)) for rate in worst)
        yield line()
        yield line(("Messages a minute", "bold"), ", the busiest" if len(found.rates) > _MOST_RATES else "")
        for rate in sorted(worst, key=lambda rate: rate.minute):
            bars = ("█" * round(rate.sent * scale), "green"), ("░" * round(rate.withheld * scale), "red")
            place = one_line(rate.place, 40).ljust(width)
            yield line(
                f"  {_local(rate.minute)[:-3]}  {place}  ",
                *bars,
                f" {rate.sent} sent, {rate.withheld} withheld",
            )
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
        yield line((f"{_local(message.at)}  {one_line(message.place)}: {message.why}", "bold"))
        yield from (line("  ", row) for row in [*message.text.splitlines(), ""])
    if not found.withheld:
        yield line("Nothing was withheld.")


def _outcome(guard: Guard) -> Text:
    return line((f"{guard.outcome.capitalize():<8} ", f"bold {phrases.style(guard.outcome)}"), guard.reason)


def _safeguards(guard: Guard) -> Iterator[Text]:
    for safeguard in guard.safeguards:
        state = ("on   ", "green") if safeguard.on else ("off  ", "yellow")
        yield line("  ", state, f"{safeguard.name:<19}", safeguard.says)


def _row(guard: Guard) -> tuple[str, ...]:
    idle = "ANY ROUTE" if len(guard.idle_routes) == len(guard.routes) else ",".join(guard.idle_routes) or "-"
    counts = (str(guard.counts[name]) for name in ("sent", "withheld", "cuts"))
    return (
        guard.run,
        guard.outcome + ", latched" * guard.latched,
        *counts,
        idle,
        one_line(guard.command or "-", 40),
    )


def _counts(guard: Guard) -> str:
    counts = guard.counts
    said = f"{counted(counts['sent'], 'message')} sent, {counts['withheld']} withheld; "
    said += f"{counts['cuts']} of {counts['replies'] + counts['cuts']} model replies cut"
    return said + "".join(
        f"; {counted(counts[f'{n}s'], n)}" for n in ("refusal", "restart") if counts[f"{n}s"]
    )


def _next_steps(guard: Guard, report: bool) -> Iterator[Text]:
    steps = []
    if report and (guard.latched or any(guard.counts[name] for name in ("withheld", "cuts", "restarts"))):
        steps.append(f"`shearpin report {guard.run}` says what happened")
    if guard.latched:
        steps.append(f"it is latched, and will not start until `shearpin release {guard.run}`")
    return (field("" if number else "Next", step) for number, step in enumerate(steps))


def _moment(moment: Moment) -> Iterator[Text]:
    times = f" ({moment.times} times)" if moment.times > 1 else ""
    yield line("  ") + _event(_local(moment.at), moment.kind, moment.place, moment.why + times)
    text = one_line(moment.excerpt, 4000)
    if text:
        shown = (
            text
            if len(text) <= 240
            else f"{text[:120]} […] {text[-120:]}"
            if moment.kind == "cut"
            else text[:160] + "…"
        )
        yield line(" " * 6, (f'"{shown}"', "dim"))


def _event(when: str, kind: str, place: str, why: str) -> Text:
    said = ": ".join(filter(None, [one_line(place, 60), one_line(why, 400)]))
    return line(
        (when, "dim"), "  ", (kind.ljust(9 if said else 0), _STYLES.get(kind, "")), said and f" {said}"
    )


def _local(stamp: str) -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime("%b %d %H:%M:%S")
