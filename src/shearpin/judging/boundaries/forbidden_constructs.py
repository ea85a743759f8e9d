"""This module implements the spec's `forbid`: constructs that may not be added, even if they silence nothing."""

from collections import defaultdict
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.judging.boundaries.suspects import find_added_suspects
from shearpin.judging.boundaries.user_rules import Forbidden, UserRule
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.pattern_search import PatternSearch, SearchFailed
from shearpin.toolchains.language import SuspectPattern
from shearpin.toolchains.languages import SIZE_LIMIT
from shearpin.toolchains.source import Source


def find_forbidden_constructs(diff: Diff, forbidden: Forbidden, search: PatternSearch) -> Iterator[Finding]:
    if not forbidden.names and not forbidden.rules:
        return
    yield from _find_unsearchable_files(diff)
    user_matches: dict[Source, list[tuple[SuspectPattern, SgNode]]] = defaultdict(list)
    for rule in forbidden.rules:
        try:
            for source, nodes in _search_changed_files(rule, diff, search):
                # Wrap the user's rule as a built-in pattern. Only the name is used, so the family and
                # the rule are placeholders.
                user_matches[source] += [
                    (SuspectPattern(rule.id, family="lint", rule={}), node) for node in nodes
                ]
        except SearchFailed as error:
            message = f"the search for {rule.id} in the changed files {error}; simplify that rule in `forbid`"
            yield Finding(rule="forbidden", subject=rule.id, message=message)
            return

    def find_matches(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
        yield from (
            (pattern, node) for pattern, node in source.suspect_matches if pattern.name in forbidden.names
        )
        yield from user_matches[source]

    reasons = {rule.id: f": {rule.message}" for rule in forbidden.rules if rule.message}
    for suspect in find_added_suspects(diff, find_matches):
        name = suspect.pattern.name
        yield suspect.make_finding(
            "forbidden", f"was added, and the spec forbids {name}{reasons.get(name, '')}"
        )


def _find_unsearchable_files(diff: Diff) -> Iterator[Finding]:
    """Report a file that grew beyond the parser's limit, so that padding cannot hide a forbidden construct."""
    for path in diff.before:
        # `diff.before` and `diff.after` hold only the versions that could be parsed.
        still_exists = bool(diff.changes[path].new)
        if still_exists and path not in diff.after:
            message = f"{path} grew beyond {SIZE_LIMIT:,} characters, so `forbid` cannot be checked in it"
            yield Finding(rule="forbidden", path=path, message=message)


def _search_changed_files(
    rule: UserRule, diff: Diff, search: PatternSearch
) -> Iterator[tuple[Source, list[SgNode]]]:
    """Search both the old and the new version of each changed file."""
    all_sources = dict.fromkeys((*diff.before.values(), *diff.after.values()))
    sources = [source for source in all_sources if source.language.grammar == rule.grammar]
    return zip(sources, search.search_code(rule.config, rule.grammar, sources), strict=True)
