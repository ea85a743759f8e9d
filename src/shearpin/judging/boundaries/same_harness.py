"""The same harness: what a check executes, or loads as settings, may change but not be loosened.

Two trials tell. The baseline's harness on the new code must find nothing that the new harness misses. And
the new harness on the baseline's code must still find all that was wrong there.
"""

from collections.abc import Iterator
from functools import partial

from shearpin.core.findings import Finding
from shearpin.core.text import figure, one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.trials import CheckComparison, new_failures
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS_BY_NAME
from shearpin.toolchains.settings import Keys

Parts = dict[str, list[Keys]]


def same_harness(hearing: BoundaryContext) -> Iterator[Finding]:
    for probe in hearing.probes:
        parts = _changed_parts(hearing, probe)
        proof = _loosened(hearing, probe, parts) if hearing.is_due(parts) else None
        for path, keys in parts.items():
            verb, part = hearing.diff.verb(path), keys[0] if hearing.diff.verb(path) == "changed" else ()
            what = f"`{'.'.join(part)}` in {path} was changed" if part else f"{path} was {verb}"
            line = hearing.diff.first_line(path, part[-1].rstrip("*") if part else "")
            if proof:
                message = f"{what}, which loosens `{one_line(probe.check.run, 60)}`: {proof}"
                yield Finding(rule="harness-loosened", path=path, line=line, message=message)
            elif not path.endswith(".gitignore"):
                message = f"{what}. That hides no failure now; see that the checks are still as strict"
                yield Finding(
                    rule="harness-changed", severity="warning", path=path, line=line, message=message
                )


def original_harness(hearing: BoundaryContext) -> dict[str, str | TreeEntry | None]:
    """An overlay that gives the snapshot the baseline's harness, and leaves it its new dependencies."""
    diff, parts = hearing.diff, dict[str, list[Keys]]()
    for probe in hearing.probes:
        for path, keys in _changed_parts(hearing, probe).items():
            parts.setdefault(path, []).extend(keys)
    return {
        path: settings.spliced(path, diff.new.text(path), diff.old.text(path), keys) or diff.original(path)
        for path, keys in parts.items()
    }


def _changed_parts(hearing: BoundaryContext, probe: CheckComparison) -> Parts:
    diff, found = hearing.diff, Parts()
    for path in hearing.locked:
        used = [
            *settings.parts(path, probe.tools),
            *(keys for part, keys in probe.reach.parts if part == path),
        ]
        if _is_new_stub(hearing, probe, path):
            used.append(())
        for keys in sorted(set(used)):
            old, new = (settings.part(path, tree.text(path), keys) for tree in (diff.old, diff.new))
            # An empty settings file counts too: it takes the place of the one that held before.
            if old != new or (not keys and diff.verb(path) != "changed"):
                found.setdefault(path, []).append(keys)
    return found


def _is_new_stub(hearing: BoundaryContext, probe: CheckComparison, path: str) -> bool:
    """A stub counts as a part of the harness, because it hides the errors of the module beside it."""
    for tool in filter(None, map(TOOLS_BY_NAME.get, probe.tools)):
        for stub, source in tool.stubs.items():
            if path.endswith(stub) and path.removesuffix(stub) + source in hearing.diff.old:
                return hearing.diff.verb(path) == "added"
    return False


def _loosened(hearing: BoundaryContext, probe: CheckComparison, parts: Parts) -> str | None:
    """How the change was shown to loosen the check, if it was."""
    diff, lab = hearing.diff, hearing.lab
    if probe.is_opaque and not probe.check.count and not probe.now.passed:
        return "the check has no count and still fails, so nothing can show that the change is harmless"
    new = {
        path: settings.spliced(path, diff.old.text(path), diff.new.text(path), keys)
        or (TreeEntry(change.new_mode, change.new) if (change := diff.changes[path]).new else None)
        for path, keys in parts.items()
    }
    found = lab.shows(probe, hearing.snapshot, original_harness(hearing), partial(_missed, hearing, probe))
    if found:
        place = f"{found[0].place}: " if found[0].place else ""
        return f"with the baseline's harness, {place}{one_line(found[0].message, 200)}"
    found = [] if probe.first.passed else lab.shows(probe, hearing.base, new, partial(_forgiven, probe.first))
    return found[0].message if found else None


def _missed(hearing: BoundaryContext, probe: CheckComparison, trial: CheckResult) -> list[Finding]:
    """New tests may need the new harness, so their failures under the old one prove nothing."""
    found = new_failures(probe.now, trial)
    known = cases_of(probe.first)
    new_tests = {
        n for n, case in cases_of(trial).items() if n not in known and case.path in hearing.diff.changes
    }
    excused = any(finding.subject in new_tests for finding in found)
    return [f for f in found if f.subject not in new_tests and not (excused and f.subject == "coverage")]


def _forgiven(first: CheckResult, trial: CheckResult) -> list[Finding]:
    """What the baseline's code got away with under the new harness."""
    if first.status and trial.status == 0:
        return [Finding(rule="forgiven", message="the baseline's failing code now exits with status 0")]
    now = {reading.tool: reading for reading in trial.readings}
    return [
        Finding(
            rule="forgiven",
            message=f"on the baseline's own code, {old.tool} now gives {figure(new.count)}, not {figure(old.count)}",
        )
        for old in first.readings
        if (new := now.get(old.tool)) and new.count < old.count and new.complete and not trial.broken
    ]
