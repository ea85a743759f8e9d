"""This module runs an agent once, for a turn, an attempt or the writing of hidden tests, and reads how it ended.

While the agent works, a monitor is polled. It cancels the call if the budget or the quota runs out, or if
the agent reports a setback or a fatal error, or runs away, as by repeating itself without end.
"""

import os
import threading
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Agent, Transcript, Turn
from shearpin.core.backoff import find_reason_to_spare_quota
from shearpin.core.events import Ending, ExaminerEnded, RecordedQuota, TurnEnded
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.loop import turn_guard, turn_monitor
from shearpin.loop.call_recorder import CallRecorder
from shearpin.loop.recorder import RunRecorder
from shearpin.system.process.keeper import JobExit, KillReason
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.workspace.workspace import Workspace

OUTPUT_LIMIT = 1_000_000
"""The most bytes of an agent's output that are kept."""
_CANNOT_START_STATUSES = (126, 127)
"""The shell's exit statuses for a command that is not executable, and for one that is not found."""
# This maps the keeper's reason for killing an agent to the call's ending. `complete_end_event` may correct
# the ending, because the monitor also cancels a call for a setback, a runaway or a fatal error.
_ENDINGS: dict[KillReason | None, Ending] = {
    None: "finished",
    "timed out": "timed out",
    "stopped": "stopped",
    "cancelled": "over budget",
    "lost": "lost",
}
_LAUNCHING = threading.Lock()
"""This lock lets one attempt launch at a time, because attempts share an `Agent` that may not be thread-safe."""
EndEvent = TypeVar("EndEvent", TurnEnded, ExaminerEnded)


@dataclass(frozen=True)
class AgentExit:
    """What is known about one call of an agent, apart from the files that it left."""

    call_name: str
    """The words for this call in a message, such as `turn 3`."""
    transcript: Transcript
    job_exit: JobExit
    output: bytes
    """The agent's output, with secrets redacted."""
    guard_refusal: str | None
    """Why the guard ended the call, if it did."""
    guard_notice: str | None
    quota: RecordedQuota | None


def run_agent(
    recorder: RunRecorder,
    agent: Agent,
    workspace: Workspace,
    turn: Turn,
    timeout: float,
    call: CallRecorder,
) -> AgentExit:
    """Run the agent until it exits or the monitor ends it.

    This may run in an attempt's thread, so it only reads from `recorder`, and records through `call`.
    """
    with turn_guard.guard_turn(recorder.state.spec.guard, agent, turn.env) as guard:
        turn = replace(turn, env={**turn.env, **guard.variables}, guarded=bool(guard.variables))
        with _LAUNCHING:
            launch, transcript = agent.launch(turn), agent.transcript(turn)
        argv, log = list(launch.argv), OutputCapture(OUTPUT_LIMIT)
        if isinstance(agent, CommandAgent):
            # Resolve a path such as `../agent.sh` from the user's project, because the script is not beside the workspace.
            argv = [workspace.make_paths_absolute(word, os.path.isfile) for word in argv]

        def on_output(data: bytes, stderr: bool) -> None:
            log(data)
            transcript.feed(data, stderr=stderr)

        call.record_start()
        should_end_call = turn_monitor.make_monitor(recorder, call, transcript)
        # A sandboxed agent has private copies of its login files. Keep them in step with the user's own while it
        # runs, because either side may refresh a token.
        logins = []
        if workspace.sandbox:
            logins = workspace.sandbox.share_logins(launch.logins, launch.settings)

        def synchronise_logins() -> None:
            for login in logins:
                login.synchronise()

        def poll() -> object:
            synchronise_logins()
            return should_end_call() or guard.runaway_reason or call.is_cancelled()

        model_hosts = [*workspace.get_model_hosts(agent.name), *guard.addresses]
        job_exit = workspace.keeper.run(
            workspace.confine(argv, launch.settings, model_hosts),
            cwd=workspace.cwd,
            env=launch.env,
            timeout=timeout,
            stdin=launch.stdin or turn.prompt,
            stdout=partial(on_output, stderr=False),
            stderr=partial(on_output, stderr=True),
            cancel=poll,
        )
        synchronise_logins()
        workspace.record_refusals(model_hosts)
        transcript.finish(job_exit.status)
        turn_monitor.record_spend(recorder.state.spec.budget, call, transcript)
        quota = call.share_quota(turn_monitor.read_quota(transcript))
        # Redact the output as a whole, because a secret may be split between two chunks.
        output = recorder.redactor.redact_bytes(log.value())
    # The guard has now delivered all of its events.
    guard_notice = guard.make_notice(call.name, turn.number)
    return AgentExit(call.name, transcript, job_exit, output, guard.runaway_reason, guard_notice, quota)


