"""This module renders and saves the page that `--html` asks for. It never replaces a file of the user's."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shearpin.cli.plain_output import print_text
from shearpin.core.errors import UsageError
from shearpin.guard.folder import GuardFolder
from shearpin.loop.review.run_secrets import make_run_redactor
from shearpin.loop.run_folder import RunFolder
from shearpin.system.files import write_durably
from shearpin.system.redactor import Redactor

# This matches the start of a page that Shearpin wrote (see `views/html/templates/page.html`).
_PAGE_START = re.compile(
    '<!doctype html>\n.*"Content-Security-Policy".*\n<title>[^<]* · Shearpin</title>\n'.encode(), re.DOTALL
)
_DIGEST = re.compile(rb"<!-- sha256 [0-9a-f]{64} -->\n")


def render_page(folder: RunFolder | GuardFolder, is_gone: bool = False) -> bytes:
    """Return the page of a run or a guard. `is_gone` is for the demo's guard, which is deleted afterwards."""
    # These imports are here because jinja2 and the lexers are slow to load, and only a page needs them.
    from shearpin.views.html.guard import render_guard_page
    from shearpin.views.html.run import render_run_page

    if isinstance(folder, GuardFolder):
        guard = folder.load_status()
        return render_guard_page(
            guard, list(folder.read_log()), Redactor(os.environ, Path(guard.repo or ".")).redact, is_gone
        )
    state, run = folder.load_status()
    redactor, notes = make_run_redactor(state, folder.store), folder.read_notes()
    return render_run_page(state, run, folder.store, folder.verdicts, notes, redactor.redact)


def refuse_to_replace(name: str) -> None:
    """Raise if a page saved under this name would replace a file that Shearpin did not write."""
    path = Path(os.path.expanduser(name))
    if name == "-" or _has_no_content(path):
        return
    with _explain_write_errors(name):
        if _is_unedited_page(path):
            return
    raise UsageError(
        f"{name!r} exists, and is not a page as Shearpin wrote it; give --html another name, or delete that file"
    )


def save_page(page: bytes, name: str) -> None:
    if name == "-":
        sys.stdout.buffer.write(_add_digest(page))
        return
    refuse_to_replace(name)
    path = os.path.expanduser(name)
    with _explain_write_errors(name):
        if _has_no_content(Path(path)):
            _write_new(path, _add_digest(page))
        else:
            write_durably(Path(path).resolve(), _add_digest(page), os.stat(path).st_mode & 0o777)
    print_text(f"Wrote {Path(path).absolute().as_uri()}", err=True)


def _has_no_content(path: Path) -> bool:
    """Return True for a missing file, an empty file such as `mktemp` makes, a pipe or a device."""
    return not os.path.isfile(path) or path.stat().st_size == 0


def _write_new(path: str, page: bytes) -> None:
    try:
        with open(path, "wb") as file:
            file.write(page)
    except OSError:
        # Empty the file. Otherwise the next try would mistake the half-written page for one that a person had
        # edited, and refuse to replace it.
        with suppress(OSError):
            os.truncate(path, 0)
        raise


def _add_digest(page: bytes) -> bytes:
    """Put the page's digest in its head, which shows later whether a person has edited the page."""
    digest = hashlib.sha256(page).hexdigest().encode()
    return page.replace(b"<head>\n", b"<head>\n<!-- sha256 %s -->\n" % digest, 1)


def _is_unedited_page(path: Path) -> bool:
    with open(path, "rb") as file:
        start = file.read(2000)
        if not _PAGE_START.match(start):
            return False
        page = start + file.read()
    # A page with no digest cannot be checked, and counts as unedited. Otherwise compute the digest again.
    return not _DIGEST.search(start) or _add_digest(_DIGEST.sub(b"", page, count=1)) == page


@contextmanager
def _explain_write_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"the page cannot be written to {name!r}: {error.strerror}") from None
