"""Making and writing the page that `--html` asks for."""

import os
import sys
from pathlib import Path

from shearpin.cli.printing import say
from shearpin.core.errors import UsageError
from shearpin.guard.folder import GuardFolder
from shearpin.loop.runs import RunFolder
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.keys import Keys


def page_of(folder: RunFolder | GuardFolder) -> bytes:
    # Only a page pays for jinja2 and the lexers.
    from shearpin.loop.exchange import NOTES_LIMIT
    from shearpin.loop.notifying import secrets
    from shearpin.views.html.guard import guard_page
    from shearpin.views.html.run import run_page

    if isinstance(folder, GuardFolder):
        guard = folder.look()
        return guard_page(guard, list(folder.log()), Keys(os.environ, Path(guard.repo or ".")).redact)
    state, run = folder.look()
    keys = Keys(os.environ, Path(run.repo, state.start.folder), secrets(state.spec))
    notes = decode(read_untrusted(folder.notes, NOTES_LIMIT) or b"", fallback="utf-8")
    return run_page(state, run, folder.store, folder.verdicts, notes, keys.redact)


def save(page: bytes, name: str) -> None:
    if name == "-":
        sys.stdout.buffer.write(page)
        return
    path = os.path.expanduser(name)
    try:
        with open(path, "wb") as file:
            file.write(page)
    except OSError as error:
        raise UsageError(f"the page cannot be written to {name!r}: {error.strerror}") from None
    say(f"Wrote {Path(path).absolute().as_uri()}", err=True)
