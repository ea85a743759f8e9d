"""This module recognises placeholders, such as `N/A` or `<your URL>`, that stand where a fact should be."""

import re

from pydantic import JsonValue

_PLACEHOLDER = re.compile(
    r"""
    # Only punctuation, or a word for nothing
      [-\u2013—?.…_\s]* | x{3,} | null | nil | none | undefined | missing | placeholder | unspecified | empty
    # A word for "not known", perhaps with an explanation: `N/A (no remote)`
    | (?:n/a|n\.a|tbd|tba|todo|fixme|unknown|unavailable
      |not\ (?:yet\ )?(?:available|provided|found|known|set|applicable))
      (?:\ ?[(:,—].* | \ -\ .*)?
    # A slot to fill in: `<your URL>` (but not a link or an email address), `${name}` or `{{name}}`
    | <(?!https?://|[^<>]*@)[^<>]*> | \$?\{\{?[\w\ .-]*\}?\}
    # `[]`, `[your name]` or `insert link here`
    | \[\ *\] | \[[a-z\ _-]+\] | (?:insert|your)[\ _-].*\bhere
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TEMPLATE_URL = re.compile(
    r"""
    # A slot or a gap: `<id>`, `{id}`, `/[id]`, `$ID` or `/...`
      [<{…] | /\[[a-zA-Z_-]+\] | \$[A-Z] | (?<=[/.])\.\.\.(?!\w) | /\.\.\.
    # A segment that names its purpose in capitals: `/OWNER/REPO`
    | [/:](?:OWNER|REPO|REPOSITORY|USER|USERNAME|ORG|TODO|TBD|NUMBER|SHA|
        (?:REPO|USER|PR)[_-](?:NAME|NUMBER))(?:\.git)?(?:/|$)
    # A stock example or a missing value, in any case: `/owner/repo`, `/your-org` or `/undefined`
    | (?i: [/:](?:owner|username)/repo(?:sitory)?(?:\.git)?(?:/|$)
      | [/:]your[_-]?(?:user|name|org|repo|project|domain) | /(?:x{3,}|undefined|null)(?:/|$) )
    """,
    re.VERBOSE,
)


def is_placeholder(value: JsonValue) -> bool:
    """Return whether a value is no real fact. Zero and false are facts, and so is a list or object that holds one."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return all(map(is_placeholder, value))
    if not isinstance(value, str):
        return value is None
    bare = value.strip(" \t\n*`\"'.,")
    return bool(_PLACEHOLDER.fullmatch(bare)) or (
        bare.startswith("http") and " " not in bare and is_template_url(bare)
    )


def is_template_url(url: str) -> bool:
    return bool(_TEMPLATE_URL.search(url))
