"""This module sends advice to a live run, and reads it back. It travels as a request file in the run's
inbox.
"""

from collections.abc import Iterable

from shearpin.core.events import Steered
from shearpin.core.fold import fold
from shearpin.core.state import RunState
from shearpin.system import inbox
from shearpin.system.inbox import InboxRequest

STEER = "steer"


def send_steer(run: str, text: str, by: str) -> None:
    inbox.send(run, STEER, text=text, by=by)


def parse_steer(request: InboxRequest) -> Steered | None:
    """Return the event for a request, or None if the request is not well-formed advice."""
    text, by = request.fields.get("text"), request.fields.get("by")
    if request.kind == STEER and isinstance(text, str) and isinstance(by, str):
        return Steered(id=request.id, text=text, by=by)
    return None


def add_waiting_steers(state: RunState, requests: Iterable[InboxRequest]) -> RunState:
    """Return the state with the advice that is still in the inbox, so that a report shows it at once and after a crash."""
    for event in filter(None, map(parse_steer, requests)):
        if event.id not in state.answered_requests:
            state = fold(state, event.model_copy(update={"at": state.now}))
    return state
