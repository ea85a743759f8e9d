"""This module runs one turn: it starts the agent, watches it, and snapshots the files that it leaves."""

from collections.abc import Callable, Iterable
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Turn
from shearpin.core.decisions.kinds import StartTurn
from shearpin.core.events import Ending, TurnEnded, TurnStarted
from shearpin.core.tasks import read_task_list
from shearpin.loop import agent_process, exchange_folder, turn_monitor
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.commit_messages import render_turn_message
from shearpin.system.git.secret_scan import remember_secrets
from shearpin.system.git.snapshot_store import ChangedFile
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.checkout import Checkout, SnapshotResult
from shearpin.system.workspace.workspace import Workspace

_SHORT_HASH_DIGITS = 12


def take_turn(
    recorder: RunRecorder,
    agent: Agent,
    workspace: Workspace,
    decision: StartTurn,
    turn: Turn,
    on_change: Callable[[], None] | None,
) -> Ending:
    """Run one turn of the agent, record its events, and return how it ended.

    `on_change` is called after the agent has exited, as soon as it is known to have changed a file.
    """
    # Take the turn's start from the prompt, which was just written, because file times may lag the system's clock.
    started_at = turn.prompt.stat().st_mtime_ns
    start = TurnStarted(turn=decision.turn, agent=decision.agent)
    agent_exit = agent_process.run_agent(recorder, agent, workspace, turn, decision.timeout, start)
    recorder.folder.get_turn_file(decision.turn, "output.log").write_bytes(agent_exit.output)
    result = workspace.checkout.take_snapshot(_make_commit_message(recorder, turn), on_change)
    ignored_files: tuple[str, ...] = ()
    if not result.changes:
        ignored_files = _list_ignored_files_written(workspace.checkout, started_at)
    has_changes = bool(result.changes or result.oversized)
    end = _make_end_from_files(recorder, turn, result, ignored_files)
    end = agent_process.complete_end_event(recorder, end, agent_exit, has_changes)
    recorder.record(end)
    agent_process.record_warnings(recorder, agent, workspace, agent_exit, has_changes)
    return end.ending


def recover_interrupted_turn(recorder: RunRecorder) -> None:
    """Record the end of a turn that a crash interrupted, with the work and the spend left in its workspace."""
    state, folder = recorder.state, recorder.folder
    step, snapshot_before = state.steps[-1], state.snapshot(state.head)
    is_baseline = step.number == 0
    if is_baseline or step.end:
        return
    temp_dir = temp_dirs.find(folder.path, temp_dirs.AGENT.name)
    if temp_dir is None or not (root := temp_dirs.locate_checkout(temp_dir, Path(state.start.repo))).is_dir():
        recorder.record(TurnEnded(turn=step.number, snapshot=snapshot_before, ending="lost"))
        return
    turn = Turn(state.start.run, step.number, workspace=root, exchange=temp_dir / "exchange", env={})
    # The agent's output is gone, but a command agent's transcript reads the usage file that the turn wrote.
    transcript = CommandAgent(command="").transcript(turn)
    reported_figures = transcript.usage().model_dump(exclude_defaults=True)
    if reported_figures:
        turn_monitor.record_spend(recorder, transcript)
    checkout = Checkout(folder.store, root, folder.path / f"{temp_dirs.AGENT.name}.index")
    checkout.adopt(snapshot_before)
    result = checkout.take_snapshot(_make_commit_message(recorder, turn))
    recorder.record(_make_end_from_files(recorder, turn, result))


def _make_commit_message(recorder: RunRecorder, turn: Turn) -> str:
    return render_turn_message(recorder.state, exchange_folder.read_summary(recorder, turn))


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
    return tuple(sorted(paths)[:5])


def _make_end_from_files(
    recorder: RunRecorder, turn: Turn, result: SnapshotResult, ignored_files: tuple[str, ...] = ()
) -> TurnEnded:
    """Build `TurnEnded` from the files that the turn left, and save the agent's notes for the next turn.

    The ending is `lost` until `complete_end_event` sets it.
    """
    exchange_folder.save_notes(recorder, turn)
    if result.changes:
        # Save the secrets in the diff, so that a later report can redact them even if no variable has them then.
        remember_secrets(recorder.folder.store, recorder.redactor, result.snapshot.commit)
    return TurnEnded(
        turn=turn.number,
        snapshot=result.snapshot,
        changes=shorten_hashes(result.changes),
        oversized=result.oversized,
        ending="lost",
        tasks=read_task_list(recorder.folder.read_notes()),
        question=exchange_folder.read_question(recorder, turn),
        summary=exchange_folder.read_summary(recorder, turn),
        unseen=ignored_files,
    )
