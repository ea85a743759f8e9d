"""This module moves the requests in a run's inbox to its journal, each exactly once."""

from shearpin.core.events import RequestRefused
from shearpin.core.text import one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.steer_requests import STEER, parse_steer
from shearpin.system import inbox
from shearpin.system.inbox import InboxRequest


def drain_inbox(recorder: RunRecorder) -> None:
    """Record each request, and only then remove its file.

    After a crash between the two steps, the request's id in the journal shows that it was already handled.
    """
    for request in inbox.list_requests(recorder.folder.id):
        if request.id not in recorder.state.answered_requests:
            _answer(recorder, request)
        inbox.remove(recorder.folder.id, request.id)


def _answer(recorder: RunRecorder, request: InboxRequest) -> None:
    if event := parse_steer(request):
        recorder.record(event.model_copy(update={"text": recorder.redactor.redact(event.text)}))
    else:
        _refuse(recorder, request)


def _refuse(recorder: RunRecorder, request: InboxRequest) -> None:
    """Refuse a request that cannot be read, or whose kind this release does not know."""
    if request.kind in (None, STEER):
        kind = None
        notice = "A request to this run could not be read, and was refused; send it again."
    else:
        kind = one_line(recorder.redactor.redact(request.kind), 60)
        notice = f"A `{kind}` request was refused, because this release does not know it; upgrade Shearpin."
    # Record the notice first, so that a crash cannot lose it. A retry is harmless, because `notice` drops duplicates.
    recorder.notice(notice)
    recorder.record(RequestRefused(id=request.id, kind=kind))
