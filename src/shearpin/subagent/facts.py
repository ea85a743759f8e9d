"""Finding a URL or a named field in a result."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import JsonValue

from shearpin.core.text import one_line
from shearpin.subagent.placeholders import is_placeholder, is_template_url
from shearpin.subagent.result_parser import SubagentResult, name_of, text_of

URL = re.compile(
    r"\b(?:(?:https?|ssh|git)://|git@)(?:<[\w -]+>|(?<=/)\[[\w:-]+\]|[^\s<>\[\]\"`|\\。、,])+", re.IGNORECASE
)
_EXAMPLE = re.compile(r"[/.@]example\.(?:com|org|net)\b|/(?:user|org)/repo(?:\.git|/|$)")


@dataclass(frozen=True)
class FoundFact:
    value: JsonValue
    caveat: str | None = None


@dataclass(frozen=True)
class MissingFact:
    why: str


def labelled(result: SubagentResult, name: str, last_words: Collection[str]) -> str | None:
    """What the result itself offers as the fact. If that is `N/A`, a link to some manual must not stand in for it."""
    values = result.values(name) or [
        field.value for field in result.fields if field.name and field.name[-1] in last_words
    ]
    return text_of(values) if values else None


def find_url(result: SubagentResult) -> FoundFact | MissingFact:
    offered = labelled(result, "url", ("url", "urls"))
    urls = [_trimmed(url) for url in URL.findall(result.text if offered is None else offered)]
    for url in urls:
        if _has_host(url) and not is_template_url(url):
            return FoundFact(url, "it looks like an example" if _EXAMPLE.search(url) else None)
    if urls:
        return MissingFact(
            f"{quoted(urls[0])} is {'a placeholder' if is_template_url(urls[0]) else 'not a URL'}"
        )
    return MissingFact("the result holds no URL" if offered is None else f"{quoted(offered)} is not a URL")


def find_field(result: SubagentResult, name: str) -> FoundFact | MissingFact:
    values = result.values(name)
    if real := [value for value in values if not is_placeholder(value)]:
        return FoundFact(real[-1])
    if values:
        text = text_of(values[-1])
        return MissingFact(f"{quoted(text)} is a placeholder" if text.strip() else "it is empty")
    wanted = name_of(name)
    deeper = next((field.name for field in result.fields if field.name[-len(wanted) :] == wanted), None)
    return MissingFact(
        "the result has no such field" + (f", though it has {'.'.join(deeper)}" if deeper else "")
    )


def quoted(text: str) -> str:
    return f'"{one_line(text, 120)}"'


def _trimmed(url: str) -> str:
    """Without the punctuation of the sentence or the Markdown around it."""
    if url.endswith("..."):
        return url
    bare = url.rstrip(".;:!?*')")
    return bare + ")" * min(bare.count("(") - bare.count(")"), url[len(bare) :].count(")"))


def _has_host(url: str) -> bool:
    if url.startswith("git@"):
        return bool(re.fullmatch(r"git@[\w.-]+:.+", url))
    try:
        return bool(re.fullmatch(r"[\w:][\w.:-]*", urlsplit(url).hostname or ""))
    except ValueError:
        return False
