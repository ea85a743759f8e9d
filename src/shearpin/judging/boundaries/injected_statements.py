"""This module puts a statement at the start of some tests, in a copy of their files for a trial."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.core.verdict import CaseResult
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains import languages
from shearpin.toolchains.language import Language
from shearpin.toolchains.source import Edit, Source, get_line_number

MAX_INJECTIONS = 200


@dataclass(frozen=True)
class InjectedStatement:
    name: str
    """The id of the test that the statement is put into.

    For a statement that is meant for a type checker or a compiler, this is instead a marker that will
    appear in that tool's error message.
    """
    source: Source
    edit: Edit
    line: int


def inject_into_tests(
    tests: Mapping[str, CaseResult],
    files: ProjectFiles,
    make_statement: Callable[[Language, SgNode], str | None],
) -> Iterator[InjectedStatement]:
    """Yield an injection for each test whose function can be found, and for which `make_statement` gives a statement."""
    for name, case in tests.items():
        if not case.path:
            continue
        source = languages.parse(case.path, files.text(case.path))
        if not source:
            continue
        function = find_test_function(name, case, source)
        if not function:
            continue
        statement = make_statement(source.language, function)
        if statement and (edit := source.insert_first_statement(function, statement)):
            yield InjectedStatement(name, source, edit, get_line_number(function))


def build_overlay(injections: Iterable[InjectedStatement]) -> dict[str, str]:
    """Return the new text of each file. The parameter cases of one test share one injection."""
    edits: dict[str, tuple[Source, set[Edit]]] = {}
    for injection in injections:
        edits.setdefault(injection.source.path, (injection.source, set()))[1].add(injection.edit)
    return {path: source.apply_edits(file_edits) for path, (source, file_edits) in edits.items()}
