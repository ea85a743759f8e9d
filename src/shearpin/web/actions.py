"""This module carries out what a person asks for on the page, by running the `shearpin` command for it."""

import shlex
import subprocess
import sys
from typing import Annotated, Literal

from pydantic import Field

from shearpin.core.advice import STEERING_LIMIT
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.record import Record
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.system import home
from shearpin.web.choices import explain_unconfined, list_choices, read_loop_revision
from shearpin.web.followed_run import load_run

_MAX_OUTPUT_BYTES = 4000
_MAX_HASH_LENGTH = 64
_SUCCESS_MESSAGES = {
    "answer": "The run goes on with your answer.",
    "changes": "The run goes on with your request.",
    "resume": "The run goes on.",
    "consent": "Your consent is recorded, and the work is being judged again.",
}
"""What the page shows after each of these actions, in place of the command's own output.

These commands go on in the background, and what they print is meant for a terminal."""


class LineComment(Record):
    path: str
    line: Annotated[int, Field(ge=0)]
    text: str
    code: str = ""
    is_removed: bool = False
    turn: int | None = None
    """The turn in whose diff the comment was made, or None if it was made in the diff of the whole change."""


class ActionRequest(Record):
    action: Literal["stop", "steer", "answer", "changes", "resume", "consent", "accept", "reject"]
    shown: str = ""
    """The revision of the run or the standing loop that the person was looking at. Any change makes a new one."""
    commit: str = ""
    turn: int = 0
    attempt: int = 0
    text: str = ""
    comments: tuple[LineComment, ...] = ()


def carry_out(name: str, request: ActionRequest) -> str:
    """Return a message for the person, or raise the reason why nothing was done."""
    arguments = _build_arguments(name, request)
    if request.action in ("accept", "consent") and (refusal := explain_unconfined(with_leftovers=True)):
        command = shlex.join(["shearpin", *(word for word in arguments if word not in ("--yes", "--detach"))])
        raise UsageError(f"{refusal} Use a terminal: {command}")
    # `-P` keeps Python from importing from the current folder. In its own session, the command outlives the server.
    process = subprocess.run(
        [sys.executable, "-P", "-m", "shearpin", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        start_new_session=True,
    )
    if process.returncode:
        output = process.stderr.strip().removeprefix("Error: ") or process.stdout.strip()
        error = UsageError if process.returncode == UsageError.exit_code else MachineError
        raise error(tail(output, _MAX_OUTPUT_BYTES))
    return _SUCCESS_MESSAGES.get(request.action) or tail(process.stdout.strip(), _MAX_OUTPUT_BYTES)


def _build_arguments(name: str, request: ActionRequest) -> list[str]:
    action, kind = request.action, home.classify_id(name)
    if action == "stop":
        return ["stop", name]
    if (action, kind) == ("accept", "loop"):
        _refuse_if_outdated(name, request, read_loop_revision(name))
        return ["accept", name]
    if kind != "run":
        raise UsageError(f"{name} is a {kind}, and this action works only on a run")
    if action == "steer":
        return ["steer", name, f"--message={_compose_message(request)}"]
    if action == "accept":
        return ["accept", name, f"--at={_clean(request.commit)[:_MAX_HASH_LENGTH]}"]
    state, run, revision = load_run(name)
    _refuse_if_outdated(name, request, str(revision))
    if action == "reject":
        return ["reject", name]
    if action == "consent":
        attempt = [f"--attempt={request.attempt}"] if request.attempt else []
        return ["consent", name, f"--turn={request.turn}", *attempt, "--yes", "--detach"]
    resume = ["resume", name, "--detach", *shlex.split(list_choices(state, run).budget_flags)]
    if action == "resume":
        return resume
    flag = "--answer" if action == "answer" else "--message"
    return [*resume, f"{flag}={_compose_message(request)}"]


def _refuse_if_outdated(name: str, request: ActionRequest, revision: str) -> None:
    if request.shown != revision:
        raise UsageError(f"Nothing was done, because {name} has changed since it was shown. Read it again.")


def _compose_message(request: ActionRequest) -> str:
    parts = [_clean(request.text), *map(_format_comment, request.comments)]
    message = "\n\n".join(filter(None, parts))
    if not message:
        raise UsageError("Nothing was sent, because the text is empty.")
    if len(message) > STEERING_LIMIT:
        raise UsageError(
            f"Nothing was sent, because it is over {STEERING_LIMIT:,} characters long. Shorten it."
        )
    return message


def _format_comment(comment: LineComment) -> str:
    """Format a comment, as in "On tax.py:12 (`rate = 0.2`): Use the constant"."""
    notes = [f"`{one_line(comment.code, 160)}`"] if comment.code.strip() else []
    if comment.is_removed:
        notes.append("a removed line, by its old number")
    if comment.turn is not None:
        notes.append(f"in the diff of turn {comment.turn}")
    place = f"{one_line(comment.path, 1000)}:{comment.line}"
    if notes:
        place += f" ({', '.join(notes)})"
    return f"On {place}: {_clean(comment.text)}"


def _clean(text: str) -> str:
    return strip_controls(text).strip()
