"""Running all of a spec's checks on one snapshot, in the judge's checkout as it is or in a fresh one."""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.spec import Check
from shearpin.judging import build_caches, keeping
from shearpin.judging.checks import Bench, Ran
from shearpin.judging.diff import Diff
from shearpin.judging.harness.reach import Reach
from shearpin.judging.patterns import Patterns
from shearpin.system.tree import StoredTree


class CheckRunner:
    def __init__(
        self,
        bench: Bench,
        setup: str | None,
        baseline: StoredTree,
        checks: Sequence[Check],
        reaches: Sequence[Reach],
    ) -> None:
        self._bench, self._setup, self._baseline = bench, setup, baseline
        self._checks = list(zip(checks, reaches, strict=True))

    def run(self, snapshot: Snapshot, count: int | None = None) -> list[Ran]:
        """Run the checks in order, or only the first `count`. What earlier runs built is still there."""
        site, bench = self._bench.site, self._bench
        site.checkout.move(snapshot)
        failure = site.set_up(self._setup, bench.timeout)
        runs = []
        for check, reach in self._checks[:count]:
            if check.changed:
                pattern = Patterns([check.changed], site.folder, str(site.origin))
                result = keeping.changed(check, pattern, self._diff(snapshot))
                runs.append(Ran(result, result.tail))
            elif failure:
                runs.append(bench.failed_setup(check, *failure))
            else:
                runs.append(bench.run(check, reach))
        return runs

    def run_fresh(self, snapshot: Snapshot) -> list[Ran]:
        """Run them in a checkout that has nothing but the snapshot and the user's environment."""
        self._bench.rebuild(snapshot)
        build_caches.remove_orphaned_outputs(self._bench.site.checkout, self._diff(snapshot))
        return self.run(snapshot)

    def _diff(self, snapshot: Snapshot) -> Diff:
        return Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree))
