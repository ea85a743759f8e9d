"""This module fills the live page's templates. They extend and include those of the offline report."""

import base64
import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from shearpin.core.durations import format_duration
from shearpin.system import home
from shearpin.system.redactor import Redactor
from shearpin.views.html import page
from shearpin.views.html.escape import Redact

_REPORT_PACKAGE = "shearpin.views.html"
_BODY = re.compile(r"<body[^>]*>(.*)</body>", re.DOTALL)


class Part(NamedTuple):
    """A piece of a view, as it stands now."""

    stamp: object
    """A value that changes whenever the piece's markup would, and that is much quicker to get."""
    render: Callable[[], str]

    @property
    def version(self) -> str:
        return hashlib.sha256(repr(self.stamp).encode()).hexdigest()[:16]


def render(template: str, redact: Redact | None = None, /, **values: object) -> str:
    """Fill a template. If the result is a whole HTML document, return only the contents of its `<body>`."""
    markup = page.fill(
        _make_environment().get_template(template), redact or _make_redactor().freeze(), values
    )
    body = _BODY.search(markup)
    return body[1] if body else markup


def render_shell(**values: object) -> str:
    """Return the page itself, which has the style sheet and the script, and into which each view goes."""
    values |= {"sheet": Markup(_read_style()), "script": Markup(read_static("live.js"))}
    # `str` stands in for the redactor, and changes nothing. The view is redacted already, and the secret must stay.
    return page.fill(_make_environment().get_template("shell.html"), str, values)


@cache
def make_policy() -> str:
    """Return the Content Security Policy. It allows the page's own style sheet and script by their hashes."""
    style, script = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for text in (_read_style(), read_static("live.js"))
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; "
        "worker-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


@cache
def read_static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


@cache
def _read_style() -> str:
    return page.read_style() + read_static("live.css")


@cache
def _make_redactor() -> Redactor:
    return Redactor(os.environ, Path(home.locate_state_folder(), "live"))


@cache
def _make_environment() -> Environment:
    loader = ChoiceLoader([PackageLoader(__package__), PackageLoader(_REPORT_PACKAGE)])
    environment = page.make_environment().overlay(loader=loader, auto_reload=False)
    environment.globals = environment.globals | {"format_duration": format_duration}
    return environment
