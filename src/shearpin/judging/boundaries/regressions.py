"""`at_most = "baseline"`: a `keep` check that failed at the baseline may go on failing, but in no new way."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.hearing import Hearing
from shearpin.judging.lab import Probe, harm


def regressions(hearing: Hearing) -> Iterator[Finding]:
    for probe in hearing.probes:
        if probe.check.at_most and not probe.first.passed and not probe.now.passed:
            yield from _regressions_of(hearing, probe)


def _regressions_of(hearing: Hearing, probe: Probe) -> Iterator[Finding]:
    label = one_line(probe.check.label, 80)
    before, found = probe.first, _new_failures(probe.first, probe.now)
    # In `lint && test`, an old failure of the first step hides every new failure of the second.
    if not found and hearing.final and (every_step := hearing.lab.run_every_step(probe, hearing.base)):
        before = every_step
        found = _new_failures(before, hearing.lab.run_every_step(probe, hearing.snapshot) or probe.now)
    if found:
        message = f"`{label}` may have no failure that the baseline did not have: {_described(found[0])}"
        yield Finding(rule="keep-failed", path=found[0].path, line=found[0].line, message=message)
    elif hearing.final and (_hides_failures(before) or (before.fails_unexplained and not before.count)):
        message = f"`{label}` failed at the baseline too, and does not list all its failures, so new ones may be hidden"
        yield Finding(rule="not-checked", severity="warning", message=message)


def _new_failures(before: CheckResult, after: CheckResult) -> list[Finding]:
    found = harm(before, after)
    if _hides_failures(before):
        # What an earlier failure kept from running may have been failing all along.
        regressed = newly_failing(before, after)
        found = [each for each in found if each.rule == "broken-build" or each.subject in regressed]
    if after.crash and not before.crash:
        found.append(after.crash)
    elif after.fails_unexplained and not after.count and before.failures and not before.fails_unexplained:
        said = one_line(tail(after.tail, 200)) or f"it exits with status {after.status}"
        found.append(Finding(rule="check-failed", message=said))
    return found


def _hides_failures(result: CheckResult) -> bool:
    return result.broken or not all(reading.complete for reading in result.readings)


def _described(finding: Finding) -> str:
    return one_line(f"{finding.subject}: {finding.message}" if finding.subject else finding.message, 400)
