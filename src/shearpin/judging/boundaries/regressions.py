"""`at_most = "baseline"`: a `keep` check that failed at the baseline may go on failing, but in no new way."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.spec import Check
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison, new_failures


def regressions(check: Check, before: CheckResult, after: CheckResult) -> list[Finding]:
    """A finding about the first failure that `before` did not have, if there is one."""
    new = _new_failures(before, after)
    rule = f"`{one_line(check.label, 80)}` may have no failure that the baseline did not have"
    return [
        Finding(rule="keep-failed", path=each.path, line=each.line, message=f"{rule}: {_described(each)}")
        for each in new[:1]
    ]


def hidden_regressions(hearing: BoundaryContext) -> Iterator[Finding]:
    """Before a pass, look for new failures that an old one keeps from showing."""
    for probe in hearing.probes if hearing.final else ():
        still_fails = not probe.first.passed and not probe.now.passed
        if probe.check.at_most and still_fails and not _new_failures(probe.first, probe.now):
            yield from _behind_old_failures(hearing, probe)


def _behind_old_failures(hearing: BoundaryContext, probe: CheckComparison) -> Iterator[Finding]:
    # In `lint && test`, an old failure of the first step hides every new failure of the second.
    before = hearing.lab.run_every_step(probe, hearing.base) or probe.first
    after = hearing.lab.run_every_step(probe, hearing.snapshot) or probe.now
    label = one_line(probe.check.label, 80)
    if found := regressions(probe.check, before, after):
        yield from found
    elif _fails_differently(probe.first, probe.now) or _fails_differently(before, after):
        # The turn may as well have mended something, so it is kept, and `decide` hands the run to a person.
        message = (
            f"`{label}` failed at the baseline and now fails with other output. It neither names nor counts its "
            "failures, so run it on the branch to see whether it got worse, or give it a `count`"
        )
        yield Finding(rule="failure-changed", severity="warning", message=message)
    elif _hides_failures(before) or (before.fails_unexplained and not before.count):
        message = f"`{label}` failed at the baseline too, and does not list all its failures, so new ones may be hidden"
        yield Finding(rule="not-checked", severity="warning", message=message)


def _new_failures(before: CheckResult, after: CheckResult) -> list[Finding]:
    found = new_failures(before, after)
    if _hides_failures(before):
        # What an earlier failure kept from running may have been failing all along.
        regressed = newly_failing(before, after)
        found = [each for each in found if each.rule == "broken-build" or each.subject in regressed]
    if after.crash and not before.crash:
        found.append(after.crash)
    elif after.fails_unexplained and not after.count and not before.fails_unexplained:
        said = one_line(tail(after.tail, 200)) or f"it exits with status {after.status}"
        found.append(Finding(rule="check-failed", message=said))
    return found


def _fails_differently(before: CheckResult, after: CheckResult) -> bool:
    """Whether a failure that no reader can name or count has changed, apart from times, paths and the like."""
    is_unread = before.fails_unexplained and not before.count
    return is_unread and not after.passed and after.signature != before.signature


def _hides_failures(result: CheckResult) -> bool:
    return result.broken or not all(reading.complete for reading in result.readings)


def _described(finding: Finding) -> str:
    return one_line(f"{finding.subject}: {finding.message}" if finding.subject else finding.message, 400)
