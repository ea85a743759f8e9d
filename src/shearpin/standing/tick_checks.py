"""What a tick finds out: whether `until` passes, which commit is meant, and what the checks say of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import Interrupted, MachineError
from shearpin.core.spec import Spec
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.checks.failure_signature import signature
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.standing.state import TickFailure, TrackedRun
from shearpin.system.files import remove
from shearpin.system.git import fetch
from shearpin.system.git.repository import Repository
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.workspace import temp_dirs

_OUTPUT_LIMIT = 100_000
_MOST_MARKS = 200


@dataclass(frozen=True)
class TickChecks:
    spec: Spec
    repo: Repository
    workspaces: WorkspaceFactory
    keeper: Keeper

    @classmethod
    def around(cls, cwd: Path, spec: Spec, repo: Repository, keeper: Keeper) -> "TickChecks":
        folder = repo.subfolder(cwd)
        check_paths(spec, repo, folder)
        return cls(spec, repo, WorkspaceFactory.inspect(spec, repo, folder), keeper)

    @property
    def uncommitted(self) -> set[str]:
        """The user's work. The spec is none."""
        spec_file = self.repo.names(self.spec.source) if self.spec.source else ()
        return {*self.workspaces.survey.changed, *self.workspaces.survey.removed}.difference(spec_file)

    def is_unlanded(self, run: TrackedRun, commit: str) -> bool:
        """Its work was applied to the user's checkout, and has yet to reach what the loop judges."""
        if not (run.applied and run.failure and run.failure.commit == commit):
            return False
        return not self.uncommitted.isdisjoint(run.applied) or self.repo.head() != commit

    def passes(self, until: str) -> bool:
        status, output = self._as_user(["/bin/sh", "-c", until])
        if status in (None, 126, 127):
            why = "timed out" if status is None else f"cannot start: {one_line(tail(output, 200))}"
            raise MachineError(f"until: `{one_line(until, 80)}` {why}")
        return status == 0

    def commit(self, ref: str | None, known: str | None) -> str:
        return fetch.latest(self.repo, ref, known, self._as_user) if ref else self.repo.head()

    def verdict(self, commit: str, scratch: RunFolder) -> tuple[Verdict, str | None]:
        """From a new checkout, with nothing remembered. Also the advice, if the sandbox was in a check's way."""
        try:
            base = self.workspaces.store_commit(scratch, commit)
            site = self.workspaces.make_site(scratch, temp_dirs.JUDGE, self.keeper)
            site.build(base)
            # `keep` binds turns, and there has been none.
            judge = Judge(self.spec.model_copy(update={"keep": ()}), site, base, scratch.verdicts)
            verdict = judge.verdict(JudgeRequest.standalone(base, base))
        finally:
            clear(scratch)
        for check in (check for check in verdict.checks if check.unusable):
            raise MachineError(f"at {commit[:7]}, the check `{one_line(check.command)}` {check.unusable}")
        return verdict, site.advice

    def _as_user(self, argv: Sequence[str]) -> tuple[int | None, str]:
        """In the user's own folder, with their remotes and credentials. No agent has written there."""
        output = OutputCapture(_OUTPUT_LIMIT)
        ended = self.keeper.run(
            argv,
            cwd=self.repo.root / self.workspaces.environment.folder,
            env={**self.workspaces.environment.variables, "GIT_TERMINAL_PROMPT": "0"},
            timeout=self.spec.budget.check_timeout,
            stdout=output,
        )
        if ended.cut == "stopped":
            raise Interrupted
        return ended.status, output.text()


def clear(scratch: RunFolder) -> None:
    temp_dirs.discard_all(scratch.path)
    remove(scratch.store.path)
    remove(scratch.verdicts)


def failure(verdict: Verdict, commit: str) -> TickFailure:
    pairs = [pair for check in verdict.checks if not check.passed for pair in _marks(check)]
    marks, outlines = (tuple(sorted(set(each))) for each in zip(*pairs, strict=True))
    return TickFailure(commit=commit, marks=marks, outlines=outlines)


def _marks(check: CheckResult) -> list[tuple[str, str]]:
    def mark(text: str) -> str:
        return digest(repr((check.command, text)), 10)

    names = {f"{found.path} {found.subject or found.rule}" for found in check.failures}
    if 0 < len(names) <= _MOST_MARKS:
        return [(mark(name), mark(name)) for name in names]
    outline = "" if names else signature(check.status, (), re.sub(r"[\w./-]*\d[\w./-]*", "", check.tail))
    return [(mark(check.signature), mark(outline))]
