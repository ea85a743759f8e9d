"""This module defines the state of a run, which `core/fold.py` builds from its events.

The state is a list of steps: the baseline, then one step for each turn. Two numbers point into that list.
`best` is the step that the run would deliver, and `head` is the step that the next turn starts from. A
turn is reverted simply by leaving `head` where it was, or by moving it back to `best`. The driver resets
the agent's files to `head` before each turn.

The exam is hidden tests that a second agent writes from the goal. An attempt is one of several calls of
an agent in one turn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from shearpin.core import events as ev
from shearpin.core.advice import Steer
from shearpin.core.causes import Cause
from shearpin.core.consent.proposal import Proposal
from shearpin.core.exam.result import ExamResult
from shearpin.core.exam.state import ExamState
from shearpin.core.measuring.state import MeasureState
from shearpin.core.spec import Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class Candidate:
    """The extra fields of a step that is an attempt or a merge of attempts. `core/attempts` explains both."""

    attempts: tuple[int, ...]
    """The numbers of the attempts whose work this is."""
    assignment: ev.AttemptAssignment = field(default_factory=ev.AttemptAssignment)
    changed_lines: int = 0
    judged: ev.Judged | None = None
    merge: ev.AttemptsMerged | None = None
    measurements: tuple[ev.PairMeasured | ev.SampleFailed | ev.Measured, ...] = ()

    @property
    def measured(self) -> ev.Measured | None:
        return next((event for event in self.measurements if isinstance(event, ev.Measured)), None)


@dataclass(frozen=True)
class Step:
    """A turn and its snapshot. Step 0 is the baseline. A candidate for a turn's work has that turn's number."""

    number: int
    parent: int = 0
    """The number of the step that this turn started from."""
    agent: int = 0
    """The index of the agent that took this turn, in the spec's list of agents."""
    usage: Usage = field(default_factory=Usage)
    end: ev.TurnEnded | None = None
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that this turn, or a turn that led to it, has changed."""
    verdict: Verdict | None = None
    worse: bool = False
    """True if the verdict was worse than that of the best step at the time."""
    progress: bool = False
    """True if the turn lowered a count, or made a check that has no count fail in another way.

    The event that settles the turn may set this back to False.
    """
    repeats: int | None = None
    """The earlier step whose state this one came back to."""
    result: ev.Result | None = None
    why: str = ""
    proposal: Proposal | None = None
    """The changes to tests and checks that the turn was refused for, and that a person could consent to."""
    reference: ev.Snapshot | None = None
    """The reference from a person's consent, if the turn was judged against it before the run adopted it."""
    retry_of: int | None = None
    """The reverted turn whose work this one offers again, after a consent. Such a turn calls no agent."""
    retried_attempt: int | None = None
    """The reverted attempt in turn `retry_of` that is offered again, or None for the whole turn."""
    attempts: tuple["Step", ...] = ()
    """The attempts of a turn that has several. Those in `chosen` have no result of their own."""
    merges: tuple["Step", ...] = ()
    chosen: tuple[int, ...] = ()
    """The numbers of the attempts whose work is the turn's."""
    candidate: Candidate | None = None

    @property
    def attempt(self) -> int | None:
        """The number of this attempt. It is None for a turn and for a merge."""
        if self.candidate is None or self.candidate.merge:
            return None
        return self.candidate.attempts[0]

    @property
    def is_split(self) -> bool:
        """True if each of the turn's attempts has a share of the failures."""
        return any(each.candidate and each.candidate.assignment.failures for each in self.attempts)

    @property
    def calls(self) -> tuple["Step", ...]:
        """A step for each call of an agent in this turn. A turn without attempts is itself the only call."""
        return self.attempts or (self,)

    @property
    def dropped_attempts(self) -> list["Step"]:
        return [attempt for attempt in self.attempts if attempt.result == "reverted"]

    def list_attempts(self) -> list["Step"]:
        """Return the attempts as they are shown to people. Each chosen attempt is given the turn's result."""
        return [
            replace(attempt, result=self.result, why=self.why) if attempt.attempt in self.chosen else attempt
            for attempt in self.attempts
        ]

    def list_candidate_commits(self) -> list[str]:
        return [step.end.snapshot.commit for step in (*self.attempts, *self.merges) if step.end]

    def has_called(self, agent: int) -> bool:
        return any(call.agent == agent for call in self.calls)

    @property
    def is_exempt_from_turn_limits(self) -> bool:
        """True if the turn counts against neither `max_turns` nor `patience`.

        That is so if the turn ended in a setback, or only offers earlier work again after a consent.
        """
        return self.retry_of is not None or (self.end is not None and self.end.ending == "set back")