def complete_end_event(
    recorder: RunRecorder, end: EndEvent, agent_exit: AgentExit, has_changes: bool
) -> EndEvent:
    """Add to an event how the agent ended. `has_changes` says whether the agent changed any file."""
    redactor, transcript, job_exit = recorder.redactor, agent_exit.transcript, agent_exit.job_exit
    last_words = tail(redactor.redact(strip_controls(transcript.last_words[-20_000:])).strip(), 600)
    ending, fatal = _ENDINGS[job_exit.kill_reason], transcript.fatal
    if fatal and ending != "stopped":
        # The monitor may have cancelled the call for the fatal error, which must not show as "over budget".
        ending = "finished"
    if not fatal and ending != "stopped" and _was_set_back(recorder, agent_exit, has_changes):
        ending = "set back"
    elif not fatal and job_exit.status in _CANNOT_START_STATUSES and not has_changes:
        fatal = f"the agent cannot start (exit status {job_exit.status}): {one_line(tail(last_words, 200))}"

    if runaway_reason := _find_runaway_reason(agent_exit):
        ending = "ran away"
        _record_notice(
            recorder, f"{agent_exit.call_name.capitalize()} ran away, and was ended: {runaway_reason}."
        )
        if agent_exit.guard_refusal:
            # Ignore any fatal error, which is only the agent's report of the guard's refusal. The agent can
            # still be used for later turns.
            fatal = None

    failure_status = None
    if ending == "finished" and job_exit.status:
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
            "quota": agent_exit.quota,
        }
    )


def record_warnings(
    recorder: RunRecorder, agent: Agent, workspace: Workspace, agent_exit: AgentExit, has_changes: bool
) -> None:
    """Tell the user of anything that went wrong around the agent: with its quota, the sandbox or the guard."""
    transcript = agent_exit.transcript
    if transcript.warning:
        _record_notice(recorder, transcript.warning)
    elif _ignores_reserve(recorder, transcript):
        _record_notice(
            recorder, f"{agent.name} did not say how much of its quota is used, so `reserve` was not kept."
        )
    if agent_exit.job_exit.status and not has_changes:
        # The agent failed without doing anything, so check whether the sandbox was the cause.
        workspace.diagnose(agent_exit.output.decode(errors="replace"))
    if agent_exit.guard_notice:
        _record_notice(recorder, agent_exit.guard_notice)


def _ignores_reserve(recorder: RunRecorder, transcript: Transcript) -> bool:
    """Return True if the spec has a `reserve`, but the agent used a subscription without reporting its quota.

    The reserve is the share of the quota to leave unused.
    """
    usage, quota = transcript.usage(), transcript.quota
    drew_on_quota = usage.subscription and usage.tokens
    return bool(
        recorder.state.spec.budget.reserve and drew_on_quota and (quota is None or quota.used is None)
    )


def _record_notice(recorder: RunRecorder, message: str) -> None:
    # Redact before shortening, because a secret that is cut in two is no longer recognised.
    recorder.notice(one_line(recorder.redactor.redact(message), 600))


def _was_set_back(recorder: RunRecorder, agent_exit: AgentExit, has_changes: bool) -> bool:
    """Return True if a quota or a failing server kept the agent from its work."""
    if turn_monitor.is_set_back(agent_exit.transcript):
        return True
    if not find_reason_to_spare_quota(recorder.state.spec.budget, agent_exit.quota):
        return False
    # Count the call as set back only if it was killed or did nothing. An agent that finished its work just as
    # the quota ran out has not been set back.
    return agent_exit.job_exit.kill_reason == "cancelled" or not has_changes


def _find_runaway_reason(agent_exit: AgentExit) -> str | None:
    kill_reason = agent_exit.job_exit.kill_reason
    if kill_reason == "stopped" or agent_exit.transcript.setback:
        return None
    if agent_exit.guard_refusal:
        return agent_exit.guard_refusal
    if kill_reason == "cancelled":
        return turn_monitor.read_runaway_reason(agent_exit.transcript)
    return None
