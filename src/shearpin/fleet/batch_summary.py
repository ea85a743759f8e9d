"""A batch's runs as scripts see them, and small enough for Temporal to carry."""

import json
from typing import Literal

from pydantic import field_serializer

from shearpin.core.causes import Cause
from shearpin.core.record import Record
from shearpin.core.summary import EXIT_CODES, Run, Standing, timestamp
from shearpin.core.text import head
from shearpin.core.usage import Usage
from shearpin.fleet.batch import BatchMember, BatchSettings

RUN_LIMIT = 16_000
"""Bytes of one run in Temporal's history, beyond which it is abridged."""
NOT_STARTED = "not started: "
"""The opening of the reason of a run that its batch never started."""


class RunProgress(Record):
    """A heartbeat's details and, with a run that has ended, an activity's result."""

    run: Run | None = None
    """None until a worker has begun on the repository."""
    worker: str | None = None
    strikes: int = 0
    """The attempts since the last judged turn that failed on the repository's remote."""


class RepoRun(Run):
    """`repo` is the address that was submitted. `worker` is None until one has taken the run."""

    batch: str
    worker: str | None
    phase: Literal["queued", "working", "finished", "skipped"]

    @property
    def is_over(self) -> bool:
        return self.phase in ("finished", "skipped")

    @property
    def is_stopping(self) -> bool:
        return self.phase == "working" and self.cause == "fleet-stop"

    @field_serializer("base", "best")
    def _unknown(self, commit: str) -> str | None:
        return commit or None


def blank(
    terms: BatchSettings, member: BatchMember, at: float, outcome: Standing, cause: Cause | None, reason: str
) -> Run:
    """For a repository that has no baseline, or none yet."""
    return Run(
        run=terms.batch if terms.spec.repeat else member.run,
        outcome=outcome,
        cause=cause,
        reason=reason,
        review="pending",
        branch=None,
        pull_request=None,
        base="",
        best="",
        usage=Usage(cost=member.spent or None),
        billed=None,
        turns=[],
        unjudged_turn=None,
        goal=terms.spec.goal,
        agent="none",
        sandboxed=False,
        resets_at=None,
        repo=member.repo,
        started=timestamp(at),
        seconds=0,
        baseline_distance=None,
        distance=None,
        question=None,
        notices=[],
        reviewed_by=None,
        loop=terms.batch if terms.spec.repeat else None,
    )


def ended(
    run: Run | None,
    terms: BatchSettings,
    member: BatchMember,
    at: float,
    outcome: Standing,
    cause: Cause | None,
    reason: str,
) -> Run:
    """The run as it was last heard of, if ever, with an end that it could not record itself."""
    run = run or blank(terms, member, at, outcome, cause, reason)
    return run.model_copy(update={"outcome": outcome, "cause": cause, "reason": reason})


def abridged(run: Run, limit: int = RUN_LIMIT) -> Run:
    """The run within `limit` bytes. First its turns list fewer findings, then texts are cut, then old turns go."""
    # A turn lists its broken boundaries first, so those are the last findings to go.
    for most in (50, 10, 3, 1, 0):
        turns = [turn.model_copy(update={"findings": turn.findings[:most]}) for turn in run.turns]
        run = run.model_copy(update={"turns": turns})
        if _size(run) <= limit:
            return run
    return _without_old_turns(_with_short_texts(run, limit // 20), limit)


def _size(record: Record) -> int:
    """In bytes, as Temporal's SDK writes it."""
    return len(json.dumps(record.model_dump(), separators=(",", ":")))


def _with_short_texts(run: Run, limit: int) -> Run:
    texts = {
        "goal": head(run.goal, limit),
        "reason": head(run.reason, limit),
        "question": run.question and head(run.question, limit),
        "notices": [head(notice, limit // 2) for notice in run.notices[-4:]],
    }
    return run.model_copy(update=texts)


def _without_old_turns(run: Run, limit: int) -> Run:
    """The last turn stays. So does one that broke a boundary, if any did, since the breaker looks for those."""
    excess = _size(run) + len(',"turns_left_out":1000000') - limit
    refused = [turn for turn in run.turns[:-1] if turn.broke_boundary]
    others = [turn for turn in run.turns[:-1] if not turn.broke_boundary]
    left_out = set()
    for turn in [*others, *refused[:-1]]:
        if excess <= 0:
            break
        left_out.add(turn.turn)
        excess -= _size(turn) + 1
    turns = [turn for turn in run.turns if turn.turn not in left_out]
    return run.model_copy(update={"turns": turns, "turns_left_out": run.turns_left_out + len(left_out)})


def exit_code(runs: list[RepoRun]) -> int:
    """That of the worst outcome."""
    return max((EXIT_CODES.get(run.outcome, 0) for run in runs), default=0)
