"""Moving the requests in a run's inbox to its journal, each exactly once."""

from shearpin.core.events import RequestRefused
from shearpin.core.text import one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.system import inbox
from shearpin.system.inbox import InboxRequest


def drain_inbox(ledger: RunRecorder) -> None:
    """Journal each request, and only then remove its file. After a crash in between, its id shows that it is done."""
    for request in inbox.list_requests(ledger.folder.id):
        if request.id not in ledger.state.answered_requests:
            _refuse(ledger, request)
        inbox.remove(ledger.folder.id, request.id)


def _refuse(ledger: RunRecorder, request: InboxRequest) -> None:
    """This release knows no kind of request. A kind that is added gets an event of its own, with the request's id."""
    if request.kind is None:
        kind = None
        notice = "A request to this run could not be read, and was refused; send it again."
    else:
        kind = one_line(ledger.keys.redact(request.kind), 60)
        notice = f"A `{kind}` request was refused, because this release does not know it; upgrade Shearpin."
    # The notice comes first, so that a crash cannot lose it. The same notice is never recorded twice.
    ledger.notice(notice)
    ledger.record(RequestRefused(id=request.id, kind=kind))
