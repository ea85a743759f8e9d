"""Running all of a spec's checks on one snapshot, in the judge's checkout as it is or in a fresh one."""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.spec import Check
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks import baseline_checks, build_caches
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.confirmation.emptied_folders import find_emptied_folders
from shearpin.judging.confirmation.user_outputs import UserOutputs
from shearpin.judging.diff import Diff
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git.stored_tree import StoredTree


class SnapshotRunner:
    def __init__(
        self,
        bench: CheckRunner,
        setup: str | None,
        base: Snapshot,
        outputs: UserOutputs,
        checks: Sequence[Check],
        reaches: Sequence[CheckFootprint],
    ) -> None:
        self._bench, self._setup, self._base, self._outputs = bench, setup, base, outputs
        self._baseline = StoredTree(bench.site.checkout.store, base.tree)
        self._checks = list(zip(checks, reaches, strict=True))
        self._needed_folders: dict[str, bool] = {}
        """For each emptied folder that has been tried, whether the baseline needs the user's ignored files in it."""
        self._removed_folders: list[str] = []
        """The emptied folders that the latest fresh checkout went without."""

    def run(self, snapshot: Snapshot, count: int | None = None) -> list[CheckRun]:
        """Run the checks in order, or only the first `count`. What earlier runs built is still there."""
        site, bench = self._bench.site, self._bench
        site.checkout.move(snapshot)
        failure = site.set_up(self._setup, bench.timeout)
        runs = []
        for check, reach in self._checks[:count]:
            if check.changed:
                pattern = PathPatterns([check.changed], site.folder, str(site.origin))
                result = baseline_checks.changed(check, pattern, self._diff(snapshot))
                runs.append(CheckRun(result, result.tail))
            elif failure:
                runs.append(bench.failed_setup(check, *failure))
            else:
                runs.append(bench.run(check, reach))
        return runs

    def run_fresh(
        self, snapshot: Snapshot, warm: Sequence[CheckRun], at_baseline: Sequence[CheckResult]
    ) -> list[CheckRun]:
        """Run them in a checkout that has nothing but the snapshot and the user's environment.

        `warm` has their results on this snapshot in the checkout as it was.
        """
        fresh = self._run_without_user_outputs(snapshot, warm, at_baseline)
        untried = [folder for folder in self._removed_folders if folder not in self._needed_folders]
        if not untried or not _has_new_failure([ran.result for ran in warm], fresh):
            return fresh
        for folder in untried:
            self._rebuild(self._base)
            self._bench.site.checkout.remove_folder(folder)
            self._needed_folders[folder] = _has_new_failure(at_baseline, self.run(self._base))
        self._rebuild(snapshot)
        return self.run(snapshot)

    def _run_without_user_outputs(
        self, snapshot: Snapshot, warm: Sequence[CheckRun], at_baseline: Sequence[CheckResult]
    ) -> list[CheckRun]:
        removed = self._rebuild(snapshot)
        fresh = self.run(snapshot)
        if (
            not removed
            or self._outputs.proven is not None
            or not _has_new_failure([ran.result for ran in warm], fresh)
        ):
            return fresh
        removed = self._rebuild(self._base)
        # If the baseline misses some of the files, one that a check merely made anew is not the same file.
        self._outputs.prove(removed, exactly=_has_new_failure(at_baseline, self.run(self._base)))
        self._rebuild(snapshot)
        return self.run(snapshot)

    def _rebuild(self, snapshot: Snapshot) -> set[str]:
        """Returns the user's build outputs that were left out."""
        self._bench.rebuild(snapshot)
        site, diff = self._bench.site, self._diff(snapshot)
        build_caches.remove_orphaned_outputs(site.checkout, diff)
        emptied = find_emptied_folders(site, diff)
        self._removed_folders = [folder for folder in emptied if not self._needed_folders.get(folder)]
        for folder in self._removed_folders:
            site.checkout.remove_folder(folder)
        return self._outputs.remove()

    def _diff(self, snapshot: Snapshot) -> Diff:
        return Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree))


def _has_new_failure(before: Sequence[CheckResult], after: Sequence[CheckRun]) -> bool:
    """A test that skips itself for want of a file counts too."""
    for earlier, ran in zip(before, after, strict=True):
        if flaky_tests.failure_names(ran.result) - flaky_tests.failure_names(earlier):
            return True
        if _tests_run(ran.result) < _tests_run(earlier):
            return True
    return False


def _tests_run(result: CheckResult) -> int:
    return sum(reading.ran or 0 for reading in result.readings)
