"""Read the addresses of a batch's repositories from flags and files. A file may be pasted from a
spreadsheet.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line, strip_controls
from shearpin.system.decoding import read_text

MAX_REPOS = 2000
"""This limit keeps one batch's history within what Temporal, the fleet's workflow server, allows."""
_MAX_FILE_BYTES = 1_000_000
_MAX_ADDRESS_LENGTH = 500
# This matches a URL such as `https://host/repo.git`, or an SSH address such as `git@host:owner/repo.git`.
_REMOTE = re.compile(r"[A-Za-z][\w+.-]*://[^\s,;\"]+|(?:[\w.+-]+@)?[\w.-]+:(?!:)[^\s,;\"]+")
# This matches the heading of a spreadsheet's column, such as `Clone URL` or `repositories`.
_HEADING = re.compile(r"(?i)(clone|ssh|git|repo|repository)?[ _]?(urls?|repos?|repository|repositories)")
# This splits an address into its host (with any port) and its path. It drops the scheme, the user and `.git`.
_HOST_AND_PATH = re.compile(r"(?:[\w+.-]+://)?(?:[^/@]+@)?([^/:]+(?::[0-9]+(?=/))?)[:/]*(.*?)(?:\.git)?/*")
# This matches `https://user@host`, or `user:password@` after any scheme. A plain `ssh://git@host` is allowed.
_CREDENTIALS = re.compile(r"(?i)https?://[^/]*@|[\w+.-]+://[^/@]*:[^/@]*@")
_BLANK = " \t\u00a0\u200b\u3000\ufeff"


def collect_addresses(from_flags: Iterable[str], files: Iterable[Path]) -> list[str]:
    """Return the addresses in the order that they were named, with each repository once."""
    addresses = [_validate_address(text, Path.cwd(), "--repo") for text in from_flags]
    for path in files:
        for number, text in _read_list(path):
            addresses.append(_validate_address(text, path.parent, f"{path}:{number}"))
    unique: dict[str, str] = {}
    for address in addresses:
        unique.setdefault(normalise_address(address), address)
    if not unique:
        raise UsageError("there is no repository; name some with --repo URL, or list them in --repos FILE")
    if len(unique) > MAX_REPOS:
        raise UsageError(
            f"a batch can have at most {MAX_REPOS:,} repositories, and this has {len(unique):,}; split the list"
        )
    return list(unique.values())


def normalise_address(address: str) -> str:
    """Return a text that is the same for all the usual spellings of one repository's address."""
    if (path := address.removeprefix("file://")).startswith("/"):
        return os.path.normpath(path)
    match = _HOST_AND_PATH.fullmatch(address)
    return f"{match[1].lower()}/{match[2]}" if match else address


def _read_list(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line's number and address.

    Remove `#` comments, the heading, quotes and empty cells that a spreadsheet adds, and Markdown's bullets.
    """
    is_first_line = True
    for number, line in enumerate(read_text(path, _MAX_FILE_BYTES).split("\n"), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip(_BLANK + ",;")
        line = re.sub(r"^[-*]\s+", "", line).strip(_BLANK + "\"'`\u201c\u201d\u2018\u2019")
        is_heading = is_first_line and _HEADING.fullmatch(line) and not (path.parent / line).is_dir()
        if line and not is_heading:
            yield number, line
        is_first_line = is_first_line and not line


def _validate_address(text: str, folder: Path, source: str) -> str:
    """Return the address, with a relative path resolved from `folder`. `source` names its flag or line in errors."""
    address = text.strip(_BLANK)
    if _CREDENTIALS.match(address):
        # The message does not quote the address, since the address may hold a token.
        raise UsageError(
            f"{source}: the address has a user or a password in it, which Temporal would keep; leave that out, "
            "and give the workers a credential helper or an SSH key"
        )
    is_well_formed = (
        0 < len(address) <= _MAX_ADDRESS_LENGTH
        and address == strip_controls(address)
        and not re.search(r"^-|\n", address)
    )
    if is_well_formed and _REMOTE.fullmatch(address):
        return address
    # An absolute path need only exist on the workers. A relative path must exist here.
    path = os.path.expanduser(address)
    if is_well_formed and os.path.isabs(path):
        return path
    if is_well_formed and os.path.isdir(folder / path):
        return os.path.abspath(folder / path)
    raise UsageError(
        f"{source}: {one_line(text, 100)!r} is not a repository's address, nor a folder; write one to "
        "a line and nothing else, as `git clone` takes it"
    )
