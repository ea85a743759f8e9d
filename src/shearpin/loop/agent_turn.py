"""This module runs one turn: it starts the agent, watches it, and snapshots the files that it leaves."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Transcript, Turn
from shearpin.core.backoff import find_reason_to_spare_quota
from shearpin.core.decide import StartTurn
from shearpin.core.events import Ending, TurnEnded, TurnStarted
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.loop import exchange_folder, turn_guard, turn_monitor
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.turn_guard import TurnGuard
from shearpin.system.git.secret_scan import remember_secrets
from shearpin.system.process.keeper import JobExit, Keeper, KillReason
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.checkout import Checkout, SnapshotResult
from shearpin.system.workspace.workspace import Workspace

OUTPUT_LIMIT = 1_000_000
_CANNOT_START_STATUSES = (126, 127)
"""The shell's exit statuses for a command that is not executable, and for one that is not found."""
# The ending for each reason why the keeper killed the agent. `_add_transcript` refines it, because the monitor
# also cancels a turn for a setback, a runaway or a fatal error.
_ENDINGS: dict[KillReason | None, Ending] = {
    None: "finished",
    "timed out": "timed out",
    "stopped": "stopped",
    "cancelled": "over budget",
    "lost": "lost",
}


def take_turn(
    recorder: RunRecorder,
    agent: Agent,
    workspace: Workspace,
    keeper: Keeper,
    decision: StartTurn,
    turn: Turn,
    on_change: Callable[[], None] | None,
) -> Ending:
    """Run one turn of the agent, record its events, and return how it ended.

    `on_change` is called after the agent has exited, as soon as it is known to have changed a file.
    """
    with turn_guard.guard_turn(recorder.state.spec.guard, agent, turn.env) as guard:
        turn = replace(turn, env={**turn.env, **guard.variables}, guarded=bool(guard.variables))
        ending = _run_agent(recorder, agent, workspace, keeper, decision, turn, guard, on_change)
    if notice := guard.make_notice(decision.turn):
        _record_notice(recorder, notice)
    return ending


def _run_agent(
    recorder: RunRecorder,
    agent: Agent,
    workspace: Workspace,
    keeper: Keeper,
    decision: StartTurn,
    turn: Turn,
    guard: TurnGuard,
    on_change: Callable[[], None] | None,
) -> Ending:
    launch, transcript, log = agent.launch(turn), agent.transcript(turn), OutputCapture(OUTPUT_LIMIT)

    argv = list(launch.argv)
    if isinstance(agent, CommandAgent):
        # Resolve a path such as `../agent.sh` from the user's project, because the script is not beside the workspace.
        argv = [workspace.make_paths_absolute(word, os.path.isfile) for word in argv]
    # Take the turn's start from the prompt, which was just written, because file times may lag the system's clock.
    started_at = turn.prompt.stat().st_mtime_ns

    def on_output(data: bytes, stderr: bool) -> None:
        log(data)
        transcript.feed(data, stderr=stderr)

    recorder.record(TurnStarted(turn=decision.turn, agent=decision.agent))
    should_end_turn = turn_monitor.make_monitor(recorder, transcript)
    # A sandboxed agent has private copies of its login files. Keep them in step with the user's own during the
    # turn, because either side may refresh a token.
    logins = []
    if workspace.sandbox:
        logins = workspace.sandbox.share_logins(launch.logins)

    def synchronise_logins() -> None:
        for login in logins:
            login.synchronise()

    def poll() -> object:
        synchronise_logins()
        return should_end_turn() or guard.runaway_reason

    job_exit = keeper.run(
        workspace.confine(argv, launch.settings),
        cwd=workspace.cwd,
        env=launch.env,
        timeout=decision.timeout,
        stdin=launch.stdin or turn.prompt,
        stdout=partial(on_output, stderr=False),
        stderr=partial(on_output, stderr=True),
        cancel=poll,
    )
    synchronise_logins()
    transcript.finish(job_exit.status)
    turn_monitor.record_spend(recorder, transcript)
    # Redact the output as a whole, because a secret may be split between two chunks.
    output = recorder.redactor.redact_bytes(log.value())
    recorder.folder.get_turn_file(decision.turn, "output.log").write_bytes(output)
    result = workspace.checkout.take_snapshot(_make_commit_message(recorder), on_change)
    unseen: tuple[str, ...] = ()
    if not result.changes:
        unseen = _list_ignored_files_written(workspace.checkout, started_at)
    end = _make_end_from_files(recorder, turn, result, unseen)
    end = _add_transcript(recorder, end, transcript, job_exit, guard.runaway_reason)
    recorder.record(end)
    if transcript.warning:
        _record_notice(recorder, transcript.warning)
    elif _ignores_reserve(recorder, transcript):
        _record_notice(
            recorder, f"{agent.name} did not say how much of its quota is used, so `reserve` was not kept."
        )
    if job_exit.status and not result.changes:
        # The agent failed without doing anything, so check whether the sandbox was the cause.
        workspace.diagnose(output.decode(errors="replace"))
    return end.ending


