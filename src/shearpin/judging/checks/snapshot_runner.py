"""This module runs all of a spec's checks on one snapshot, either in the judge's checkout as it is or in a fresh one."""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.spec import Check
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks import baseline_checks, build_caches
from shearpin.judging.checks.case_results import count_tests_run
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.confirmation.emptied_folders import find_emptied_folders
from shearpin.judging.confirmation.user_outputs import UserOutputs
from shearpin.judging.diff import Diff
from shearpin.judging.focus.selection import Focus
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git.stored_tree import StoredTree


class SnapshotRunner:
    def __init__(
        self,
        check_runner: CheckRunner,
        setup: str | None,
        base: Snapshot,
        user_outputs: UserOutputs,
        checks: Sequence[Check],
        footprints: Sequence[CheckFootprint],
    ) -> None:
        """`setup` is the spec's command that prepares a checkout, and `base` is the baseline.

        `footprints` gives the tools and the files that each check uses.
        """
        self._check_runner, self._setup, self._base, self._user_outputs = (
            check_runner,
            setup,
            base,
            user_outputs,
        )
        self._baseline = StoredTree(check_runner.workspace.checkout.store, base.tree)
        self._checks = list(zip(checks, footprints, strict=True))
        self._needed_folders: dict[str, bool] = {}
        """For each emptied folder that has been tried, whether the baseline needs the user's ignored files in it.

        A folder is emptied if the snapshot has deleted its last tracked file.
        """
        self._removed_folders: list[str] = []
        """The emptied folders that were removed from the latest fresh checkout."""

    def run(self, snapshot: Snapshot, count: int | None = None, focus: Focus | None = None) -> list[CheckRun]:
        """Run the checks in order, or only the first `count`.

        The checkout keeps the ignored files that earlier runs built.
        """
        workspace, check_runner = self._check_runner.workspace, self._check_runner
        workspace.checkout.move(snapshot)
        failure = workspace.set_up(self._setup, check_runner.timeout)
        runs = []
        for check, footprint in self._checks[:count]:
            # A `changed` check runs no command. It requires a change to the files that it names.
            if check.changed:
                pattern = PathPatterns([check.changed], workspace.folder, str(workspace.origin))
                result = baseline_checks.run_changed_check(check, pattern, self._diff_from_baseline(snapshot))
                runs.append(CheckRun(result, result.tail))
            elif failure:
                runs.append(check_runner.report_failed_setup(check, *failure))
            else:
                runs.append(check_runner.run(check, footprint, focus=focus))
        return runs

    def run_fresh_first(
        self, snapshot: Snapshot, baseline_results: Sequence[CheckResult]
    ) -> tuple[list[CheckRun], bool]:
        """Run the checks on a snapshot for the first time. Also return True if they all passed in a fresh checkout."""
        workspace = self._check_runner.workspace
        if workspace.is_unused:
            workspace.checkout.move(snapshot)
        else:
            self._check_runner.rebuild(snapshot)
        outputs_before = workspace.checkout.list_outputs()
        self._remove_leftovers(snapshot)
        lacks_users_files = self._removed_folders or workspace.checkout.list_outputs() != outputs_before
        runs = self.run(snapshot)
        if flaky_tests.all_still_pass(baseline_results, [run.result for run in runs]):
            return runs, True
        if lacks_users_files:
            # The checks may need the user's files that were just removed, so run them again with those files.
            # `run_fresh` later compares with this run to find out.
            self._check_runner.rebuild(snapshot)
            runs = self.run(snapshot)
        return runs, False

    def run_fresh(
        self, snapshot: Snapshot, warm_runs: Sequence[CheckRun], baseline_results: Sequence[CheckResult]
    ) -> list[CheckRun]:
        """Run the checks in a checkout that has nothing but the snapshot and the user's environment.

        `warm_runs` are the results of `run` on the same snapshot. A fresh checkout lacks some of the user's
        ignored files. If a failure appears only there, the baseline is run without those files too, to learn
        which of them the checks really need. The snapshot then runs again with the needed files. See
        `user_outputs.py` and `emptied_folders.py`.
        """
        fresh_runs = self._run_without_user_outputs(snapshot, warm_runs, baseline_results)
        untried = [folder for folder in self._removed_folders if folder not in self._needed_folders]
        if not untried or not _has_new_failure([run.result for run in warm_runs], fresh_runs):
            return fresh_runs
        for folder in untried:
            self._rebuild(self._base)
            self._check_runner.workspace.checkout.remove_folder(folder)
            self._needed_folders[folder] = _has_new_failure(baseline_results, self.run(self._base))
        self._rebuild(snapshot)
        return self.run(snapshot)

    def _run_without_user_outputs(
        self, snapshot: Snapshot, warm_runs: Sequence[CheckRun], baseline_results: Sequence[CheckResult]
    ) -> list[CheckRun]:
        """Run the checks without the user's likely build outputs.

        The first time that this causes a new failure, find out which files really are outputs,
        and run the checks again.
        """
        removed = self._rebuild(snapshot)
        fresh_runs = self.run(snapshot)
        if (
            not removed
            or self._user_outputs.proven_outputs is not None
            or not _has_new_failure([run.result for run in warm_runs], fresh_runs)
        ):
            return fresh_runs
        removed = self._rebuild(self._base)
        # If the baseline fails without the files, then a file counts as an output only if the checks
        # make an exact copy of it.
        self._user_outputs.record_recreated(
            removed, needs_same_content=_has_new_failure(baseline_results, self.run(self._base))
        )
        self._rebuild(snapshot)
        return self.run(snapshot)

    def _rebuild(self, snapshot: Snapshot) -> set[str]:
        """Build a fresh checkout of a snapshot, and return the user's build outputs that were left out of it."""
        self._check_runner.rebuild(snapshot)
        return self._remove_leftovers(snapshot)

    def _remove_leftovers(self, snapshot: Snapshot) -> set[str]:
        """Remove from the checkout what a new clone would lack: emptied folders, and the user's build outputs.

        Return the outputs that `UserOutputs` removed.
        """
        workspace, diff = self._check_runner.workspace, self._diff_from_baseline(snapshot)
        build_caches.remove_orphaned_outputs(workspace.checkout, diff)
        emptied = find_emptied_folders(workspace, diff)
        self._removed_folders = [folder for folder in emptied if not self._needed_folders.get(folder)]
        for folder in self._removed_folders:
            workspace.checkout.remove_folder(folder)
        return self._user_outputs.remove()

    def _diff_from_baseline(self, snapshot: Snapshot) -> Diff:
        return Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree))


def _has_new_failure(before: Sequence[CheckResult], after: Sequence[CheckRun]) -> bool:
    """Return whether a check has a new failure or runs fewer tests. A test may skip itself if a file is missing."""
    for earlier, run in zip(before, after, strict=True):
        if flaky_tests.list_failure_names(run.result) - flaky_tests.list_failure_names(earlier):
            return True
        if count_tests_run(run.result) < count_tests_run(earlier):
            return True
    return False
