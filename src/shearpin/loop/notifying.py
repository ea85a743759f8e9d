"""Telling a person, through the destinations in `[review] notify`."""

import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path

from shearpin.core import disarming
from shearpin.core.errors import MachineError, ShearpinError
from shearpin.core.review_spec import ENV, WITHHELD, recorded
from shearpin.core.spec import Spec
from shearpin.core.text import head, one_line
from shearpin.specfile.load import load
from shearpin.system import apprising
from shearpin.system.keys import Keys

_BODY_LIMIT = 1500
"""Bytes. With the title, it fits in one message on Discord, whose limit is the lowest."""


def require(spec: Spec) -> None:
    if spec.review.notify and not importlib.util.find_spec("apprise"):
        raise MachineError(
            "[review] notify needs the `notify` extra, shearpin[notify]. In your clone of Shearpin, run "
            f'`{sys.executable} -m pip install ".[notify]"`'
        )


def notify(spec: Spec, title: str, body: str) -> list[str]:
    """Send one message to each destination. Never raises, and returns what failed, with no URL in it."""
    try:
        require(spec)
        return _send(spec, title, body) if spec.review.notify else []
    except (ShearpinError, OSError) as error:
        return [f"No notice was sent: {error}"]


def _send(spec: Spec, title: str, body: str) -> list[str]:
    urls, failures = _resolve(spec)
    keys = Keys(os.environ, Path(spec.source or "loop.toml").parent, urls.values())
    title = disarming.for_chat(one_line(keys.redact(title)))
    body = head(disarming.for_chat(keys.redact(body)), _BODY_LIMIT)
    if urls:
        failures |= dict(zip(urls, apprising.send(list(urls.values()), title, body), strict=True))
    return [f"No notice went to {name}: {why}." for name, why in failures.items() if why]


def _resolve(spec: Spec) -> tuple[dict[str, str], dict[str, str | None]]:
    """The URL of each destination that has one, and what is wrong with each other. Both are by a safe name."""
    urls: dict[str, str] = {}
    failures: dict[str, str | None] = {}
    for number, written in enumerate(spec.review.notify, 1):
        name, url, why = f"destination {number}", written, None
        if written.startswith(ENV):
            name, url, why = (
                written,
                os.environ.get(written.removeprefix(ENV), ""),
                "that variable is not set",
            )
        elif written.startswith(WITHHELD):
            url, why = _from_file(spec, written), "its URL is no longer in the spec's file"
        if not url.strip():
            failures[name] = why
        elif url.strip() not in urls.values():
            urls[name] = url.strip()
    return urls, failures


def _from_file(spec: Spec, withheld: str) -> str:
    with suppress(ShearpinError):
        written = load(Path(spec.source), {}).review.notify if spec.source else ()
        return next((url for url in written if recorded(url) == withheld != url), "")
    return ""
