"""Describe a batch's runs as scripts see them, and keep each small enough for Temporal to carry."""

import json
from typing import Literal

from pydantic import field_serializer

from shearpin.core.causes import Cause
from shearpin.core.record import Record
from shearpin.core.summary import EXIT_CODES, AttemptSummary, Run, RunStatus, format_timestamp
from shearpin.core.text import head
from shearpin.core.usage import Usage
from shearpin.fleet.batch import BatchMember, BatchSettings

RUN_LIMIT = 16_000
"""A run that takes more bytes than this in Temporal's history is shortened."""
NOT_STARTED = "not started: "
"""This prefix starts the reason of a run that its batch never started."""


class RunProgress(Record):
    """How far a run has got. Each heartbeat carries this, and the last one is the activity's result."""

    run: Run | None = None
    """The run so far, or None until a worker has begun on the repository."""
    worker: str | None = None
    strikes: int = 0
    """The number of attempts since the last judged turn that ended because the repository's remote failed."""


class RepoRun(Run):
    """One run of a batch. `repo` is the submitted address, and `worker` is None until a worker has taken the run."""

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
    def _serialise_commit(self, commit: str) -> str | None:
        return commit or None


def make_empty_run(
    settings: BatchSettings,
    member: BatchMember,
    at: float,
    outcome: RunStatus,
    cause: Cause | None,
    reason: str,
) -> Run:
    """Return a run with no turns, for a repository that has no baseline."""
    # For a standing loop, the batch's id serves as the id of the loop and of this run.
    loop = settings.batch if settings.spec.repeat else None
    return Run(
        run=loop or member.run,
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
        goal=settings.spec.goal,
        agent="none",
        sandboxed=False,
        resets_at=None,
        repo=member.repo,
        started=format_timestamp(at),
        seconds=0,
        baseline_distance=None,
        distance=None,
        question=None,
        notices=[],
        reviewed_by=None,
        loop=loop,
    )


def mark_ended(
    run: Run | None,
    settings: BatchSettings,
    member: BatchMember,
    at: float,
    outcome: RunStatus,
    cause: Cause | None,
    reason: str,
) -> Run:
    """Return the last known state of a run, with an ending that the run could not record itself."""
    run = run or make_empty_run(settings, member, at, outcome, cause, reason)
    return run.model_copy(update={"outcome": outcome, "cause": cause, "reason": reason})


def shorten_run(run: Run, limit: int = RUN_LIMIT) -> Run:
    """Fit a run within `limit` bytes. First list fewer findings, then truncate the texts, then drop old turns."""
    # A turn lists its broken boundaries first, so those are the last findings to go.
    for max_findings in (50, 10, 3, 1, 0):
        turns = [
            turn.model_copy(
                update={
                    "findings": turn.findings[:max_findings],
                    "attempts": _shorten_attempts(turn.attempts, max_findings),
                }
            )
            for turn in run.turns
        ]
        unjudged_attempts = _shorten_attempts(run.unjudged_attempts, max_findings)
        run = run.model_copy(update={"turns": turns, "unjudged_attempts": unjudged_attempts})
        if _measure_bytes(run) <= limit:
            return run
    # No single text may take more than a twentieth of the room.
    bytes_per_text = limit // 20
    return _drop_old_turns(_shorten_texts(run, bytes_per_text), limit)


def _shorten_attempts(attempts: list[AttemptSummary], limit: int) -> list[AttemptSummary]:
    """Keep at most `limit` of each attempt's findings and files. If `limit` is 0, leave out the attempts too."""
    if not limit:
        return []
    return [
        attempt.model_copy(update={"findings": attempt.findings[:limit], "share": attempt.share[:limit]})
        for attempt in attempts
    ]


def _measure_bytes(record: Record) -> int:
    """Return the record's size as Temporal's SDK writes it."""
    return len(json.dumps(record.model_dump(), separators=(",", ":")))


def _shorten_texts(run: Run, limit: int) -> Run:
    texts = {
        "goal": head(run.goal, limit),
        "reason": head(run.reason, limit),
        "question": run.question and head(run.question, limit),
        "notices": [head(notice, limit // 2) for notice in run.notices[-4:]],
        "audit_warnings": [],
    }
    if run.exam:
        # The failing test is the longest part of the exam's summary, and the turns' findings name it too.
        run = run.model_copy(update={"exam": run.exam.model_copy(update={"failing_test": None, "shown": []})})
    return run.model_copy(update=texts)


def _drop_old_turns(run: Run, limit: int) -> Run:
    """Drop the oldest turns until the run fits.

    Always keep the last turn. Also keep one turn that broke a boundary, because the batch's breaker looks
    for such turns.
    """
    # Allow for the key `turns_left_out`, which is stored only once a turn has been dropped.
    excess = _measure_bytes(run) + len(',"turns_left_out":1000000') - limit
    refused = [turn for turn in run.turns[:-1] if turn.broke_boundary]
    others = [turn for turn in run.turns[:-1] if not turn.broke_boundary]
    left_out = set()
    # Drop the ordinary turns first, and then the refused ones except the latest.
    for turn in [*others, *refused[:-1]]:
        if excess <= 0:
            break
        left_out.add(turn.turn)
        excess -= _measure_bytes(turn) + len(",")
    turns = [turn for turn in run.turns if turn.turn not in left_out]
    return run.model_copy(update={"turns": turns, "turns_left_out": run.turns_left_out + len(left_out)})


def find_worst_exit_code(runs: list[RepoRun]) -> int:
    return max((EXIT_CODES.get(run.outcome, 0) for run in runs), default=0)
