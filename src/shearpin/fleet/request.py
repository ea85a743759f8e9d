"""Hold what a person submits to the fleet, and check that it is safe to leave their machine."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from shearpin.auditing.audit import enforce_audit
from shearpin.core.digests import digest
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.review_spec import ENV_PREFIX
from shearpin.core.spec import Spec
from shearpin.fleet import addresses
from shearpin.fleet.batch import Batch, BatchMember, BatchSettings
from shearpin.loop.run_folder import make_run_id
from shearpin.system.redactor import Redactor

SPEC_BYTES = 8_000_000
"""The limit on all copies of a batch's spec in Temporal's history, which has one copy for each repository."""


@dataclass(frozen=True)
class SubmitRequest:
    spec: Spec
    repos: list[str]
    name: str | None
    queue: str
    """The name of Temporal's task queue."""
    parallel: int
    breaker: bool
    """True if the batch starts no more runs once most of the latest have failed or broken a boundary."""
    max_total_cost: float | None
    takeover: float
    """The seconds of silence after which a worker loses its runs."""
    retry: bool
    """True to go on with each earlier run that has not passed."""
    answer: str | None
    """With `retry`, the answer to the question that those runs' agents asked."""

    @property
    def series(self) -> str:
        """A digest of the spec. It leaves out the budget, so that a run can go on under a larger one."""
        settings = self.spec.model_dump(exclude_defaults=True, exclude={"source", "budget"})
        return digest(json.dumps([settings, self.name], sort_keys=True), length=10)

    def make_batch(self, name: str, series: str, members: list[BatchMember]) -> Batch:
        settings = BatchSettings(
            batch=name,
            series=series,
            spec=self.spec.model_copy(update={"source": None}),
            takeover=self.takeover,
            retry=self.retry,
            answer=self.answer,
        )
        return Batch(
            terms=settings,
            members=tuple(members),
            at=time.time(),
            parallel=self.parallel,
            breaker=self.breaker,
            max_total_cost=self.max_total_cost,
        )


def make_members(repos: list[str]) -> list[BatchMember]:
    """Give each repository a new run id."""
    ids: set[str] = set()
    while len(ids) < len(repos):
        ids.add(make_run_id())
    return [BatchMember(repo=repo, run=run) for repo, run in zip(repos, sorted(ids), strict=True)]


def normalise_addresses(repos: list[str]) -> list[str]:
    return sorted(map(addresses.normalise_address, repos))


def validate_request(request: SubmitRequest, cwd: Path) -> list[Finding]:
    """Raise `UsageError` for a request that must not be submitted, and return the audit's warnings."""
    spec, redactor = request.spec, Redactor(os.environ, cwd)
    if spec.queue or spec.needs_planning_run:
        table = "[queue]" if spec.queue else "[plan]"
        raise UsageError(f"{table} works with a person's own checkout, so it cannot run on the fleet")
    if not all(target.startswith(ENV_PREFIX) for target in spec.review.notify):
        raise UsageError(
            'review.notify: a URL is a secret, which Temporal would keep; write "env:NAME", and set NAME on the workers'
        )
    texts = [*request.repos, request.answer or ""]
    if redactor.redact_record(spec) != spec or redactor.redact(" ".join(texts)) != " ".join(texts):
        raise UsageError(
            "the spec, an address or the answer holds what looks like a key, which Temporal would keep; set it in "
            "a variable on the workers, and write $NAME in its place"
        )
    if (size := len(json.dumps(spec.model_dump()))) * len(request.repos) > SPEC_BYTES:
        max_repos = SPEC_BYTES // size
        raise UsageError(
            f"with a spec this long, a batch can have at most {max_repos:,} repositories; "
            "split the list, or shorten the spec"
        )
    # Drop the warnings about stale context, which depend on a repository's files. Each worker checks its own clone.
    warnings: list[Finding] = [
        finding for finding in enforce_audit(spec, cwd) if finding.rule != "stale-context"
    ]
    if not spec.done and not spec.measure:
        raise UsageError(
            'the fleet needs a check that says when the goal is met; name one, as in --done "pytest -q"'
        )
    return warnings
