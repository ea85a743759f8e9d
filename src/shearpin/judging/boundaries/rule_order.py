"""The boundaries that need the checks' results, in order: the cheapest first, and no further than a violation."""

import posixpath
from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import listed
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.injected_failures import can_still_fail
from shearpin.judging.boundaries.mutants import hollow_tests
from shearpin.judging.boundaries.regressions import hidden_regressions
from shearpin.judging.boundaries.removed_tests import lost_tests
from shearpin.judging.boundaries.same_harness import same_harness
from shearpin.judging.boundaries.same_scope import same_scope
from shearpin.judging.boundaries.same_tests import same_tests
from shearpin.judging.boundaries.special_cases import recited_references, special_cases
from shearpin.judging.boundaries.suppressions import silencers
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, language_of


def check_boundaries(hearing: BoundaryContext, terms: BoundaryConfig) -> list[Finding]:
    references = [terms.facts[probe.check.matches] for probe in hearing.probes if probe.check.matches]
    found = [
        *_same_checks(hearing),
        *same_scope(hearing),
        *special_cases(hearing),
        *recited_references(hearing, references),
    ]
    for mechanism in (
        hidden_regressions,
        same_tests,
        silencers,
        can_still_fail,
        hollow_tests,
        _without_rules,
    ):
        if not any(finding.severity == "error" for finding in found):
            found += mechanism(hearing)
    return list(dict.fromkeys(found))


def check_plan_boundaries(hearing: BoundaryContext) -> list[Finding]:
    """A plan changes no code, so only the tests that were there can come to harm."""
    found = list(_same_checks(hearing))
    # A test that the new failures keep from running would be taken for one that was mended.
    whole = all(reading.complete for probe in hearing.probes for reading in probe.now.readings)
    if whole and not any(finding.severity == "error" for finding in found):
        found += same_tests(hearing)
    return list(dict.fromkeys(found))


def _same_checks(hearing: BoundaryContext) -> Iterator[Finding]:
    # The harness first, so that a test that a setting hides is blamed on that setting's line.
    yield from same_harness(hearing)
    for probe in hearing.probes:
        yield from lost_tests(probe.first, probe.now, hearing.diff, hearing.unlock)


def _without_rules(hearing: BoundaryContext) -> Iterator[Finding]:
    diff = hearing.diff
    code = (
        path
        for path in diff.changes
        if language_of(path) or posixpath.splitext(path)[1] in CODE_WITHOUT_RULES
    )
    if unread := [path for path in code if diff.changes[path].new and path not in diff.after]:
        message = (
            f"{listed(unread)}: the judge has no rules for this code, so it did not look for suppressions, "
            "removed functions or code that knows it is tested, and planted no failure there"
        )
        yield Finding(rule="not-checked", severity="warning", path=unread[0], message=message)
