"""This module is the main loop of a run.

The driver asks `decide` (in `core/decide.py`) what to do, does it, records the result as an event, and asks
again. It keeps no state of its own: everything that a later decision needs goes through the recorder into the
journal. That is why `resume` can continue a run after a crash at any point.

A run has two workspaces, each a private copy of the project. The agent edits one. The judge runs the checks in
the other, on a snapshot of the agent's files, so the agent cannot tamper with a check while it runs. The user's
own checkout is never changed; the result reaches the user as a branch.

A step is the baseline or a turn, by its number. The state's `head` is the step that the next turn starts from.
A reverted turn's files are discarded just before the next turn, by `_revert_workspace_to_head`.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.protocol import Agent
from shearpin.core.causes import BY_KEEPER, StopRequest
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import (
    AdoptExam,
    CallExaminer,
    EndRun,
    ExamDecision,
    GiveUpExam,
    JudgeTurn,
    KeepOrRevertTurn,
    PrepareExam,
    RecheckExam,
    RecordMeasurement,
    RetireAgent,
    RetryTurn,
    StartTurn,
    TakePair,
    WaitUntil,
)
from shearpin.core.errors import Interrupted, MachineError, ShearpinError
from shearpin.core.events import Ended, Judged, Retired, Settled, StopAsked
from shearpin.core.progress import TurnAssessment, assess_turn
from shearpin.core.run_descriptions import ROW_NOT_WORKED_ON
from shearpin.core.spec import AgentSpec
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line, tail
from shearpin.core.verdict import NO_VERDICT, Verdict
from shearpin.judging.judge import Judge
from shearpin.judging.measuring.sampler import Sampler
from shearpin.judging.request import JudgeRequest
from shearpin.loop import exchange_folder, measuring
from shearpin.loop.agent_turn import take_turn
from shearpin.loop.backoff_wait import wait_for_backoff
from shearpin.loop.consent.turns import find_consented_reference, propose_consent, retry_turn
from shearpin.loop.error_text import explain_error
from shearpin.loop.exam.delivery import adopt_exam
from shearpin.loop.exam.exam_judge import ExamJudge
from shearpin.loop.exam.examiner_call import Examiner, call_examiner
from shearpin.loop.inbox_requests import drain_inbox
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import notifications, pull_request
from shearpin.loop.review.branch import deliver, has_work
from shearpin.loop.review.forge import Forge
from shearpin.loop.stop_signals import StopFinder
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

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
        self, recorder: RunRecorder, resources: RunResources, keeper: Keeper, find_stop: StopFinder
    ) -> None:
        self._recorder = recorder
        self._agents = resources.agents
        self._examiner = resources.examiner
        self._factory = resources.workspaces
        self._exam_judge = ExamJudge(recorder, resources.workspaces, keeper)
        self._keeper = keeper
        self._find_stop = find_stop
        self._workspaces: list[Workspace] = []

    @property
    def _state(self) -> RunState:
        return self._recorder.state

    def run(self) -> None:
        """Loop until the run ends, and then hand over its work. An error becomes the run's outcome."""
        forge = None
        try:
            self._check_notifications()
            forge = pull_request.prepare_forge(
                self._recorder, self._keeper, self._factory.copy_plan.variables
            )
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
                    case RetryTurn(turn):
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
                adopt_exam(self._recorder, self._judge, self._get_full_verdict(self._state.best))

    def _call_examiner(self, decision: CallExaminer) -> None:
        spec = self._state.spec
        if spec.examiner and self._examiner:
            agent, agent_spec = self._examiner, spec.examiner
        else:
            agent, agent_spec = self._agents[decision.agent], spec.agent[decision.agent]
        examiner = Examiner(agent, self._make_agent_role(temp_dirs.EXAMINER, [agent], [agent_spec]))
        call_examiner(self._recorder, self._factory, self._keeper, examiner, decision)

    # One turn

    def _run_turn(self, decision: StartTurn) -> None:
        """Reset the agent's workspace to `head`, write the prompt, and call the agent."""
        workspace = self._agent_workspace
        verdict = self._get_full_verdict(self._state.head)
        check_files = self._judge.list_check_scripts()

        # Before the judge's workspace can move to the next snapshot, it must be scanned for files that the
        # checks changed. `expect_move` starts that scan in the background. Start it now, to save time.
        # Without a sandbox the agent could change the judge's workspace, so start the scan only after the agent exits.
        scan_after_exit = None
        if self._factory.sandbox is None:
            scan_after_exit = self._judge_workspace.expect_move
        else:
            self._judge_workspace.expect_move()

        self._revert_workspace_to_head(workspace)
        self._run_setup(workspace)
        if self._find_stop():
            raise Interrupted
        agent = self._agents[decision.agent]
        # Copy in those of the exam's hidden tests that the agent has been shown.
        exam_files = self._exam_judge.reveal_shown_tests(workspace)
        turn = exchange_folder.prepare_turn(
            self._recorder,
            workspace,
            decision,
            verdict,
            check_files,
            exam_files,
            self._judge.list_benchmark_files(),
        )
        ending = take_turn(self._recorder, agent, workspace, decision, turn, scan_after_exit)
        if ending == "stopped":
            raise Interrupted

    def _revert_workspace_to_head(self, workspace: Workspace) -> None:
        """Reset the files to the snapshot that the run goes on from. A reverted turn never becomes that snapshot."""
        workspace.checkout.return_to(self._state.snapshot(self._state.head))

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
        """Judge a step's snapshot, compare it with the earlier ones, and record the verdict."""
        state, judge = self._state, self._judge
        self._recorder.show_activity("running the checks")
        step = state.steps[number]
        oversized = {}
        if step.end:
            oversized = step.end.oversized

        # The baseline, and a snapshot that is judged again on resume, are not compared with anything.
        is_new_turn = number > _BASELINE_STEP and not state.is_verdict_stale
        before = parent = consented = proposal = None
        if is_new_turn:
            before, parent = self._get_full_verdict(step.parent), state.snapshot(step.parent)
            consented = find_consented_reference(state, self._recorder.folder.store, number)
        # After a consent every trial runs, because the first refusal may have hidden other broken boundaries.
        final = not is_new_turn or consented is not None
        request = JudgeRequest(state.snapshot(number), consented or state.reference, before, final, oversized)
        verdict = self._exam_judge.add_result(request.snapshot, judge.judge_snapshot(request), parent)
        assessment = TurnAssessment()
        if before is not None:
            assessment = assess_turn(state, number, verdict, before, self._get_full_verdict(state.best))
            proposal = propose_consent(self._recorder, judge, number, verdict)

        # Redact the verdict, because its findings quote the snapshot, which may hold a secret.
        redacted = self._recorder.redactor.redact_record(verdict.abridge())
        self._recorder.record(
            Judged(
                turn=number, verdict=redacted, proposal=proposal, reference=consented, **assessment._asdict()
            )
        )

    def _get_full_verdict(self, number: int) -> Verdict:
        """Return a step's complete verdict, which the judge has cached. The state holds only an abridged one."""
        request = JudgeRequest.standalone(self._state.snapshot(number), self._state.reference)
        # The judge knows nothing of the exam, so take the exam's result from the state, which holds all of it.
        recorded = self._state.steps[number].verdict or NO_VERDICT
        return self._judge.judge_snapshot(request).model_copy(update={"exam": recorded.exam})

    # The end of the run

    def _finish(self, end: EndRun, forge: Forge | None) -> None:
        """Write the branch, open the draft pull request, record the end, and remove the workspaces.

        `forge` is the remote that gets the draft, such as a repository on GitHub, or None if there is to
        be no draft.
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
        # Keep the agent's workspace if an error interrupted the last turn. That work is in no snapshot yet,
        # and `resume` recovers it from the workspace.
        if not self._state.turns or self._state.turns[-1].end:
            temp_dirs.discard(recorder.folder.path, temp_dirs.AGENT.name)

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

    def _record_stop(self, request: StopRequest) -> None:
        self._recorder.record(StopAsked(cause=request.cause, reason=request.reason))

    # The judge and the workspaces. Each is made on first use, so a run whose checks pass at the baseline costs
    # one checkout and not two.

    @cached_property
    def _judge(self) -> Judge:
        state = self._state
        adopted = state.exam.adopted.snapshot if state.exam.adopted else None
        judge = Judge(
            state.spec, self._judge_workspace, state.start.base, self._recorder.folder.verdicts, adopted
        )
        if check_files := judge.list_check_scripts():
            self._recorder.notice(_explain_check_files(check_files))
        if unmatched := judge.find_unmatched_patterns():
            self._recorder.notice(
                f"No file matches {format_list(unmatched)}, in protect or unlock. Is that spelt right?"
            )
        return judge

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
        return self._build_workspace(temp_dirs.JUDGE, _BASELINE_STEP)

    @cached_property
    def _agent_workspace(self) -> Workspace:
        role = self._make_agent_role(temp_dirs.AGENT, self._agents, self._state.spec.agent)
        return self._build_workspace(role, self._state.head)

    def _make_agent_role(
        self, role: temp_dirs.Role, agents: Sequence[Agent], agent_specs: Sequence[AgentSpec]
    ) -> temp_dirs.Role:
        """Return the role with what its sandbox hides: the held-out tests, and credentials that none of the agents needs."""
        state = self._state
        cwd = Path(state.start.repo, state.start.folder)
        checks = (*state.spec.done, *state.spec.keep)
        hidden = [cwd / Path(check.hidden).expanduser() for check in checks if check.hidden]
        hidden += measuring.list_hidden_paths(state.spec, cwd)
        providers = set()
        for agent, agent_spec in zip(agents, agent_specs, strict=True):
            providers |= find_needed_providers(agent, agent_spec, self._factory.copy_plan.variables)
        return replace(role, hidden=hidden, providers=providers)

    def _build_workspace(self, role: temp_dirs.Role, step_number: int) -> Workspace:
        self._recorder.show_activity(f"making the {role.name}'s checkout")
        workspace = self._factory.make_workspace(self._recorder.folder, role, self._keeper)
        self._workspaces.append(workspace)
        workspace.build(self._state.snapshot(step_number))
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
