"""This module is the main loop of a run.

The driver asks `decide` (in `core/decide.py`) what to do, does it, records the result as an event, and asks
again. It keeps no state of its own: everything that a later decision needs goes through the recorder into the
journal. That is why `resume` can continue a run after a crash at any point.

A run has two workspaces, each a private copy of the project. The agent edits one. The judge runs the checks in
the other, on a snapshot of the agent's files, so the agent cannot tamper with a check while it runs. The user's
own checkout is never changed; the result reaches the user as a branch. With `parallel`, each further attempt has
its own workspace, and its own keeper: the process that owns an agent, and kills what it leaves behind.

A step is the baseline or a turn, by its number. The state's `head` is the step that the next turn starts from.
A reverted turn's files are discarded just before the next turn, by `_prepare_workspace`.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.protocol import Agent
from shearpin.core.causes import BY_KEEPER, StopRequest
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import (
    AdoptExam,
    AttemptDecision,
    CallExaminer,
    EndAttempts,
    EndRun,
    ExamDecision,
    GiveUpExam,
    JudgeAttempt,
    JudgeTurn,
    KeepOrRevertTurn,
    MergeAttempts,
    PrepareExam,
    RecheckExam,
    RecordForAttempts,
    RecordMeasurement,
    RetireAgent,
    RetryTurn,
    StartTurn,
    TakePair,
    WaitUntil,
)
from shearpin.core.errors import Interrupted, MachineError, ShearpinError
from shearpin.core.events import Ended, Ending, Retired, Settled, StopAsked
from shearpin.core.network_entries import NetworkEntry
from shearpin.core.run_descriptions import ROW_NOT_WORKED_ON
from shearpin.core.spec import AgentSpec
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line, tail
from shearpin.core.verdict import Verdict
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.judging.reuse.earlier_results import EarlierResults
from shearpin.loop import exchange_folder, measuring, reverted_patches
from shearpin.loop.agent_turn import PreparedCall, list_unfinished_calls, take_turn
from shearpin.loop.attempts import shares
from shearpin.loop.backoff_wait import wait_for_backoff
from shearpin.loop.error_text import explain_error
from shearpin.loop.exchange_folder import TurnMaterial
from shearpin.loop.inbox_requests import drain_inbox
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import notifications
from shearpin.loop.review.branch import deliver, has_work
from shearpin.loop.step_judge import StepJudge
from shearpin.loop.stop_signals import StopFinder
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.network.refusals import describe_refusals
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

if TYPE_CHECKING:
    from shearpin.judging.measuring.sampler import Sampler
    from shearpin.loop.exam.exam_judge import ExamJudge
    from shearpin.loop.review.forge import Forge

_BASELINE_STEP = 0


@dataclass(frozen=True)
class RunResources:
    """The agents and the workspaces that a run uses on this machine."""

    agents: Sequence[Agent]
    workspaces: WorkspaceFactory
    examiner: Agent | None = None
    """The agent of the spec's `examiner`, if the spec names one and the exam is yet to be written."""


