"""This module manages a run's inbox, which has one file for each request that a command sends to the run.

Only the process that drives the run writes the journal, so other processes reach the journal through the inbox. The
inbox is in the state folder, which no sandboxed job can write to. `stop` never uses the inbox. Import
no third-party package here, even indirectly, so that sending is quick.
"""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from shearpin.system.files import read_untrusted, write_durably
from shearpin.system.home import locate_run_folder

_SIZE_LIMIT = 1_000_000


class InboxRequest(NamedTuple):
    id: str
    kind: str | None
    """The kind of request, or None if the file cannot be read as a request."""
    fields: dict[str, Any]


def send(run: str, kind: str, **fields: object) -> str:
    """Write a request to a run's inbox, completely or not at all, and return the request's id."""
    request_id = f"{time.time_ns():020}-{os.urandom(4).hex()}"
    _locate_inbox(run).mkdir(mode=0o700, exist_ok=True)
    write_durably(
        _locate_request(run, request_id), json.dumps({"kind": kind, "fields": fields}).encode(), 0o600
    )
    return request_id


def list_requests(run: str) -> list[InboxRequest]:
    """Read the waiting requests, oldest first. Skip dot files, which are still being written."""
    return [_read(path) for path in sorted(_locate_inbox(run).glob("[!.]*.json"))]


def remove(run: str, request_id: str) -> None:
    """Delete a request. Call this function only after the request is in the journal."""
    _locate_request(run, request_id).unlink(missing_ok=True)


def _read(path: Path) -> InboxRequest:
    try:
        request = json.loads(read_untrusted(path, _SIZE_LIMIT) or b"")
        return InboxRequest(path.stem, str(request["kind"]), dict(request["fields"]))
    except (ValueError, KeyError, TypeError):
        return InboxRequest(path.stem, None, {})


def _locate_inbox(run: str) -> Path:
    return Path(locate_run_folder(run), "inbox")


def _locate_request(run: str, request_id: str) -> Path:
    return _locate_inbox(run) / f"{request_id}.json"
