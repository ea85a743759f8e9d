"""This module sends notifications to the destinations in `[review] notify`.

A destination's URL is a secret. So a message about a destination calls it `env:NAME` or `destination 2`.
"""

import os
from contextlib import suppress
from pathlib import Path

from shearpin.core import toml
from shearpin.core.consent.offers import find_pending_consent
from shearpin.core.errors import ShearpinError
from shearpin.core.measuring.descriptions import describe_final_gain
from shearpin.core.review_spec import ENV_PREFIX, WITHHELD, Review, withhold_url
from shearpin.core.run_descriptions import describe_effort
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line
from shearpin.loop.review import apprise_sender, escape
from shearpin.loop.review.apprise_sender import AppriseMessage
from shearpin.specfile.load import SIZE_LIMIT
from shearpin.system import extras
from shearpin.system.decoding import read_text
from shearpin.system.redactor import Redactor

_BODY_LIMIT = 1700
"""The limit in bytes. With the title, a body of this size fits in one message on Discord."""
_RATE_LIMIT_NOTICE = "There were {}. They go on after a quiet minute, and `shearpin status` lists every run."
"""The message that is sent in place of a withheld one. The placeholder takes the rate limit's reason."""


def require_apprise(spec: Spec) -> None:
    if spec.review.notify:
        extras.require("apprise", "notify", "[review] notify")


def find_obstacles(spec: Spec) -> list[str]:
    """Return the failures that are known before anything is sent, worded as `notify` would word them."""
    _, reasons = _resolve_destinations(spec)
    return _format_failures(reasons)


def list_secret_urls(spec: Spec) -> list[str]:
    """Return the URLs of the destinations, so that they can be redacted."""
    urls, _ = _resolve_destinations(spec)
    return [url for url in urls.values() if "://" in url]


def notify(spec: Spec, title: str, body: str) -> list[str]:
    """Send one message to each destination. Never raise, but return a line for each failure, with no URL in it."""
    if not spec.review.notify:
        return []
    try:
        require_apprise(spec)
        return _send(spec, title, body)
    except (ShearpinError, OSError) as error:
        return [f"No notice was sent: {error}"]


def announce_end(state: RunState) -> list[str]:
    """Send the one notification about how a run ended, and return the failures."""
    start, end, delivery = state.start, state.end, state.delivery
    assert end
    # Send nothing after Ctrl-C, because the person knows already, or when a standing loop found nothing to do.
    had_nothing_to_do = end.outcome == "passed" and end.cause == "nothing-to-do"
    if end.cause == "ctrl-c" or (had_nothing_to_do and start.origin.loop):
        return []
    lines = [
        f"{one_line(end.reason, 300)} ({describe_effort(state)})",
        f"Goal: {one_line(start.spec.goal, 300)}",
    ]
    # The reason for a pass states the gain already.
    if end.outcome != "passed" and (gain := describe_final_gain(state)):
        lines.append(f"Figure: {gain}")
    if state.question:
        lines.append(f"The agent asks: {one_line(state.question, 600)}")
    if pending := find_pending_consent(state):
        lines.append(f"To see and allow {pending.name}'s changes to tests or checks: {pending.command}")
    if delivery:
        lines.append(f"Branch: {delivery.branch}")
    if delivery and delivery.draft:
        lines.append(f"Draft: {delivery.draft}")
    if start.origin.batch:
        lines.append(f"Next: shearpin fleet status {start.origin.batch}")
    else:
        lines.append(f"Next: shearpin report {start.run}")
    title = f"{end.outcome.upper()}: Shearpin run {start.run} in {Path(start.repo).name}"
    return notify(state.spec, title, "\n".join(lines))


def _send(spec: Spec, title: str, body: str) -> list[str]:
    """Send the message to each destination whose rate limit allows it, and return a line for each failure."""
    urls, reasons = _resolve_destinations(spec)
    redactor = Redactor(os.environ, Path(spec.source or "loop.toml").parent, list_secret_urls(spec))
    title = escape.for_chat(one_line(redactor.redact(title)))
    body = head(escape.for_chat(redactor.redact(body)), _BODY_LIMIT)
    text, messages = f"{title}\n{body}", {}
    from shearpin.loop.review import rate_limit

    for name, url in urls.items():
        ruling = rate_limit.attempt(url, text)
        if ruling.allowed:
            messages[name] = AppriseMessage(url, title, body)
            continue
        reasons[name] = f"the message was withheld ({ruling.why})"
        if ruling.notice:
            messages[name] = AppriseMessage(
                url, "Shearpin is withholding notices", _RATE_LIMIT_NOTICE.format(ruling.why)
            )
    for name, why in zip(messages, apprise_sender.send(list(messages.values())), strict=True):
        if why and name not in reasons:
            reasons[name] = why
            rate_limit.withdraw(urls[name], text)
    return _format_failures(reasons)


def _format_failures(reasons: dict[str, str]) -> list[str]:
    return [f"Could not notify {name}: {why}." for name, why in reasons.items()]


def _resolve_destinations(spec: Spec) -> tuple[dict[str, str], dict[str, str]]:
    """Return the URL of each destination that has one, and the reason why each other destination has none.

    The keys of both are names that are safe to show.
    """
    urls: dict[str, str] = {}
    reasons: dict[str, str] = {}
    for number, destination in enumerate(spec.review.notify, 1):
        name, url, why = f"destination {number}", destination, ""
        if destination.startswith(ENV_PREFIX):
            name, why = destination, "that variable is not set"
            url = os.environ.get(destination.removeprefix(ENV_PREFIX), "").strip()
        elif destination.startswith(WITHHELD):
            # This spec was read from a journal, which stores only a digest of each URL.
            url, why = _find_url_in_spec_file(spec, destination), "its URL is no longer in the spec's file"
        if not url:
            reasons[name] = why
        elif url not in urls.values():
            urls[name] = url
    return urls, reasons


def _find_url_in_spec_file(spec: Spec, withheld: str) -> str:
    """Return the URL in the spec's file that `withheld` stands for, or "" if the file no longer has that
    URL.

    `withheld` is the digest that the journal stores in place of the URL.
    """
    if not spec.source:
        return ""
    with suppress(ShearpinError, ValueError):
        table = toml.loads(read_text(Path(spec.source), SIZE_LIMIT))
        for url in Review.model_validate(table.get("review", {})).notify:
            if url != withheld and withhold_url(url) == withheld:
                return url
    return ""
