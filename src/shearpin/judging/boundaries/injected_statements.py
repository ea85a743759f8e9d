"""Putting a statement at the start of some tests, in a scratch copy of their files."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.core.verdict import CaseResult
from shearpin.judging.boundaries.test_functions import function_of
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains import languages
from shearpin.toolchains.language import Language
from shearpin.toolchains.source import Edit, Source, line_of

MOST_PLANTS = 200


@dataclass(frozen=True)
class InjectedStatement:
    name: str
    source: Source
    edit: Edit
    line: int


def in_tests(
    tests: Mapping[str, CaseResult], files: ProjectFiles, statement: Callable[[Language, SgNode], str | None]
) -> Iterator[InjectedStatement]:
    """One for each test whose function is found, and for which there is a statement."""
    for name, case in tests.items():
        source = languages.parse(case.path, files.text(case.path)) if case.path else None
        function = function_of(name, case, source) if source else None
        text = statement(source.language, function) if source and function else None
        if source and function and text and (edit := source.opening(function, text)):
            yield InjectedStatement(name, source, edit, line_of(function))


def planted(plants: Iterable[InjectedStatement]) -> dict[str, str]:
    """The new text of each file. The parameter cases of one test share a plant."""
    edits: dict[str, tuple[Source, set[Edit]]] = {}
    for plant in plants:
        edits.setdefault(plant.source.path, (plant.source, set()))[1].add(plant.edit)
    return {path: source.edited(made) for path, (source, made) in edits.items()}
