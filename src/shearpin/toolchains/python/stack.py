"""The commands that check a Python project."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from shearpin.system.user_files import text_of
from shearpin.toolchains.python.installers import INSTALLERS, MANIFESTS, Toolbox, project_files
from shearpin.toolchains.stack import Stack, SuggestedCheck, present, sources
from shearpin.toolchains.tool import Tool, ToolKind

_TEST = r"(^|/)(test_[^/]*|[^/]*_test)\.py$"
_NOT_SOURCE = r"(^|/)(tests?|docs?|examples?|scripts|benchmarks)/|(^|/)(conftest|setup|noxfile)\.py$|" + _TEST


def find_by_manifest(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    return describe(folder, tools) if project_files(folder, tools) else None


def find_by_sources(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    return describe(folder, tools) if any(sources(folder, r"\.py$")) else None


def describe(folder: Path, tools: Sequence[Tool]) -> Stack:
    """Describe the folder as a Python project, even if it has nothing in it yet."""
    box, tests, code = Toolbox.of(folder, tools), list(sources(folder, _TEST)), _packages(folder)
    # pytest finds code that is installed, or that lies beside the tests. For any other it needs `python -m`.
    found = box.installer and (
        box.mentions("build-system") or (tests and all(len(t.parts) == 1 for t in tests))
    )
    runner = SuggestedCheck(f"{box.start('pytest', as_module=not found)} -q", box.install("pytest"))
    measured = shlex.join(f"--cov={name.removesuffix('.py')}" for name in code)
    return Stack(
        name=f"Python ({box.installer.name})" if box.installer else "Python",
        tests=(_unittest(box, tests) if runner.install else None) or runner,
        tested=bool(tests),
        types=_suggest("types", tools, box, code),
        lint=_suggest("lint", tools, box, code),
        coverage=SuggestedCheck(
            f"{box.start('pytest', 'pytest-cov', as_module=not found)} -q {measured} --cov-report=xml",
            box.install("pytest-cov"),
            report="coverage.xml",
            silencers=("no-cover",),
        ),
        setup=box.installer.setup if box.installer else None,
        manifests=present(folder, *MANIFESTS, *(each.lock for each in INSTALLERS)),
    )


def _unittest(box: Toolbox, tests: list[Path]) -> SuggestedCheck | None:
    if not tests or not all("TestCase" in text_of(box.folder / test) for test in tests[:20]):
        return None
    home, *within = tests[0].parts
    unseen = within and not present(box.folder / home, "__init__.py")
    return SuggestedCheck(
        f"{box.python} -m unittest" + (f" discover -s {shlex.quote(home)}" if unseen else "")
    )


def _suggest(kind: ToolKind, tools: Sequence[Tool], box: Toolbox, code: list[str]) -> SuggestedCheck:
    """Choose the first tool of this kind that the project mentions, or else the first of all."""
    choices = {tool.name: tool.suggestion for tool in tools if tool.kind == kind and tool.suggestion}
    default = next(iter(choices))
    name = next(filter(box.mentions, choices), default)
    suggestion = choices[name]
    arguments = suggestion.arguments.format(code=shlex.join(code))
    return SuggestedCheck(
        f"{box.start(name)} {arguments}".rstrip(),
        box.install(name) if name == default else None,
        count=suggestion.count,
        silencers=suggestion.silencers,
    )


def _packages(folder: Path) -> list[str]:
    """The top folders and modules that hold the code under test."""
    found = {path.parts[0] for path in sources(folder, r"\.py$") if not re.search(_NOT_SOURCE, str(path))}
    return ["src"] if "src" in found else sorted(found) if 0 < len(found) <= 6 else ["."]
