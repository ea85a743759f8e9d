"""This module runs one turn: it starts the agent, watches it, and snapshots the files that it leaves.

An attempt's files are saved, and recovered after a crash, in the same way as a turn's.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Turn
from shearpin.core.decisions.kinds import StartTurn
from shearpin.core.events import AttemptEnded, AttemptSpent, Ending, Spent, TurnEnded, TurnStarted
from shearpin.core.goal.tasks import read_task_list
from shearpin.core.network_entries import parse_entry
from shearpin.core.run_descriptions import parse_file_changes
from shearpin.core.state import RunState, Step
from shearpin.loop import agent_process, exchange_folder, turn_monitor
from shearpin.loop.agent_process import AgentExit
from shearpin.loop.call_recorder import SingleCallRecorder
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.commit_messages import render_turn_message
from shearpin.loop.run_folder import read_notes_file
from shearpin.system.git.secret_scan import remember_secrets
from shearpin.system.git.snapshot_store import ChangedFile
from shearpin.system.network import refusals
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import take_refusals
from shearpin.system.sandbox.confinement import locate_refusal_log
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.checkout import Checkout, SnapshotResult
from shearpin.system.workspace.workspace import Workspace

_SHORT_HASH_DIGITS = 12
_MAX_IGNORED_FILES = 5
"""How many of the git-ignored files that a turn wrote are named in its record."""


@dataclass(frozen=True)
class PreparedCall:
    """A call of an agent whose workspace and prompt are ready."""

    agent: Agent
    workspace: Workspace
    turn: Turn
    prepared_at: int
    """When the prompt's file was written, in nanoseconds.

    It is compared with other files' times. The system's clock is not used, because file times may lag it.
    """
    attempt: int | None = None

    @classmethod
    def create(
        cls, agent: Agent, workspace: Workspace, turn: Turn, attempt: int | None = None
    ) -> "PreparedCall":
        return cls(agent, workspace, turn, turn.prompt.stat().st_mtime_ns, attempt)


def take_turn(
    recorder: RunRecorder, call: PreparedCall, decision: StartTurn, on_change: Callable[[], None] | None
) -> Ending:
    """Run one turn of the agent, record its events, and return how it ended.

    `on_change` is called after the agent has exited, as soon as it is known to have changed a file.
    """
    call_recorder = SingleCallRecorder(recorder, TurnStarted(turn=decision.turn, agent=decision.agent))
    agent_exit = agent_process.run_agent(
        recorder, call.agent, call.workspace, call.turn, decision.timeout, call_recorder
    )
    return finish_call(recorder, call, agent_exit, on_change)


def finish_call(
    recorder: RunRecorder,
    call: PreparedCall,
    agent_exit: AgentExit,
    on_change: Callable[[], None] | None = None,
) -> Ending:
    """Snapshot the files of an agent that has exited, record the end of its turn or attempt, and return how it ended."""
    turn, checkout = call.turn, call.workspace.checkout
    recorder.folder.get_turn_file(turn.number, "output.log", call.attempt).write_bytes(agent_exit.output)
    summary = exchange_folder.read_summary(recorder, turn)
    result = checkout.take_snapshot(render_turn_message(recorder.state, summary), on_change)
    ignored_files: tuple[str, ...] = ()
    if not result.changes:
        ignored_files = _list_ignored_files_written(checkout, call.prepared_at)
    has_changes = bool(result.changes or result.oversized)
    end = _make_end_from_files(recorder, turn, call.attempt, result, summary, ignored_files)
    end = agent_process.complete_end_event(recorder, end, agent_exit, has_changes)
    _record_end(recorder, call.attempt, end)
    agent_process.record_warnings(recorder, call.agent, call.workspace, agent_exit, has_changes)
    return end.ending


def recover_interrupted_turn(recorder: RunRecorder) -> None:
    """Record the end of each call that a crash interrupted, with the work and the spend left in its workspace."""
    for step in list_unfinished_calls(recorder.state):
        _recover_call(recorder, step)


def list_unfinished_calls(state: RunState) -> list[Step]:
    """Return the latest turn, or those of its attempts, whose work is in no snapshot yet."""
    return [call for step in state.turns[-1:] for call in step.calls if call.end is None]


def _recover_call(recorder: RunRecorder, step: Step) -> None:
    state, folder, role = recorder.state, recorder.folder, temp_dirs.name_agent_role(step.attempt)
    snapshot_before, temp_dir = state.snapshot(state.head), temp_dirs.find(folder.path, role)
    if temp_dir is None or not (root := temp_dirs.locate_checkout(temp_dir, Path(state.start.repo))).is_dir():
        _record_end(
            recorder, step.attempt, TurnEnded(turn=step.number, snapshot=snapshot_before, ending="lost")
        )
        return
    allowed = AllowList(map(parse_entry, state.spec.network or ()))
    refused = take_refusals(locate_refusal_log(temp_dir))
    refusals.record_refusals(folder.path, refusals.AGENT, refused, allowed, recorder.redactor)
    turn = Turn(state.start.run, step.number, workspace=root, exchange=temp_dir / "exchange", env={})
    # The agent's output is gone, but a command agent's transcript reads the usage file that the turn wrote.
    transcript = CommandAgent(command="").transcript(turn)
    has_reported = bool(transcript.usage().model_dump(exclude_defaults=True))
    usage = turn_monitor.read_usage(state.spec.budget, transcript, step.usage)
    if has_reported and usage != step.usage:
        if step.attempt:
            recorder.record(AttemptSpent(attempt=step.attempt, usage=usage))
        else:
            recorder.record(Spent(turn=step.number, usage=usage))
    checkout = Checkout(folder.store, root, folder.path / f"{role}.index")
    checkout.adopt(snapshot_before)
    summary = exchange_folder.read_summary(recorder, turn)
    result = checkout.take_snapshot(render_turn_message(state, summary))
    _record_end(recorder, step.attempt, _make_end_from_files(recorder, turn, step.attempt, result, summary))


def _record_end(recorder: RunRecorder, attempt: int | None, end: TurnEnded) -> None:
    if attempt is None:
        recorder.record(end)
        return
    changed_lines = 0
    if end.changes:
        trees = recorder.state.snapshot(recorder.state.head).tree, end.snapshot.tree
        for change in parse_file_changes(recorder.folder.store.diff(*trees, "--numstat", "-z")):
            changed_lines += sum(abs(int(count)) for count in change.size if count != "binary")
    recorder.record(AttemptEnded(attempt=attempt, end=end, changed_lines=changed_lines))


def shorten_hashes(changes: Iterable[ChangedFile]) -> dict[str, tuple[str, str]]:
    """Return each file's short hash before and after a turn, as the journal stores them."""
    return {
        change.path: (change.old[:_SHORT_HASH_DIGITS], change.new[:_SHORT_HASH_DIGITS]) for change in changes
    }


