"""The same harness: what a check executes, or loads as settings, may not change."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.judging.diff import Diff
from shearpin.judging.harness import settings
from shearpin.judging.harness.reach import Reach
from shearpin.judging.patterns import Patterns


def changed_harness(diff: Diff, reach: Reach, unlock: Patterns) -> Iterator[Finding]:
    for path in diff.changes:
        loaded = [
            (f"{tool} loads it as settings", keys) for tool, keys in settings.parts(path, sorted(reach.tools))
        ]
        executed = [
            ("the check runs or loads it", keys) for part, keys in sorted(reach.parts) if part == path
        ]
        for why, keys in (*loaded, *executed) if path not in unlock else ():
            old, new = (settings.part(path, tree.text(path), keys) for tree in (diff.old, diff.new))
            # An empty settings file counts too: it takes the place of the one that held before.
            if old != new or (not keys and diff.verb(path) != "changed"):
                what = (
                    f"`{'.'.join(keys)}` in {path} was changed" if keys else f"{path} was {diff.verb(path)}"
                )
                line = diff.first_line(path, keys[-1].rstrip("*") if keys else "")
                yield Finding(rule="harness-changed", path=path, line=line, message=f"{what}, and {why}")
                break
