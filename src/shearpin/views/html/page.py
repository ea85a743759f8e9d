"""Filling a template. Every value that it prints is redacted and made inert, so no template can forget to."""

import base64
import hashlib
import shlex
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shearpin.core.text import counted, figure
from shearpin.views import phrases
from shearpin.views.html.escape import Redact, inert

_redact = ContextVar[Redact]("redact")


def render(template: str, redact: Redact, **values: object) -> bytes:
    _redact.set(cache(redact))
    style = (files(__package__) / "templates/style.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    own = {"style": Markup(style), "policy": Markup(policy), "now": datetime.now().isoformat()}
    return _environment().get_template(template).render(values | own).encode()


@cache
def _environment() -> Environment:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"counted": counted, "figure": figure, "local": _local, "quoted": shlex.quote}
    pages.globals["phrases"] = phrases
    return pages


def _printable(value: object) -> object:
    if isinstance(value, Markup | int | float):
        return value
    return Markup(inert(_redact.get()(str(value).replace("\r\n", "\n"))))


def _local(stamp: str, form: str = "%a %d %b %Y, %H:%M %Z") -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime(form)