def _list_ignored_files_written(checkout: Checkout, since_ns: int) -> tuple[str, ...]:
    """Return a few of the git-ignored files that the turn wrote, because the agent's work may be in them."""
    paths = [
        path for path in checkout.list_outputs() if (checkout.root / path).lstat().st_mtime_ns >= since_ns
    ]
    return tuple(sorted(paths)[:_MAX_IGNORED_FILES])


def _make_end_from_files(
    recorder: RunRecorder,
    turn: Turn,
    attempt: int | None,
    result: SnapshotResult,
    summary: str,
    ignored_files: tuple[str, ...] = (),
) -> TurnEnded:
    """Build `TurnEnded` from the files that the turn left, and save the agent's notes for the next turn.

    The ending is `lost` until `complete_end_event` sets it.
    """
    notes_file = recorder.folder.locate_notes(turn.number, attempt)
    exchange_folder.save_notes(recorder, turn, notes_file)
    if result.changes:
        # Save the secrets in the diff, so that a later report can redact them even if no variable has them then.
        remember_secrets(recorder.folder.store, recorder.redactor, result.snapshot.commit)
    return TurnEnded(
        turn=turn.number,
        snapshot=result.snapshot,
        changes=shorten_hashes(result.changes),
        oversized=result.oversized,
        ending="lost",
        tasks=read_task_list(read_notes_file(notes_file)),
        question=exchange_folder.read_question(recorder, turn),
        summary=summary,
        unseen=ignored_files,
    )
