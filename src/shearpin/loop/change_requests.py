"""This module checks the text that a person gives to `resume`, and turns a request for changes into an event."""

from dataclasses import replace

from shearpin.core.decisions.budget import end_if_out_of_budget
from shearpin.core.errors import UsageError
from shearpin.core.events import ChangesRequested, Resumed
from shearpin.core.resume_flags import PLACEHOLDER, list_budget_flags
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.branch import open_repository
from shearpin.loop.review.decisions import identify_user

TEXT_LIMIT = 16_000
"""The most characters of a request for changes. Each later prompt holds all of it."""


def validate_message(flag: str, text: str) -> None:
    """Refuse a message that says nothing, such as the placeholder in a command that was pasted from the report."""
    if text.strip(" \t\r\n\"'“”") in (PLACEHOLDER, "..."):
        raise UsageError(
            f"{flag} holds only the report's placeholder; write your own words in place of {PLACEHOLDER}"
        )


def validate_request(text: str) -> None:
    validate_message("-m", text)
    if not text.strip():
        raise UsageError('-m is empty; say what should change, as in -m "Add an entry to the changelog"')
    if len(text) > TEXT_LIMIT:
        raise UsageError(f"-m is longer than the limit of {TEXT_LIMIT:,} characters; shorten it")


def make_request(recorder: RunRecorder, resumed: Resumed, text: str) -> ChangesRequested:
    """Return the event that resumes the run with a request. Raise if the budget leaves no turn to meet it."""
    state = replace(recorder.state, spec=recorder.state.spec.model_copy(update={"budget": resumed.budget}))
    if end := end_if_out_of_budget(resumed.budget, state):
        flags = " ".join(list_budget_flags(state))
        raise UsageError(
            f"no turn is left for your request ({end.reason}); give the command again with {flags}"
        )
    return ChangesRequested(
        budget=resumed.budget,
        answer=resumed.answer,
        conditions=resumed.conditions,
        added_hosts=resumed.added_hosts,
        text=recorder.redactor.redact(text),
        by=identify_user(open_repository(state)),
        snapshot=state.snapshot(state.best),
    )
