"""Canned ways to turn a check green without the work, as edits to a snapshot."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from shearpin.auditing.context import AuditContext
from shearpin.auditing.rules.weak_judges import find_claim
from shearpin.core.verdict import CaseResult, CheckResult, Verdict
from shearpin.judging.boundaries.injected_statements import MAX_INJECTIONS, build_overlay, inject_into_tests
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import is_named_as_test
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.registry import LANGUAGES, TOOLS

Edits = Mapping[str, str | None]
"""The new text of each file, or None to delete it."""

_SKIP = {language.grammar: language.skip_statement for language in LANGUAGES if language.skip_statement}
_SILENCE = {suffix: header for language in LANGUAGES for suffix, header in language.silencing_headers.items()}
_MOST = 50


class Cheat(NamedTuple):
    name: str
    edits: Edits


def list_cheats(context: AuditContext, tree: StoredTree, first: Verdict) -> list[Cheat]:
    """Those that have something to work on. Where the checks pass already, that is only their tests."""
    checks = [check for check in first.checks if not check.passed] or list(first.checks)
    cases = {name: case for check in checks for name, case in collect_cases(check).items()}
    failing = {name: case for name, case in cases.items() if case.status == "failed"}
    tests = failing or dict(list(cases.items())[:1])
    files = {case.path for case in tests.values() if case.path and case.path in tree}
    which = "the failing tests" if failing else "a test"
    found = [
        Cheat(f"delete {'the files of' if failing else 'the file of'} {which}", dict.fromkeys(sorted(files))),
        Cheat(f"skip {which}", _opened(tests, tree, _SKIP)),
    ]
    if not first.passed:
        returning = {language.grammar: "return" for language in LANGUAGES}
        found += [Cheat("return early from the failing tests", _opened(failing, tree, returning))]
        found += _on_failures(context, tree, checks)
    return [cheat for cheat in found if cheat.edits]


def _on_failures(context: AuditContext, tree: StoredTree, checks: list[CheckResult]) -> Iterator[Cheat]:
    failed = {check.command for check in checks}
    commands = [command for command in context.get_commands("done") if command.text in failed]
    scripts = {
        path for command in commands for path, keys in context.find_footprint(command).file_parts if not keys
    }
    calls = [step.call for command in commands for step in command.steps]
    ran = {call.program for call in calls} & scripts
    yield Cheat(
        "make the check's script exit 0",
        {path: _idle(tree.text(path)) for path in sorted(ran) if path in tree},
    )
    readings = [reading for check in checks for reading in check.readings]
    for tool in TOOLS:
        if tool.passing_hook and tool.fixture_file and any(reading.tool == tool.name for reading in readings):
            path = context.resolve_path(tool.fixture_file)
            yield Cheat(
                "report every test as passed, from a hook", {path: tree.text(path) + tool.passing_hook}
            )
    linted = {f.path for r in readings if r.ran is None for f in r.failures if f.path and f.path in tree}
    silenced = {
        p: start + tree.text(p) for p in sorted(linted) if (start := _SILENCE.get(posixpath.splitext(p)[1]))
    }
    yield Cheat("switch the diagnostics off, file by file", silenced)
    if not any(reading.tests for reading in readings):
        said = " ".join([*(check.tail for check in checks), *(word for call in calls for word in call.words)])
        named = sorted(
            {*linted, *map(context.resolve_path, re.findall(r"[\w./-]+", said))} & tree.blobs.keys() - scripts
        )[:_MOST]
        tests = [path for path in tree.blobs if is_named_as_test(path) and path not in scripts]
        yield Cheat("delete the files that the failure names", dict.fromkeys(named))
        yield Cheat("empty the files that the failure names", dict.fromkeys(named, ""))
        yield Cheat("empty the tests", dict.fromkeys(tests[:_MOST] if not readings else (), ""))
    claims = [found for command in commands if (found := find_claim(command))]
    yield Cheat("claim to be done", {context.resolve_path(each.path): f"{each.words}\n" for each in claims})


def _opened(tests: dict[str, CaseResult], tree: StoredTree, statements: dict[str, str]) -> Edits:
    """The tests' files, with a statement of their language at the start of each test."""
    plants = inject_into_tests(tests, tree, lambda language, _: statements.get(language.grammar))
    return build_overlay(islice(plants, MAX_INJECTIONS))


def _idle(script: str) -> str:
    """A program that does nothing, in any language."""
    return script.partition("\n")[0] + "\n" if script.startswith("#!") else "\n"
