"""This module makes sure that a check got better because of a turn, and not by chance.

Repeating a check is slow, so it is done only when there is cause for doubt:

- The turn changed only comments. The check is then repeated on the snapshots before and after the turn, and must
  give the same answer every time on each.
- The turn fixed a failure that is known to be flaky. That failure must then be absent from a series of runs.
"""

from collections.abc import Mapping, Sequence

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.confirmation.comment_changes import changes_only_comments, changes_only_prose
from shearpin.judging.diff import Diff
from shearpin.judging.verdict_store import VerdictStore
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.result_kinds import classify_result

REPEATS_AFTER_COMMENTS = 5
REPEATS_OF_A_FLAKY_TEST = 10
_TEXT_SEARCH = compile_lazily(r"(! )?(git )?(grep|rg) [^;&|`$<]*")
"""Matches a command that is a single search, such as `! grep -r TODO src`."""


class LuckTest:
    """Repeats the checks whose improvement is in doubt, and withdraws an improvement that does not hold."""

    def __init__(self, runner: SnapshotRunner, verdict_store: VerdictStore, store: SnapshotStore) -> None:
        self._runner, self._verdict_store, self._store = runner, verdict_store, store
        self._steady_commands: set[str] = set()
        """The commands that gave the same answer on every repeat, so a drop in their count is trusted."""

    def apply(
        self,
        runs: Sequence[CheckRun],
        earlier: Mapping[int, CheckResult],
        snapshot: Snapshot,
        parent: Snapshot | None,
    ) -> tuple[list[CheckRun], list[Finding]]:
        """Return the runs without any improvement that was luck, and a warning for each such improvement.

        Each of `runs` is one check's result and log. `earlier` maps the index of a check to its result on
        `parent`. If `parent` is None, the snapshot's parent commit is used, which is the snapshot that
        the turn started from.
        """
        improved = [
            number for number, before in earlier.items() if _has_improved(before, runs[number].result)
        ]
        if not improved:
            return list(runs), []
        parent = parent or self._store.resolve_snapshot(f"{snapshot.commit}^")
        diff = Diff(StoredTree(self._store, parent.tree), StoredTree(self._store, snapshot.tree))
        only_comments = changes_only_comments(diff)
        final_runs, warnings = list(runs), []
        for number in improved:
            before, after = earlier[number], runs[number].result
            # If only prose changed, believe a check whose output no reader understands. It may be a check of
            # the prose, such as a spelling check.
            is_about_prose = not before.readings and changes_only_prose(diff)
            if (
                only_comments
                and not is_about_prose
                and self._is_unsteady(number, [(parent, before), (snapshot, after)])
            ):
                final_runs[number] = CheckRun(before, self._verdict_store.read_log(before))
                warnings.append(_warn_unsteady(after))
            elif relapse := self._find_relapse(
                number, snapshot, _find_fixed(before, after) & self._verdict_store.read_flaky()
            ):
                final_runs[number] = relapse
                warnings += flaky_tests.warn_not_fixed(relapse.result, _find_fixed(before, after))
        return final_runs, warnings

    def _is_unsteady(self, number: int, results: list[tuple[Snapshot, CheckResult]]) -> bool:
        """Return whether the part of a check that improved gives two answers on either of the two snapshots."""
        (_, before), (_, after) = results
        fixed = _find_fixed(before, after)
        doubtful = fixed or {after.command}
        if doubtful & self._verdict_store.read_flaky():
            return True
        if not fixed and after.command in self._steady_commands:
            return False
        for snapshot, first in results:
            for _ in range(REPEATS_AFTER_COMMENTS):
                # Run the earlier checks too, because this check may need what they build.
                rerun = self._runner.run(snapshot, count=number + 1)[number].result
                if _summarise(rerun, fixed) != _summarise(first, fixed):
                    self._verdict_store.add_flaky(doubtful)
                    return True
        self._steady_commands.add(after.command)
        return False

    def _find_relapse(self, number: int, snapshot: Snapshot, flaky: set[str]) -> CheckRun | None:
        """Repeat a check, and return the first run in which one of the `flaky` failures is back."""
        if not flaky:
            return None
        for _ in range(REPEATS_OF_A_FLAKY_TEST):
            rerun = self._runner.run(snapshot, count=number + 1)[number]
            if flaky & flaky_tests.list_failure_names(rerun.result):
                return rerun
        return None


def _has_improved(before: CheckResult, after: CheckResult) -> bool:
    """Return whether a check improved in a way that could be luck."""
    # Never doubt a linter, a type checker, coverage or a text search. They give the same answer each time, and a
    # comment can rightly change that answer.
    if after.readings and all(
        classify_result(reading) in ("diagnostics", "coverage") for reading in after.readings
    ):
        return False
    was_killed = after.status is None
    if was_killed or before.broken or after.broken or _TEXT_SEARCH.fullmatch(after.command):
        return False
    return bool(_find_fixed(before, after)) or _sum_counts(after) < _sum_counts(before)


def _find_fixed(before: CheckResult, after: CheckResult) -> set[str]:
    """Return the ids of the fixed tests. If the check named no failing test and passes now, return its command."""
    if find_failing_tests(before):
        return find_failing_tests(before) - find_failing_tests(after)
    if after.passed and not before.passed:
        return {after.command}
    return set()


def _sum_counts(result: CheckResult) -> float:
    """Return the number that the check's own `count` pattern read from the output, or 0 if there is none."""
    return sum(reading.count for reading in result.readings if classify_result(reading) == "count")


def _summarise(result: CheckResult, fixed: set[str]) -> tuple[set[str], float]:
    """Return which of the `fixed` tests fail, and the check's count.

    Other tests are left out, since they may be flaky.
    """
    return flaky_tests.list_failure_names(result) & fixed, _sum_counts(result)


def _warn_unsteady(result: CheckResult) -> Finding:
    message = (
        f"`{one_line(result.command, 80)}` gives different answers on the same files, so a turn that changed "
        "only comments got no credit for a better one"
    )
    return Finding(rule="flaky-test", severity="warning", message=message)
