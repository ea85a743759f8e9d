"""Telling a person, through the destinations in `[review] notify`."""

import os
from contextlib import suppress
from pathlib import Path

from shearpin.core import toml
from shearpin.core.errors import ShearpinError
from shearpin.core.review_spec import ENV, WITHHELD, Review, recorded
from shearpin.core.run_descriptions import effort
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line
from shearpin.loop.review import apprise_sender, escape, rate_limit
from shearpin.loop.review.apprise_sender import AppriseMessage
from shearpin.specfile.load import SIZE_LIMIT
from shearpin.system import extras
from shearpin.system.decoding import read_text
from shearpin.system.redactor import Redactor

_BODY_LIMIT = 1700
"""Bytes. With the title, it fits in one message on Discord."""
_WITHHOLDING = "There were {}. They go on after a quiet minute, and `shearpin status` lists every run."


def require(spec: Spec) -> None:
    if spec.review.notify:
        extras.require("apprise", "notify", "[review] notify")


def obstacles(spec: Spec) -> list[str]:
    """What is already known to keep a notice from being sent, in the words that `notify` would use."""
    return _failures(_resolve(spec)[1])


def secrets(spec: Spec) -> list[str]:
    return [url for url in _resolve(spec)[0].values() if "://" in url]


def notify(spec: Spec, title: str, body: str) -> list[str]:
    """Send one message to each destination. Never raises, and returns what failed, with no URL in it."""
    try:
        require(spec)
        return _send(spec, title, body) if spec.review.notify else []
    except (ShearpinError, OSError) as error:
        return [f"No notice was sent: {error}"]


def announce(state: RunState) -> list[str]:
    """The one message about how a run ended."""
    start, end, delivery = state.start, state.end, state.delivery
    assert end
    # Whoever pressed Ctrl-C knows, and a standing loop that finds all well is no news.
    all_well = end.outcome == "passed" and end.cause == "nothing-to-do"
    if end.cause == "ctrl-c" or (all_well and start.origin.loop):
        return []
    lines = [
        f"{one_line(end.reason, 300)} ({effort(state)})",
        f"Goal: {one_line(start.spec.goal, 300)}",
        state.question and f"The agent asks: {one_line(state.question, 600)}",
        f"Branch: {delivery.branch}" if delivery else None,
        f"Draft: {delivery.draft}" if delivery and delivery.draft else None,
        f"Next: shearpin fleet status {batch}"
        if (batch := start.origin.batch)
        else f"Next: shearpin report {start.run}",
    ]
    title = f"{end.outcome.upper()}: Shearpin run {start.run} in {Path(start.repo).name}"
    return notify(state.spec, title, "\n".join(filter(None, lines)))


def _send(spec: Spec, title: str, body: str) -> list[str]:
    urls, causes = _resolve(spec)
    keys = Redactor(os.environ, Path(spec.source or "loop.toml").parent, secrets(spec))
    title = escape.for_chat(one_line(keys.redact(title)))
    body = head(escape.for_chat(keys.redact(body)), _BODY_LIMIT)
    text, due = f"{title}\n{body}", {}
    for name, url in urls.items():
        ruling = rate_limit.attempt(url, text)
        if ruling.allowed:
            due[name] = AppriseMessage(url, title, body)
            continue
        causes[name] = f"the message was withheld ({ruling.why})"
        if ruling.notice:
            due[name] = AppriseMessage(
                url, "Shearpin is withholding notices", _WITHHOLDING.format(ruling.why)
            )
    for name, why in zip(due, apprise_sender.send(list(due.values())), strict=True):
        if why and name not in causes:
            causes[name] = why
            rate_limit.withdraw(urls[name], text)
    return _failures(causes)


def _failures(causes: dict[str, str]) -> list[str]:
    return [f"Could not notify {name}: {why}." for name, why in causes.items()]


def _resolve(spec: Spec) -> tuple[dict[str, str], dict[str, str]]:
    """The URL of each destination that has one, and why each other has none. Both are by a name that may be shown."""
    urls: dict[str, str] = {}
    causes: dict[str, str] = {}
    for number, written in enumerate(spec.review.notify, 1):
        name, url, why = f"destination {number}", written, ""
        if written.startswith(ENV):
            name, why = written, "that variable is not set"
            url = os.environ.get(written.removeprefix(ENV), "").strip()
        elif written.startswith(WITHHELD):
            url, why = _from_file(spec, written), "its URL is no longer in the spec's file"
        if not url:
            causes[name] = why
        elif url not in urls.values():
            urls[name] = url
    return urls, causes


def _from_file(spec: Spec, withheld: str) -> str:
    with suppress(ShearpinError, ValueError):
        table = toml.loads(read_text(Path(spec.source), SIZE_LIMIT)) if spec.source else {}
        written = Review.model_validate(table.get("review", {})).notify
        return next((url for url in written if recorded(url) == withheld != url), "")
    return ""