def recover_interrupted_turn(recorder: RunRecorder) -> None:
    """Record the end of a turn that a crash interrupted, with the work and the spend left in its workspace."""
    state, folder = recorder.state, recorder.folder
    step, start = state.steps[-1], state.snapshot(state.head)
    if step.number == 0 or step.end:
        return
    temp_dir = temp_dirs.find(folder.path, temp_dirs.AGENT.name)
    if temp_dir is None or not (root := temp_dirs.locate_checkout(temp_dir, Path(state.start.repo))).is_dir():
        recorder.record(TurnEnded(turn=step.number, snapshot=start, ending="lost"))
        return
    turn = Turn(state.start.run, step.number, root, temp_dir / "exchange", {})
    # The agent's output is gone, but a command agent's transcript reads the usage file that the turn wrote.
    transcript = CommandAgent("").transcript(turn)
    if transcript.usage().model_dump(exclude_defaults=True):
        turn_monitor.record_spend(recorder, transcript)
    checkout = Checkout(folder.store, root, folder.path / f"{temp_dirs.AGENT.name}.index")
    checkout.adopt(start)
    result = checkout.take_snapshot(_make_commit_message(recorder))
    recorder.record(_make_end_from_files(recorder, turn, result))


def _ignores_reserve(recorder: RunRecorder, transcript: Transcript) -> bool:
    """Return True if the spec has a `reserve`, but the agent used a subscription without reporting its quota."""
    usage, quota = transcript.usage(), transcript.quota
    drew_on_quota = usage.subscription and usage.tokens
    return bool(
        recorder.state.spec.budget.reserve and drew_on_quota and (quota is None or quota.used is None)
    )


def _record_notice(recorder: RunRecorder, message: str) -> None:
    # Redact before shortening, because a secret that is cut in two is no longer recognised.
    recorder.notice(one_line(recorder.redactor.redact(message), 600))


def _make_commit_message(recorder: RunRecorder) -> str:
    state = recorder.state
    return f"{one_line(state.start.spec.goal, 60)} (turn {len(state.turns)})\n\nShearpin-Run: {state.start.run}\n"


def _list_ignored_files_written(checkout: Checkout, since_ns: int) -> tuple[str, ...]:
    """Return a few of the git-ignored files that the turn wrote, because the agent's work may be in them."""
    paths = [
        path for path in checkout.list_outputs() if (checkout.root / path).lstat().st_mtime_ns >= since_ns
    ]
    return tuple(sorted(paths)[:5])


def _make_end_from_files(
    recorder: RunRecorder, turn: Turn, result: SnapshotResult, unseen: tuple[str, ...] = ()
) -> TurnEnded:
    """Build `TurnEnded` from the files that the turn left, and save the agent's notes for the next turn.

    The ending is `lost` until `_add_transcript` sets it.
    """
    exchange_folder.save_notes(recorder, turn)
    if result.changes:
        # Save the secrets in the diff, so that a later report can redact them even if no variable has them then.
        remember_secrets(recorder.folder.store, recorder.redactor, result.snapshot.commit)
    return TurnEnded(
        turn=turn.number,
        snapshot=result.snapshot,
        changes={change.path: (change.old[:12], change.new[:12]) for change in result.changes},
        oversized=result.oversized,
        ending="lost",
        question=exchange_folder.read_question(recorder, turn),
        unseen=unseen,
    )


def _add_transcript(
    recorder: RunRecorder,
    end: TurnEnded,
    transcript: Transcript,
    job_exit: JobExit,
    guard_refusal: str | None,
) -> TurnEnded:
    """Complete `end` from the agent's exit and transcript. `guard_refusal` is why the guard ended the turn."""
    redactor = recorder.redactor
    last_words = tail(redactor.redact(strip_controls(transcript.last_words[-20_000:])).strip(), 600)
    ending, fatal = _ENDINGS[job_exit.kill_reason], transcript.fatal
    if fatal and ending != "stopped":
        # The monitor may have cancelled the turn for the fatal error, which must not show as "over budget".
        ending = "finished"
    if not fatal and ending != "stopped" and _was_set_back(recorder, end, transcript, job_exit):
        ending = "set back"
    elif not fatal and job_exit.status in _CANNOT_START_STATUSES and not end.changes:
        fatal = f"the agent cannot start (exit status {job_exit.status}): {one_line(tail(last_words, 200))}"

    if runaway_reason := _find_runaway_reason(transcript, job_exit, guard_refusal):
        ending = "ran away"
        _record_notice(recorder, f"Turn {end.turn} ran away, and was ended: {runaway_reason}.")
        if guard_refusal:
            # Ignore a fatal error, which is only the agent's report of the guard's refusal. The agent still works.
            fatal = None

    failure_status = None
    if ending == "finished" and job_exit.status and not end.changes and not end.oversized:
        failure_status = job_exit.status
    if fatal:
        fatal = one_line(redactor.redact(fatal), 600)
    return end.model_copy(
        update={
            "ending": ending,
            "failure_status": failure_status,
            "last_words": last_words,
            "fatal": fatal,
            "setback": turn_monitor.read_setback(recorder, transcript),
            "quota": turn_monitor.read_quota(transcript),
        }
    )


def _was_set_back(recorder: RunRecorder, end: TurnEnded, transcript: Transcript, job_exit: JobExit) -> bool:
    if turn_monitor.is_set_back(transcript):
        return True
    if not find_reason_to_spare_quota(recorder.state.spec.budget, turn_monitor.read_quota(transcript)):
        return False
    # Count the turn as set back only if it was killed or did nothing. A turn that finished its work just as
    # the quota ran out counts like any other turn.
    return job_exit.kill_reason == "cancelled" or not end.changes


def _find_runaway_reason(transcript: Transcript, job_exit: JobExit, guard_refusal: str | None) -> str | None:
    if job_exit.kill_reason == "stopped" or transcript.setback:
        return None
    if guard_refusal:
        return guard_refusal
    if job_exit.kill_reason == "cancelled":
        return turn_monitor.read_runaway_reason(transcript)
    return None
