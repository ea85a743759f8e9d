"""The repositories of a batch, from flags and from a file, as people really list them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line, plain
from shearpin.system.decoding import read_text

MOST_REPOS = 2000
"""One batch's history must stay within Temporal's limits."""
SIZE_LIMIT = 1_000_000
_LONGEST = 500
_REMOTE = re.compile(r"[A-Za-z][\w+.-]*://[^\s,;\"]+|(?:[\w.+-]+@)?[\w.-]+:(?!:)[^\s,;\"]+")
_HEADING = re.compile(r"(?i)(clone|ssh|git|repo|repository)?[ _]?(urls?|repos?|repository|repositories)")
_BLANK = " \t\u00a0\u200b\u3000\ufeff"


def collect(given: Iterable[str], files: Iterable[Path]) -> list[str]:
    """In order, each repository once."""
    named = [_checked(each, Path.cwd(), "--repo") for each in given]
    named += [_checked(each, path.parent, f"{path}:{n}") for path in files for n, each in _listed(path)]
    unique: dict[str, str] = {}
    for address in named:
        unique.setdefault(identity(address), address)
    if not unique:
        raise UsageError("there is no repository; name some with --repo URL, or list them in --repos FILE")
    if len(unique) > MOST_REPOS:
        raise UsageError(
            f"a batch takes {MOST_REPOS:,} repositories, and this has {len(unique):,}; split the list"
        )
    return list(unique.values())


def identity(address: str) -> str:
    """The same for the usual spellings of one repository."""
    if (path := address.removeprefix("file://")).startswith("/"):
        return os.path.normpath(path)
    found = re.fullmatch(
        r"(?:[\w+.-]+://)?(?:[^/@]+@)?([^/:]+(?::[0-9]+(?=/))?)[:/]*(.*?)(?:\.git)?/*", address
    )
    return f"{found[1].lower()}/{found[2]}" if found else address


def _listed(path: Path) -> Iterator[tuple[int, str]]:
    """One a line. A spreadsheet adds a heading, quotes and empty cells, and a Markdown list adds bullets."""
    first = True
    for number, line in enumerate(read_text(path, SIZE_LIMIT).split("\n"), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip(_BLANK + ",;")
        line = re.sub(r"^[-*]\s+", "", line).strip(_BLANK + "\"'`\u201c\u201d\u2018\u2019")
        if line and not (first and _HEADING.fullmatch(line) and not (path.parent / line).is_dir()):
            yield number, line
        first = first and not line


def _checked(written: str, folder: Path, place: str) -> str:
    address = written.strip(_BLANK)
    if re.match(r"(?i)https?://[^/]*@|[\w+.-]+://[^/@]*:[^/@]*@", address):
        # It is not quoted, since it may hold a token.
        raise UsageError(
            f"{place}: the address has a user or a password in it, which Temporal would keep; leave that out, "
            "and give the workers a credential helper or an SSH key"
        )
    usable = 0 < len(address) <= _LONGEST and address == plain(address) and not re.search(r"^-|\n", address)
    if usable and _REMOTE.fullmatch(address):
        return address
    # A folder need only be on the workers, unless it is named from here.
    path = os.path.expanduser(address)
    if usable and (os.path.isabs(path) or os.path.isdir(folder / path)):
        return path if os.path.isabs(path) else os.path.abspath(folder / path)
    raise UsageError(
        f"{place}: {one_line(written, 100)!r} is not a repository's address, nor a folder; write one to "
        "a line and nothing else, as `git clone` takes it"
    )
