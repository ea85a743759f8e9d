"""This module finds a URL or a named field in a sub-agent's result.

A field's name is the tuple of the words in its path. So `pullRequest.url` and `Pull request URL` both
have the name `("pull", "request", "url")`.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import JsonValue

from shearpin.core.text import one_line
from shearpin.subagent.placeholders import is_placeholder, is_template_url
from shearpin.subagent.result_parser import SubagentResult, flatten_to_text, split_name

# This matches a URL or a `git@host:path` address. It includes placeholders such as `<owner>` and `/[repo]`, so
# that a template is seen whole and can be refused.
URL = re.compile(
    r"\b(?:(?:https?|ssh|git)://|git@)(?:<[\w -]+>|(?<=/)\[[\w:-]+\]|[^\s<>\[\]\"`|\\。、,])+", re.IGNORECASE
)
_EXAMPLE = re.compile(r"[/.@]example\.(?:com|org|net)\b|/(?:user|org)/repo(?:\.git|/|$)")
"""Matches a URL that looks made up, such as `https://example.com` or `https://github.com/user/repo`."""


@dataclass(frozen=True)
class FoundFact:
    value: JsonValue
    caveat: str | None = None
    """A warning that the value could not be verified, or may be made up."""


@dataclass(frozen=True)
class MissingFact:
    why: str


def find_labelled_value(result: SubagentResult, name: str, last_words: Collection[str]) -> str | None:
    """Return the text of the fields called `name`, or None if the result has no such field.

    If no field has exactly that name, fields whose names end in one of `last_words` count too. The caller
    searches the whole result only after None. When a result says `URL: N/A`, a link to some manual
    elsewhere in it must not count as the URL.
    """
    values = result.find_values(name) or [
        field.value for field in result.fields if field.name and field.name[-1] in last_words
    ]
    if not values:
        return None
    return flatten_to_text(values)


def find_url(result: SubagentResult) -> FoundFact | MissingFact:
    labelled = find_labelled_value(result, "url", ("url", "urls"))
    text = result.text if labelled is None else labelled
    urls = [_trim_url(url) for url in URL.findall(text)]
    for url in urls:
        if _has_host(url) and not is_template_url(url):
            if _EXAMPLE.search(url):
                return FoundFact(url, "it looks like an example")
            return FoundFact(url)
    if urls and is_template_url(urls[0]):
        return MissingFact(f"{quote(urls[0])} is a placeholder")
    if urls:
        return MissingFact(f"{quote(urls[0])} is not a URL")
    if labelled is None:
        return MissingFact("the result holds no URL")
    return MissingFact(f"{quote(labelled)} is not a URL")


def find_field(result: SubagentResult, name: str) -> FoundFact | MissingFact:
    values = result.find_values(name)
    if real := [value for value in values if not is_placeholder(value)]:
        return FoundFact(real[-1])
    if values:
        text = flatten_to_text(values[-1])
        if text.strip():
            return MissingFact(f"{quote(text)} is a placeholder")
        return MissingFact("it is empty")
    wanted = split_name(name)
    # Look for a field whose name ends in the wanted one, such as `pr.title` for `title`, to offer as a hint.
    nested = next((field.name for field in result.fields if field.name[-len(wanted) :] == wanted), None)
    if nested:
        return MissingFact(f"the result has no such field, though it has {'.'.join(nested)}")
    return MissingFact("the result has no such field")


def quote(text: str) -> str:
    return f'"{one_line(text, 120)}"'


def _trim_url(url: str) -> str:
    """Return the URL without the sentence's punctuation or the Markdown after it."""
    if url.endswith("..."):
        # Keep an ellipsis, which shows that the URL is incomplete.
        return url
    bare = url.rstrip(".;:!?*')")
    # Put back the closing brackets that match opening ones inside the URL.
    return bare + ")" * min(bare.count("(") - bare.count(")"), url[len(bare) :].count(")"))


def _has_host(url: str) -> bool:
    if url.startswith("git@"):
        return bool(re.fullmatch(r"git@[\w.-]+:.+", url))
    try:
        return bool(re.fullmatch(r"[\w:][\w.:-]*", urlsplit(url).hostname or ""))
    except ValueError:
        return False