class Driver:
    """Carries out the decisions of one run."""

    def __init__(
        self, recorder: RunRecorder, resources: RunResources, keepers: Sequence[Keeper], find_stop: StopFinder
    ) -> None:
        """There is a keeper for each attempt. The first also runs every other job."""
        self._recorder = recorder
        self._agents = resources.agents
        self._examiner = resources.examiner
        self._factory = resources.workspaces

        self._keeper, self._keepers = keepers[0], keepers
        self._find_stop = find_stop
        self._workspaces: list[Workspace] = []
        self._agent_workspaces: dict[int, Workspace] = {}
        """The workspace of each attempt, by its number."""

    @property
    def _state(self) -> RunState:
        return self._recorder.state

    def run(self) -> None:
        """Loop until the run ends, and then hand over its work. An error becomes the run's outcome."""
        forge = None

        try:
            self._check_notifications()
            if self._state.spec.review.pull_request or self._state.delivery:
                from shearpin.loop.review.pull_request import prepare_forge

                forge = prepare_forge(self._recorder, self._keeper, self._factory.copy_plan.variables)
            end = self._loop()
        except (ShearpinError, OSError) as error:
            end = EndRun("error", "machine-error", explain_error(error))
        if end.outcome == "passed" and self._state.start.origin.row and not has_work(self._state):
            # Call a person instead of passing. The queue's row says that something is wrong, so a check that
            # passes with no change to the files cannot be testing that problem.
            end = EndRun("escalated", "nothing-to-do", ROW_NOT_WORKED_ON)
        self._finish(end, forge)

    def _loop(self) -> EndRun:
        while True:
            if self._state.stop is None and (request := self._find_stop()):
                self._record_stop(request)
            drain_inbox(self._recorder)
            try:
                match decide(self._state.spec, self._state):
                    case StartTurn() as decision:
                        self._run_turn(decision)
                    case JudgeTurn(turn):
                        self._judge_turn(turn)
                    case KeepOrRevertTurn(turn, result, why):
                        self._recorder.record(Settled(turn=turn, result=result, why=why))
                    case JudgeAttempt() | MergeAttempts() | RecordForAttempts() | EndAttempts() as decision:
                        self._advance_attempts(decision)
                    case RetryTurn(turn):
                        from shearpin.loop.consent.turns import retry_turn

                        retry_turn(self._recorder, turn)
                    case (
                        CallExaminer()
                        | PrepareExam()
                        | GiveUpExam()
                        | RecheckExam()
                        | AdoptExam() as decision
                    ):
                        self._advance_exam(decision)
                    case TakePair() as decision:
                        measuring.take_pair(self._recorder, self._sampler, decision)
                    case RecordMeasurement(event):
                        self._recorder.record(event)
                    case WaitUntil() as decision:
                        wait_for_backoff(self._recorder, decision, self._find_stop)
                    case RetireAgent(agent, why):
                        self._recorder.record(Retired(agent=agent, why=why))
                    case EndRun() as end:
                        return end
            except Interrupted:
                self._record_stop(self._find_stop() or BY_KEEPER)
            finally:
                self._record_workspace_advice()

    def _advance_exam(self, decision: ExamDecision) -> None:
        match decision:
            case CallExaminer():
                self._call_examiner(decision)
            case PrepareExam():
                self._exam_judge.prepare(self._get_full_verdict(_BASELINE_STEP))
            case GiveUpExam(problem):
                self._exam_judge.give_up(problem)
            case RecheckExam():
                base = self._state.start.base
                self._exam_judge.recheck(self._judge.judge_snapshot(JudgeRequest.standalone(base, base)))
            case AdoptExam():
                from shearpin.loop.exam.delivery import adopt_exam

                adopt_exam(self._recorder, self._judge, self._get_full_verdict(self._state.best))

    def _call_examiner(self, decision: CallExaminer) -> None:
        from shearpin.loop.exam.examiner_call import Examiner, call_examiner

        spec = self._state.spec
        if spec.examiner and self._examiner:
            agent, agent_spec = self._examiner, spec.examiner
        else:
            agent, agent_spec = self._agents[decision.agent], spec.agent[decision.agent]

        examiner = Examiner(agent, self._make_agent_role(temp_dirs.EXAMINER, [agent], [agent_spec]))

        call_examiner(self._recorder, self._factory, self._keeper, examiner, decision)

    # One turn

    def _run_turn(self, decision: StartTurn) -> None:
        """Reset the agents' workspaces to `head`, write the prompts, and call the agents."""
        state, store = self._state, self._recorder.folder.store
        verdict = self._get_full_verdict(state.head)
        tree = StoredTree(store, state.snapshot(state.head).tree)
        itemised = shares.itemise(verdict, tree, state.start.folder)
        material = TurnMaterial(
            verdict,
            itemised.failures,
            self._judge.list_check_scripts(),
            self._judge.list_benchmark_files(),
            reverted_patches.make_patches(state, store, self._recorder.redactor),
        )
        # Before the judge's workspace can move to the next snapshot, it must be scanned for files that the
        # checks changed. `start_early_scan` starts that scan in the background. Start it now, to save time.
        if self._factory.sandbox:
            self._judge_workspace.start_early_scan()
        if state.spec.parallel == 1:
            endings = [self._call_one_agent(decision, material)]
        else:
            endings = self._call_several_agents(decision, material, itemised, tree)
        if "stopped" in endings:
            raise Interrupted

    def _call_one_agent(self, decision: StartTurn, material: TurnMaterial) -> Ending:
        self._prepare_workspaces(1)
        # Without a sandbox the agent could change the judge's workspace, so that workspace is scanned only
        # after the agent exits.
        scan_after_exit = None if self._factory.sandbox else self._judge_workspace.start_early_scan
        return take_turn(self._recorder, self._prepare_call(decision, material), decision, scan_after_exit)

    def _call_several_agents(
        self, decision: StartTurn, material: TurnMaterial, itemised: Verdict, tree: StoredTree
    ) -> list[Ending]:
        from shearpin.loop.attempts import preparation
        from shearpin.loop.attempts.agent_processes import run_attempts

        start, planned = preparation.plan_attempts(self._state, decision, material, itemised, tree)
        deadline = time.monotonic() + self._state.spec.budget.max_time - self._state.elapsed
        self._prepare_workspaces(len(planned))
        # Each new workspace runs `setup`, which may have used much of the run's time.
        timeout = min(decision.timeout, max(deadline - time.monotonic(), 0))
        calls = [
            self._prepare_call(replace(each.decision, timeout=timeout), each.material) for each in planned
        ]
        preparation.copy_starting_notes(self._recorder.folder, start)

        return run_attempts(self._recorder, calls, start, timeout)

    def _prepare_workspaces(self, count: int) -> None:
        """Bring the workspaces of this many attempts to `head`. Several are prepared at once, each by its own keeper."""
        if count > len(self._agent_workspaces):
            self._recorder.show_activity(
                "making the agent's checkout" if count == 1 else "making the attempts' checkouts"
            )
        workspaces = [self._get_agent_workspace(attempt) for attempt in range(1, count + 1)]
        if count == 1:
            self._prepare_workspace(workspaces[0])
        else:
            from shearpin.loop.attempts.workspaces import prepare_together

            prepare_together(self._prepare_workspace, workspaces)
        if self._find_stop():
            raise Interrupted
        # Read the inbox at the last moment, because `setup` may have taken minutes since the driver read it.
        drain_inbox(self._recorder)

    def _prepare_workspace(self, workspace: Workspace) -> None:
        """Build a workspace at `head`, or reset it to that, and run `setup`. A reverted turn never becomes `head`."""
        head = self._state.snapshot(self._state.head)
        if workspace.checkout.current_snapshot is None:
            workspace.build(head)
        else:
            workspace.checkout.return_to(head)
        self._run_setup(workspace)

    def _prepare_call(self, decision: StartTurn, material: TurnMaterial) -> PreparedCall:
        attempt = material.attempt.number if material.attempt else None
        workspace = self._get_agent_workspace(attempt or 1)
        # Copy in those of the exam's hidden tests that the agent has been shown.
        exam_files = self._exam_judge.reveal_shown_tests(workspace) if self._state.exam.is_in_force else []
        turn = exchange_folder.prepare_turn(self._recorder, workspace, decision, material, exam_files)
        return PreparedCall.create(self._agents[decision.agent], workspace, turn, attempt)

    def _advance_attempts(self, decision: AttemptDecision) -> None:
        from shearpin.loop.attempts import candidates

        match decision:
            case JudgeAttempt(attempt):
                candidates.judge_attempt(self._recorder, self._step_judge, attempt)
            case MergeAttempts():
                candidates.merge_attempts(self._recorder, self._step_judge, decision)
            case RecordForAttempts(event):
                self._recorder.record(event)
            case EndAttempts():
                candidates.end_turn(self._recorder)

    def _run_setup(self, workspace: Workspace) -> None:
        """Run the spec's `setup` command in the agent's workspace, if that is needed."""
        spec = self._state.spec
        failure = workspace.set_up(spec.setup, spec.budget.check_timeout)
        # Raise only at the baseline: there `setup` worked for the judge, so the machine must be at fault.
        # After a turn, the judge has met the same failure, and the prompt asks the agent to fix it.
        if failure and self._state.head == _BASELINE_STEP:
            _, full_output = failure
            output = one_line(tail(full_output, 300), 300)
            raise MachineError(f"`setup` failed in the agent's workspace: {output}")

    def _judge_turn(self, number: int) -> None:
        judge = self._step_judge
        self._recorder.show_activity("running the checks")
        # The baseline, and a snapshot that is judged again on resume, are not compared with anything.
        is_new_turn = number > _BASELINE_STEP and not self._state.is_verdict_stale
        self._recorder.record(judge.judge_step(self._state, number, is_new_turn))

    def _get_full_verdict(self, number: int) -> Verdict:
        return self._step_judge.get_full_verdict(self._state.steps[number])

    # The end of the run

    def _finish(self, end: EndRun, forge: Forge | None) -> None:
        """Write the branch, open the draft pull request, record the end, and remove the workspaces.

        `forge` is the remote that gets the draft, such as a repository on GitHub, or None if there is to be no draft.
        """
        recorder = self._recorder
        # Let any background scan finish, so that no workspace is removed while it is being read.
        for workspace in self._workspaces:
            workspace.checkout.await_scan()
        # Remove the judge's workspace first, because on a full disk that makes room for the last events.
        temp_dirs.discard(recorder.folder.path, temp_dirs.JUDGE.name)
        measuring.discard_workspaces(recorder.folder)
        try:
            deliver(recorder)
        except (ShearpinError, OSError) as error:
            end = EndRun(
                "error", "delivery-failed", f"the branch could not be written: {explain_error(error)}"
            )
        # Open the draft before the end is recorded, so that `resume` still opens it after a crash.
        if forge and end.outcome == "passed":
            from shearpin.loop.review import pull_request

            pull_request.send_at_end(recorder, forge, end.reason)
        drain_inbox(recorder)
        recorder.record(
            Ended(outcome=end.outcome, cause=end.cause, reason=recorder.redactor.redact(end.reason))
        )
        for failure in notifications.announce_end(self._state):
            recorder.notice(failure)
        # A crash may have left the workspaces of the exam.
        for role in (temp_dirs.EXAMINER, temp_dirs.EXAM):
            temp_dirs.discard(recorder.folder.path, role.name)
        # Keep an agent's workspace if an error interrupted its call. That work is in no snapshot yet,
        # and `resume` recovers it from the workspace.
        unfinished = {call.attempt or 1 for call in list_unfinished_calls(self._state)}
        for attempt in range(1, self._state.spec.parallel + 1):
            if attempt not in unfinished:
                temp_dirs.discard(recorder.folder.path, temp_dirs.name_agent_role(attempt))

    # Notices and stops

    def _check_notifications(self) -> None:
        """Warn at the start about any destination that a notification will not reach."""
        notifications.require_apprise(self._state.spec)
        for obstacle in notifications.find_obstacles(self._state.spec):
            self._recorder.notice(obstacle)

    def _record_workspace_advice(self) -> None:
        for workspace in self._workspaces:
            if workspace.advice:
                self._recorder.notice(workspace.advice)
        for message in describe_refusals(self._recorder.folder.path, self._state.spec):
            self._recorder.notice(message)

    def _record_stop(self, request: StopRequest) -> None:
        self._recorder.record(StopAsked(cause=request.cause, reason=request.reason))

    # The judge and the workspaces. Each is made on first use, so a run whose checks pass at the baseline costs
    # one checkout and not two.

    @cached_property
    def _judge(self) -> Judge:
        state = self._state
        adopted = state.exam.adopted.snapshot if state.exam.adopted else None
        workspace, base, origin, earlier = self._judge_workspace, state.start.base, state.start.origin, None
        # Reuse no results in a standing loop, which watches the outside world, or in a resumed run, where a
        # person may just have changed that world. A fleet's batch and a plan reuse none either.
        if not (origin.loop or origin.batch or state.steps[_BASELINE_STEP].verdict or state.spec.is_planning):
            earlier = EarlierResults(state.spec, workspace, base, "work")
        judge = Judge(state.spec, workspace, base, self._recorder.folder.verdicts, adopted, earlier)
        if check_files := judge.list_check_scripts():
            self._recorder.notice(_explain_check_files(check_files))
        if unmatched := judge.find_unmatched_patterns():
            self._recorder.notice(
                f"No file matches {format_list(unmatched)}, in protect or unlock. Is that spelt right?"
            )
        return judge

    @cached_property
    def _step_judge(self) -> StepJudge:
        return StepJudge(self._recorder, self._judge, lambda: self._exam_judge)

    @cached_property
    def _exam_judge(self) -> ExamJudge:
        from shearpin.loop.exam.exam_judge import ExamJudge

        return ExamJudge(self._recorder, self._factory, self._keeper)

    @cached_property
    def _sampler(self) -> Sampler:
        state, recorder = self._state, self._recorder
        measuring.announce_benchmark(recorder, self._judge.list_benchmark_files())
        sampler = measuring.make_sampler(
            state.spec, self._factory, recorder.folder, self._keeper, state.start.base
        )
        self._workspaces += sampler.workspaces
        return sampler

    @cached_property
    def _judge_workspace(self) -> Workspace:
        self._recorder.show_activity("making the judge's checkout")
        workspace = self._make_workspace(temp_dirs.JUDGE, self._keeper)
        workspace.build(self._state.snapshot(_BASELINE_STEP))
        return workspace

    def _get_agent_workspace(self, attempt: int) -> Workspace:
        """Return an attempt's workspace. A new one has no files until `_prepare_workspace` builds it."""
        if attempt not in self._agent_workspaces:
            role = replace(temp_dirs.AGENT, name=temp_dirs.name_agent_role(attempt))
            role = self._make_agent_role(role, self._agents, self._state.spec.agent)
            self._agent_workspaces[attempt] = self._make_workspace(role, self._keepers[attempt - 1])
        return self._agent_workspaces[attempt]

    def _make_agent_role(
        self, role: temp_dirs.Role, agents: Sequence[Agent], agent_specs: Sequence[AgentSpec]
    ) -> temp_dirs.Role:
        """Return the role, extended so that its sandbox hides the held-out tests and the credentials that no
        agent needs.
        """
        state = self._state
        cwd = Path(state.start.repo, state.start.folder)
        checks = (*state.spec.done, *state.spec.keep)
        hidden = [cwd / Path(check.hidden).expanduser() for check in checks if check.hidden]
        hidden += measuring.list_hidden_paths(state.spec, cwd)
        providers = set()
        for agent, agent_spec in zip(agents, agent_specs, strict=True):
            providers |= find_needed_providers(agent, agent_spec, self._factory.copy_plan.variables)
        return replace(
            role, hidden=hidden, providers=providers, model_hosts=self._find_model_hosts(agents, agent_specs)
        )

    def _find_model_hosts(
        self, agents: Sequence[Agent], agent_specs: Sequence[AgentSpec]
    ) -> dict[str, list[NetworkEntry]]:
        state = self._state
        if state.spec.network is None:
            return {}
        from shearpin.agents.model_hosts import find_model_hosts

        env = {**self._factory.copy_plan.variables, "PWD": str(Path(state.start.repo, state.start.folder))}
        hosts: dict[str, list[NetworkEntry]] = {agent.name: [] for agent in agents}
        for agent, agent_spec in zip(agents, agent_specs, strict=True):
            hosts[agent.name] += find_model_hosts(agent, agent_spec, env)
        return hosts

    def _make_workspace(self, role: temp_dirs.Role, keeper: Keeper) -> Workspace:
        workspace = self._factory.make_workspace(self._recorder.folder, role, keeper)
        self._workspaces.append(workspace)
        return workspace


def _explain_check_files(paths: list[str]) -> str:
    flag = f"`--unlock {shlex.quote(paths[0])}`"
    if len(paths) == 1:
        return (
            f"{paths[0]} is part of the checks, so a turn that weakens it will be reverted. "
            f"To allow edits, pass {flag}."
        )
    return (
        f"These files are part of the checks, so a turn that weakens them will be reverted: {format_list(paths)}. "
        f"To allow edits to one, pass a flag such as {flag}."
    )
