"""A run's inbox: one file for each request that a command sends to the run.

Only the run's supervisor writes the journal, so other processes reach it through here. The inbox is in the state
folder, which no sandboxed job can write to. `stop` never uses it. Standard library only, so that sending is quick.
"""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from shearpin.system.files import read_untrusted, write_durably
from shearpin.system.home import run_folder

_SIZE_LIMIT = 1_000_000


class InboxRequest(NamedTuple):
    id: str
    kind: str | None
    """None if the file cannot be read as a request."""
    fields: dict[str, Any]


def send(run: str, kind: str, **fields: object) -> str:
    """Leave a request for a run, whole or not at all. Returns the request's id."""
    request_id = f"{time.time_ns():020}-{os.urandom(4).hex()}"
    _folder(run).mkdir(mode=0o700, exist_ok=True)
    write_durably(_file(run, request_id), json.dumps({"kind": kind, "fields": fields}).encode(), 0o600)
    return request_id


def list_requests(run: str) -> list[InboxRequest]:
    """Read the waiting requests, oldest first. A file that is still being written has a name that starts with a dot."""
    return [_read(path) for path in sorted(_folder(run).glob("[!.]*.json"))]


def remove(run: str, request_id: str) -> None:
    """Call this only once the request is in the journal."""
    _file(run, request_id).unlink(missing_ok=True)


def _read(path: Path) -> InboxRequest:
    try:
        found = json.loads(read_untrusted(path, _SIZE_LIMIT) or b"")
        return InboxRequest(path.stem, str(found["kind"]), dict(found["fields"]))
    except (ValueError, KeyError, TypeError):
        return InboxRequest(path.stem, None, {})


def _folder(run: str) -> Path:
    return Path(run_folder(run), "inbox")


def _file(run: str, request_id: str) -> Path:
    return _folder(run) / f"{request_id}.json"
