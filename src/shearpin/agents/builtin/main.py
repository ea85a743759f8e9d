"""This is the entry point of the built-in agent's process, which takes one turn. The prompt is on standard input."""

import sys

from shearpin.agents.builtin import tool_turn, whole_file_turn
from shearpin.agents.builtin.job import BuiltinJob
from shearpin.agents.builtin.model import ModelClient, NoTools
from shearpin.agents.child_events import EndTurn, emit_event
from shearpin.agents.file_access import FileAccess


def main(job: str) -> None:
    take_turn(BuiltinJob.model_validate_json(job), sys.stdin.buffer.read().decode(errors="replace"))


def take_turn(job: BuiltinJob, prompt: str) -> None:
    """Let the model edit the files, either by calling tools or by writing whole files in code fences.

    The setting `edits` is `tools`, `fences`, or `auto` to try both in that order. Code that must end the
    turn early raises `EndTurn`, whose reason is sent to the parent process as an event.
    """
    model, files = ModelClient(job.settings), FileAccess(job.workspace, job.exchange)
    try:
        if job.settings.edits == "fences" or not _try_turn_with_tools(model, files, prompt):
            whole_file_turn.take_turn(model, files, prompt)
    except EndTurn as ending:
        emit_event(ending.kind, model.mask_key(ending.text), ending.resets_at)


def _try_turn_with_tools(model: ModelClient, files: FileAccess, prompt: str) -> bool:
    """Take the turn with tools. Return False if the model cannot use tools, and should be asked for whole files."""
    try:
        tool_turn.take_turn(model, files, prompt)
    except NoTools as why:
        if model.settings.edits == "tools":
            raise EndTurn(
                "fatal", f"{why}. Use --edits=fences in the agent's args, or another model"
            ) from None
        emit_event("warning", f"{why}, so it was asked for whole files; --edits=fences goes straight to that")
        return False
    return True
