"""Making sure that a check got better because of a turn, and not by chance.

Repeating a check is slow, so it is done only when there is cause for doubt:

- The turn changed only comments. The check must then give one steady answer before the turn, and another after it.
- The turn mended a failure that has come and gone by itself before. It must then stay away for a series of runs.
"""

import re
from collections.abc import Mapping, Sequence

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.confirmation.comment_changes import only_comments_changed, only_prose_changed
from shearpin.judging.diff import Diff
from shearpin.judging.verdict_store import VerdictStore
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.result_kinds import kind_of

REPEATS_AFTER_COMMENTS = 5
REPEATS_OF_A_FLAKY_TEST = 10
_TEXT_SEARCH = re.compile(r"(! )?(git )?(grep|rg) [^;&|`$<]*")


class LuckTest:
    def __init__(self, runner: SnapshotRunner, records: VerdictStore, store: SnapshotStore) -> None:
        self._runner, self._records, self._store = runner, records, store
        self._steady_counts: set[str] = set()

    def apply(
        self,
        runs: Sequence[CheckRun],
        earlier: Mapping[int, CheckResult],
        snapshot: Snapshot,
        parent: Snapshot | None,
    ) -> tuple[list[CheckRun], list[Finding]]:
        """The runs, less any gain that was luck.

        `earlier` has the results on `parent`, by the number of the check. By default that is where the turn started.
        """
        improved = [
            number for number, before in earlier.items() if _has_improved(before, runs[number].result)
        ]
        if not improved:
            return list(runs), []
        parent = parent or self._store.snapshot_of(f"{snapshot.commit}^")
        trees = (StoredTree(self._store, each.tree) for each in (parent, snapshot))
        diff = Diff(*trees)
        only_comments = only_comments_changed(diff)
        tested, warnings = list(runs), []
        for number in improved:
            before, now = earlier[number], runs[number].result
            # A check that names no tests and has no count may well be about the prose, as a spelling check is.
            is_about_prose = not before.readings and only_prose_changed(diff)
            if (
                only_comments
                and not is_about_prose
                and self._varies(number, [(parent, before), (snapshot, now)])
            ):
                tested[number] = CheckRun(before, self._records.log(before))
                warnings.append(_varying_check(now))
            elif relapse := self._relapse(number, snapshot, _mended(before, now) & self._records.flaky()):
                tested[number] = relapse
                warnings += flaky_tests.not_mended(relapse.result, _mended(before, now))
        return tested, warnings

    def _varies(self, number: int, results: list[tuple[Snapshot, CheckResult]]) -> bool:
        """Whether what improved gives two answers on either of the two snapshots."""
        (_, before), (_, now) = results
        mended = _mended(before, now)
        doubted = mended or {now.command}
        if doubted & self._records.flaky():
            return True
        if not mended and now.command in self._steady_counts:
            return False
        for snapshot, first in results:
            for _ in range(REPEATS_AFTER_COMMENTS):
                again = self._runner.run(snapshot, number + 1)[number].result
                if _answer(again, mended) != _answer(first, mended):
                    self._records.add_flaky(doubted)
                    return True
        self._steady_counts.add(now.command)
        return False

    def _relapse(self, number: int, snapshot: Snapshot, flaky: set[str]) -> CheckRun | None:
        """The first of a series of runs in which one of these failures is back."""
        for _ in range(REPEATS_OF_A_FLAKY_TEST if flaky else 0):
            again = self._runner.run(snapshot, number + 1)[number]
            if flaky & flaky_tests.failure_names(again.result):
                return again
        return None


def _has_improved(before: CheckResult, now: CheckResult) -> bool:
    # A linter, a type checker or a text search gives the same answer each time, and a comment can rightly change it.
    if now.readings and all(kind_of(reading) in ("diagnostics", "coverage") for reading in now.readings):
        return False
    if now.status is None or before.broken or now.broken or _TEXT_SEARCH.fullmatch(now.command):
        return False
    return bool(_mended(before, now)) or _count(now) < _count(before)


def _mended(before: CheckResult, now: CheckResult) -> set[str]:
    if failing_tests(before):
        return failing_tests(before) - failing_tests(now)
    return {now.command} if now.passed and not before.passed else set()


def _count(result: CheckResult) -> float:
    return sum(reading.count for reading in result.readings if kind_of(reading) == "count")


def _answer(result: CheckResult, mended: set[str]) -> tuple[set[str], float]:
    """Other tests of the same check may be flaky, so they are left out."""
    return flaky_tests.failure_names(result) & mended, _count(result)


def _varying_check(result: CheckResult) -> Finding:
    message = (
        f"`{one_line(result.command, 80)}` gives different answers on the same files, so a turn that changed "
        "only comments got no credit for a better one"
    )
    return Finding(rule="flaky-test", severity="warning", message=message)