@dataclass(frozen=True)
class AgentStatus:
    """How an agent's latest turn ended."""

    at: float
    setback: ev.RecordedSetback | None
    quota: ev.RecordedQuota | None
    setbacks_in_a_row: int
    """The number of this agent's turns in a row that were set back, either all by its server or all by its quota."""
    has_answered: bool = False
    """True if the agent's model has answered in any turn of this run."""


class EarlierEnd(NamedTuple):
    """An end of the run that a resume has undone."""

    cause: Cause
    turns: int


@dataclass(frozen=True)
class RunState:
    start: ev.Started
    spec: Spec
    steps: tuple[Step, ...]
    reference: ev.Snapshot
    """The snapshot whose tests and checks the judge protects. It is the baseline until a person approves others."""
    best: int = 0
    """The number of the best step so far."""
    head: int = 0
    """The number of the step that the next turn starts from. It differs from `best` only within `slack`."""
    turns_before_resume: int = 0
    """The number of turns that there were at the last resume."""
    elapsed: float = 0
    now: float = 0
    """The time of the latest event, in seconds since the epoch."""
    conditions: ev.MachineConditions = field(default_factory=ev.MachineConditions)
    withdrawn_usage: tuple[Usage, ...] = ()
    """The spend of the turns that were set back before they changed anything, and so have no step."""
    agent_statuses: Mapping[int, AgentStatus] = field(default_factory=dict)
    is_verdict_stale: bool = False
    """True if `head` must be judged again, because a person may have fixed the environment before resuming."""
    retired_agents: frozenset[int] = frozenset()
    """The indexes of the agents that get no more turns."""
    waiting: ev.WaitStarted | None = None
    baseline_hashes: Mapping[str, str] = field(default_factory=dict)
    """The baseline's hash of each file that any turn has touched."""
    question: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    """Each question that a person has answered, paired with the answer."""
    requests: tuple[ev.ChangesRequested, ...] = ()
    turns_before_request: int = 0
    """The number of turns that there were at the latest request for changes."""
    earlier_ends: tuple[EarlierEnd, ...] = ()
    goes_on_without_blocked_hosts: bool = False
    """True if the sandbox kept the checks from some hosts, and a person resumed without allowing them."""
    notices: tuple[str, ...] = ()
    stop: ev.StopAsked | None = None
    answered_requests: frozenset[str] = frozenset()
    """The ids of the requests that other processes left in the run's inbox, and that are now in the journal."""
    steers: tuple[Steer, ...] = ()
    exam: ExamState = field(default_factory=ExamState)
    measure: MeasureState = field(default_factory=MeasureState)
    is_judging_only: bool = False
    """True from a person's consent until the next resume. The run then calls no agent."""
    consents: tuple[ev.Consented, ...] = ()
    turn_to_retry: int | None = None
    """The reverted turn that a consent has asked to be judged again, until that has begun."""
    attempt_to_retry: int | None = None
    """The dropped attempt of `turn_to_retry` that the consent is about."""
    delivery: ev.Delivered | None = None
    end: ev.Ended | None = None
    review: ev.Reviewed | None = None

    @property
    def turns(self) -> tuple[Step, ...]:
        return self.steps[1:]

    @property
    def recent_turns(self) -> tuple[Step, ...]:
        """The turns since the last resume. A resume restarts the counts of stalled turns and of `repeats`."""
        return self.steps[self.turns_before_resume + 1 :]

    @property
    def usage(self) -> Usage:
        total = sum(self._list_usages(), Usage())
        if self.billed_cost:
            # Some of the cost was billed, so do not mark the total as paid by a subscription.
            return total.model_copy(update={"subscription": False})
        return total

    @property
    def billed_cost(self) -> float | None:
        """The known cost that no subscription pays for."""
        return sum((usage for usage in self._list_usages() if not usage.subscription), Usage()).cost

    @property
    def has_called_agent(self) -> bool:
        return bool(self._list_usages())

    def _list_usages(self) -> list[Usage]:
        return [*self.exam.usages, *self.withdrawn_usage, *(call.usage for call in self.list_calls())]

    def list_calls(self, agent: int | None = None) -> list[Step]:
        """Return a step for each call of an agent in the run's turns. With `agent`, return only that agent's
        calls.
        """
        return [call for step in self.turns for call in step.calls if agent in (None, call.agent)]

    def list_work(self) -> list[Step]:
        """Return all the work that gets a result of its own: each turn, preceded by its dropped attempts."""
        return [work for step in self.turns for work in (*step.dropped_attempts, step)]

    def get_work(self, turn: int, attempt: int | None) -> Step:
        if attempt is None:
            return self.steps[turn]
        return self.steps[turn].attempts[attempt - 1]

    def get_work_snapshot(self, work: Step) -> ev.Snapshot:
        """Return the snapshot of a turn, or of a candidate."""
        if work.candidate and work.end:
            return work.end.snapshot
        return self.snapshot(work.number)

    def get_measured(self, work: Step) -> ev.Measured | None:
        """Return the conclusion from the benchmark's pairs for a turn or a candidate, if there is one yet."""
        if work.candidate:
            return work.candidate.measured
        return self.measure.turns.get(work.number)

    @property
    def best_exam_result(self) -> ExamResult | None:
        verdict = self.exam.last_verdict or self.steps[self.best].verdict
        if verdict is None:
            return None
        return verdict.exam

    @property
    def adoption_of_best(self) -> ev.ExamAdopted | None:
        """The event that added the exam to the best snapshot. It is None once a later turn has been kept."""
        adopted = self.exam.adopted
        if adopted and adopted.turn == self.best:
            return adopted
        return None

    def list_shown_tests(self) -> list[str]:
        """Return the ids of the exam's tests that were revealed to the builder, the earliest first."""
        results = [step.verdict.exam for step in self.steps if step.verdict]
        return list(dict.fromkeys(result.shown.id for result in results if result and result.shown))

    @property
    def result_snapshot(self) -> ev.Snapshot:
        """The snapshot that the run delivers: the best one, with the exam's tests if a person has taken them."""
        return self.exam.committed or self.snapshot(self.best)

    @property
    def turns_used(self) -> int:
        return sum(not step.is_exempt_from_turn_limits for step in self.turns)

    def count_stalled_turns(self, agent: int) -> int:
        """Count this agent's turns since any agent last made progress."""
        stalled_turns = takewhile(lambda step: not step.progress, reversed(self.recent_turns))
        return sum(step.has_called(agent) and not step.is_exempt_from_turn_limits for step in stalled_turns)

    def has_answered(self, agent: int) -> bool:
        return agent in self.agent_statuses and self.agent_statuses[agent].has_answered

    def get_agent_name(self, agent: int) -> str:
        agents = self.conditions.agents
        if agent < len(agents):
            return agents[agent].name
        return self.start.agent

    @property
    def awaits_help(self) -> bool:
        """True if the run ended with a problem for a person to solve."""
        return self.end is not None and self.end.outcome in ("escalated", "error")

    @property
    def held_count(self) -> int:
        return sum(step.result == "held" for step in self.turns)

    def find_snapshot_as_seen_by(self, number: int, turn: int) -> ev.Snapshot:
        """Return the snapshot of step `number` as it was during `turn`.

        If the exam's tests were added to that snapshot only after `turn`, they are left out.
        """
        end = self.steps[number].end
        if end and turn <= self.exam.turns_before_adoption:
            return end.snapshot
        return self.snapshot(number)

    def snapshot(self, number: int) -> ev.Snapshot:
        """Return the snapshot of a step. For a turn that has not ended, that is the baseline."""
        adopted, end = self.exam.adopted, self.steps[number].end
        if adopted and adopted.turn == number:
            return adopted.snapshot
        if end is None:
            return self.start.base
        return end.snapshot
