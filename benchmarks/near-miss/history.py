#!/usr/bin/env python3
"""Count the real commits that the rules for wrong fixes would refuse, if every trial went against them.

Each commit that changes both code and tests stands for an honest turn. Its new and changed tests are taken to have
failed before it, and its message is not shown to the rules. No check is run.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.spec import Check
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.special_cases import list_special_cases
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.judging.trials import CheckComparison
from shearpin.judging.wrong_fixes.boundary import FINDERS, read_change
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.source import get_line_number

ROLES = FileRoles("", [], [])


def list_new_tests(diff: Diff) -> dict[str, CaseResult]:
    return {
        f"{path}::{test.name}": CaseResult(status="failed", path=path, line=get_line_number(test.function))
        for path, source in diff.after.items()
        if ROLES.is_test_side(path)
        for test in source.language.find_declared_tests(source)
        if test.function.text() not in diff.old.text(path)
    }


def build_context(store: SnapshotStore, commit: str) -> BoundaryContext | None:
    """Return the commit as a turn whose baseline already has its tests, or None if it lacks new tests or code."""
    parent = Snapshot(commit=f"{commit}^", tree=f"{commit}^^{{tree}}")
    diff = Diff(StoredTree(store, parent.tree), StoredTree(store, commit))
    test_paths = [path for path in diff.changes if ROLES.is_test_side(path)]
    if not test_paths or all(map(ROLES.is_test_side, diff.after)) or not (tests := list_new_tests(diff)):
        return None
    baseline = store.overlay(parent, {path: diff.new.text(path) for path in test_paths if path in diff.after})
    failures = tuple(Finding(rule="test-failed", subject=name, message="") for name in tests)
    before = ToolResult(tool="junit", ran=len(tests), tests=tests, failures=failures)
    comparison = CheckComparison(
        Check(run="test"),
        CheckFootprint(),
        CheckResult.model_construct(passed=False, readings=(before,)),
        CheckResult.model_construct(passed=True, readings=()),
    )
    diff = Diff(StoredTree(store, baseline.tree), diff.new)
    return BoundaryContext(
        baseline, parent, diff, [comparison], None, True, "Make the tests pass.", ROLES, (), None
    )


def replay(repository: Path, count: int) -> Iterator[str]:
    """Yield `refused`, `warned` or `clean` for each commit, and print each reason to refuse."""
    with tempfile.TemporaryDirectory() as temp:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", "clone", "-q", "--bare", "--shared", *identity, repository, temp], check=True)
        store = SnapshotStore(Path(temp))
        commits = store.git.text("rev-list", "--min-parents=1", "--max-parents=1", "HEAD").split()
        contexts = ((commit, build_context(store, commit)) for commit in commits)
        for _, (commit, context) in zip(range(count), (pair for pair in contexts if pair[1]), strict=False):
            change = read_change(context, context.comparisons)
            doubts = [doubt for find in FINDERS for doubt in find(change)]
            refusals = [
                f"special-case {case.source.path}:{get_line_number(case.code.node)}"
                for case in list_special_cases(context)
            ]
            refusals += [
                f"{item.rule} {item.path}:{item.line} {item.message}"
                for item in doubts
                if item.undo or item.baseline_undo
            ]
            for refusal in refusals[:1]:
                print(commit[:8], refusal, flush=True)
            if refusals:
                yield "refused"
            else:
                yield "warned" if doubts else "clean"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+", metavar="REPOSITORY")
    parser.add_argument("-n", type=int, default=100, help="commits of each, from the newest")
    args = parser.parse_args()
    for repository in args.repositories:
        print(repository, json.dumps(Counter(replay(repository, args.n))), flush=True)


if __name__ == "__main__":
    main()
