"""The driver: does what `decide` says, records what came of it, and asks again."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shearpin.agents.credentials import needed_providers
from shearpin.agents.protocol import Agent
from shearpin.core.causes import BY_KEEPER, StopRequest
from shearpin.core.decide import EndRun, JudgeTurn, RetireAgent, SettleTurn, StartTurn, WaitUntil, decide
from shearpin.core.errors import Interrupted, MachineError, ShearpinError
from shearpin.core.events import Ended, Judged, Retired, Settled, StopAsked
from shearpin.core.progress import TurnAssessment, assess
from shearpin.core.run_descriptions import ROW_NOT_WORKED_ON
from shearpin.core.text import listed, one_line, tail
from shearpin.core.verdict import Verdict
from shearpin.judging import judge
from shearpin.judging.request import JudgeRequest
from shearpin.loop import exchange_folder
from shearpin.loop.agent_turn import take_turn
from shearpin.loop.backoff_wait import wait
from shearpin.loop.inbox_requests import drain_inbox
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import notifications, pull_request
from shearpin.loop.review.branch import deliver
from shearpin.loop.stop_signals import Stop
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace


@dataclass(frozen=True)
class RunResources:
    """What a run works with on this machine."""

    agents: Sequence[Agent]
    workspaces: WorkspaceFactory


class Driver:
    def __init__(self, ledger: RunRecorder, means: RunResources, keeper: Keeper, stop: Stop) -> None:
        self._ledger, self._means, self._keeper, self._stop = ledger, means, keeper, stop
        self._sites: list[Workspace] = []

    def run(self) -> None:
        ledger = self._ledger
        forge = None
        try:
            notifications.require(ledger.state.spec)
            for obstacle in notifications.obstacles(ledger.state.spec):
                ledger.notice(obstacle)
            forge = pull_request.prepare(ledger, self._keeper, self._means.workspaces.environment.variables)
            end = self._loop()
            start = ledger.state.start
            unchanged = ledger.state.snapshot(ledger.state.best).tree == start.base.tree
            if end.outcome == "passed" and start.origin.row and unchanged:
                # A person wrote the row because something is wrong, so a check that passes cannot see it.
                end = EndRun("escalated", "nothing-to-do", ROW_NOT_WORKED_ON)
        except (ShearpinError, OSError) as error:
            end = EndRun("error", "machine-error", explain(error))
        for site in self._sites:
            site.checkout.await_scan()
        # First, since on a full disk it makes room for the record.
        temp_dirs.discard(ledger.folder.path, temp_dirs.JUDGE.name)
        try:
            deliver(ledger)
        except (ShearpinError, OSError) as error:
            end = EndRun("error", "delivery-failed", f"the branch could not be written: {explain(error)}")
        # Before the end is recorded, so that after a crash `resume` still opens the draft.
        if forge and end.outcome == "passed":
            pull_request.propose(ledger, forge, end.reason)
        ledger.record(Ended(outcome=end.outcome, cause=end.cause, reason=ledger.keys.redact(end.reason)))
        for failure in notifications.announce(ledger.state):
            ledger.notice(failure)
        # A turn that an error cut has its work only there.
        if not ledger.state.turns or ledger.state.turns[-1].end:
            temp_dirs.discard(ledger.folder.path, temp_dirs.AGENT.name)

    def _loop(self) -> EndRun:
        ledger = self._ledger
        while True:
            if ledger.state.stop is None and (request := self._stop()):
                self._record_stop(request)
            drain_inbox(ledger)
            try:
                match decide(ledger.state.spec, ledger.state):
                    case EndRun() as end:
                        return end
                    case JudgeTurn(turn):
                        self._judge_turn(turn)
                    case SettleTurn(turn, result, why):
                        ledger.record(Settled(turn=turn, result=result, why=why))
                    case StartTurn() as order:
                        self._prompt(order)
                    case WaitUntil() as order:
                        wait(ledger, order, self._stop)
                    case RetireAgent(agent, why):
                        ledger.record(Retired(agent=agent, why=why))
            except Interrupted:
                self._record_stop(self._stop() or BY_KEEPER)
            finally:
                for site in self._sites:
                    if site.advice:
                        ledger.notice(site.advice)

    def _record_stop(self, request: StopRequest) -> None:
        self._ledger.record(StopAsked(cause=request.cause, reason=request.reason))

    def _judge_turn(self, number: int) -> None:
        state, judge = self._ledger.state, self._judge
        self._ledger.show("running the checks")
        step = state.steps[number]
        oversized = step.end.oversized if step.end else {}
        # The baseline, and a snapshot that is judged again on resume, are not weighed against anything.
        is_new_turn = number > 0 and not state.stale
        before = self._verdict(step.parent) if is_new_turn else None
        request = JudgeRequest(state.snapshot(number), state.start.base, before, not is_new_turn, oversized)
        verdict = judge.verdict(request)
        assessment = TurnAssessment()
        if before is not None:
            assessment = assess(state, number, verdict, before, self._verdict(state.best))
        # The findings quote the snapshot, which may hold a key.
        short = self._ledger.keys.scrub(verdict.abridged())
        self._ledger.record(Judged(turn=number, verdict=short, **assessment._asdict()))

    def _prompt(self, order: StartTurn) -> None:
        state, site = self._ledger.state, self._workspace
        verdict, guarded = self._verdict(state.head), self._judge.guarded_files()
        # An agent with no sandbox can write in the judge's checkout, so there the look must wait for its end.
        look, early = self._judges_site.expect_move, self._means.workspaces.sandbox is not None
        if early:
            look()
        site.checkout.return_to(state.snapshot(state.head))
        # A failure here is the judge's too, and the prompt says so. At the baseline the judge got past it.
        if (failure := site.set_up(state.spec.setup, state.spec.budget.check_timeout)) and not state.head:
            raise MachineError(
                f"`setup` failed in the agent's workspace: {one_line(tail(failure[1], 300), 300)}"
            )
        if self._stop():
            raise Interrupted
        agent = self._means.agents[order.agent]
        turn = exchange_folder.lay_out(self._ledger, site, order, verdict, guarded)
        ending = take_turn(self._ledger, agent, site, self._keeper, order, turn, None if early else look)
        if ending == "stopped":
            raise Interrupted

    def _verdict(self, number: int) -> Verdict:
        state = self._ledger.state
        return self._judge.verdict(JudgeRequest.standalone(state.snapshot(number), state.start.base))

    @cached_property
    def _judge(self) -> judge.Judge:
        state = self._ledger.state
        found = judge.Judge(state.spec, self._judges_site, state.start.base, self._ledger.folder.verdicts)
        if guarded := found.guarded_files():
            self._ledger.notice(
                f"The checks run {listed(guarded)}, so the agent may not loosen that; see --unlock."
            )
        if unmatched := found.unmatched_patterns():
            self._ledger.notice(
                f"No file matches {listed(unmatched)}, in protect or unlock. Is that spelt right?"
            )
        return found

    @cached_property
    def _judges_site(self) -> Workspace:
        return self._site(temp_dirs.JUDGE, 0)

    @cached_property
    def _workspace(self) -> Workspace:
        """Made when it is first needed, so that a healthy tree costs one checkout and not two."""
        state = self._ledger.state
        start, checks = Path(state.start.repo, state.start.folder), (*state.spec.done, *state.spec.keep)
        hidden = [start / Path(check.hidden).expanduser() for check in checks if check.hidden]
        providers = set()
        for agent, named in zip(self._means.agents, state.spec.agent, strict=True):
            providers |= needed_providers(agent, named, self._means.workspaces.environment.variables)
        return self._site(replace(temp_dirs.AGENT, hidden=hidden, providers=providers), state.head)

    def _site(self, role: temp_dirs.Role, step: int) -> Workspace:
        self._ledger.show(f"making the {role.name}'s checkout")
        site = self._means.workspaces.make_site(self._ledger.folder, role, self._keeper)
        self._sites.append(site)
        site.build(self._ledger.state.snapshot(step))
        return site


def is_disk_full(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    # git and cp report a full disk only in words.
    return any(sign in str(error) for sign in ("No space left", "quota exceeded", "Out of diskspace"))


def explain(error: Exception) -> str:
    if is_disk_full(error):
        return f"the disk is full; free some space, then resume ({one_line(str(error), 300)})"
    return one_line(str(error), 600)
