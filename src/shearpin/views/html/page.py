"""This module fills a template. It redacts and escapes every value that is printed, so that no template can forget to."""

import base64
import hashlib
import shlex
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from shearpin.core.text import format_count, format_number
from shearpin.views import phrases
from shearpin.views.failures import describe_failure
from shearpin.views.html import prose
from shearpin.views.html.escape import Redact, escape_attribute, escape_text

_redact = ContextVar[Redact]("redact")


def render(template: str, redact: Redact, **values: object) -> bytes:
    return fill(make_environment().get_template(template), redact, values).encode()


def fill(template: Template, redact: Redact, values: dict[str, object]) -> str:
    """Fill a template of `make_environment`, or of a Jinja environment that is derived from it."""
    _redact.set(cache(redact))
    style = read_style()
    # The Content Security Policy allows this one style sheet, by its hash, and nothing else.
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    common_values = {"style": Markup(style), "policy": Markup(policy), "now": datetime.now().isoformat()}
    return template.render(values | common_values)


@cache
def read_style() -> str:
    return (files(__package__) / "templates/style.css").read_text(encoding="utf-8")


@cache
def make_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_make_safe,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "attribute": lambda text: Markup(escape_attribute(_redact.get()(text))),
        "folded": lambda text, *limit: prose.fold_if_long(_redact_text(text), *limit),
        "format_count": format_count,
        "format_number": format_number,
        "local": _format_local_time,
        "prose": lambda text: prose.format_code_spans(_redact_text(text)),
        "quoted": shlex.quote,
    }
    environment.globals |= {"phrases": phrases, "describe_failure": describe_failure}
    return environment


def _make_safe(value: object) -> object:
    """Redact and escape a value. Jinja calls this for every value that a template prints."""
    if isinstance(value, Markup | int | float):
        return value
    return Markup(escape_text(_redact_text(value)))


def _redact_text(value: object) -> str:
    return _redact.get()(str(value).replace("\r\n", "\n"))


def _format_local_time(timestamp: str, form: str = "%a %d %b %Y, %H:%M %Z") -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(form)
