"""`forbid`: constructs that may not be added, whether or not they silence anything."""

from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.judging.boundaries.suspects import added
from shearpin.judging.diff import Diff
from shearpin.judging.languages.language import Sign
from shearpin.judging.languages.source import Source
from shearpin.judging.user_rules import Forbidden


def forbidden_constructs(diff: Diff, forbidden: Forbidden) -> Iterator[Finding]:
    def find(source: Source) -> Iterator[tuple[Sign, SgNode]]:
        yield from ((sign, node) for sign, node in source.signs if sign.name in forbidden.names)
        for rule in forbidden.rules:
            yield from ((Sign(rule.id, "lint", {}), node) for node in rule.matches(source))

    reasons = {rule.id: f": {rule.message}" for rule in forbidden.rules if rule.message}
    for suspect in added(diff, find) if forbidden.names or forbidden.rules else ():
        name = suspect.sign.name
        yield suspect.finding("forbidden", f"was added, and the spec forbids {name}{reasons.get(name, '')}")
