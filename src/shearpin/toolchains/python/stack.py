"""This module detects a Python project, and suggests the commands that check it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.python.installers import INSTALLERS, MANIFESTS, PythonProject, list_project_files
from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing
from shearpin.toolchains.tool import Tool, ToolKind

_TEST_FILES_TO_SAMPLE = 20
_MAX_LISTED_PACKAGES = 6
_TEST_FILE = r"(^|/)(test_[^/]*|[^/]*_test)\.py$"
_NOT_SOURCE = (
    r"(^|/)(tests?|docs?|examples?|scripts|benchmarks)/|(^|/)(conftest|setup|noxfile)\.py$|" + _TEST_FILE
)


def find_by_manifest(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    if not list_project_files(folder, tools):
        return None
    return describe(folder, tools)


def find_by_sources(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    if not any(find_sources(folder, r"\.py$")):
        return None
    return describe(folder, tools)


def describe(folder: Path, tools: Sequence[Tool]) -> Stack:
    """Describe the folder as a Python project, even if it has nothing in it yet."""
    project = PythonProject.read(folder, tools)
    tests, packages = list(find_sources(folder, _TEST_FILE)), _find_packages(folder)
    if project.lacks_its_installer:
        # The project's installer, such as Poetry, is not on this machine. Start the tests directly if that is
        # possible. Otherwise keep the installer in the command, so that the user's error names the missing
        # program.
        direct = replace(project, installer=None)
        if direct.can_start_directly("pytest") or _suggest_unittest(direct, tests):
            project = direct
    # Use `python -m pytest`, which puts the project's folder on the import path. Plain `pytest` is enough
    # only with an installer such as uv, and only if the project is an installable package or its tests lie
    # beside its code.
    tests_are_at_top = bool(tests) and all(len(test.parts) == 1 for test in tests)
    as_module = not (project.installer and (project.mentions("build-system") or tests_are_at_top))
    runner = SuggestedCheck(
        f"{project.build_start_command('pytest', as_module=as_module)} -q",
        install=project.build_install_command("pytest"),
    )
    is_pytest_missing = bool(runner.install)
    if is_pytest_missing:
        runner = _suggest_unittest(project, tests) or runner
    coverage_runner = project.build_start_command("pytest", "pytest-cov", as_module=as_module)
    coverage_flags = shlex.join(f"--cov={package.removesuffix('.py')}" for package in packages)
    name, setup = "Python", None
    if project.installer:
        name, setup = f"Python ({project.installer.name})", project.installer.setup
    return Stack(
        name=name,
        tests=runner,
        has_tests=bool(tests),
        types=_suggest("types", tools, project, packages),
        lint=_suggest("lint", tools, project, packages),
        linters_in_use=_list_linters_in_use(tools, project, packages),
        coverage=SuggestedCheck(
            f"{coverage_runner} -q {coverage_flags} --cov-report=xml",
            install=project.build_install_command("pytest-cov"),
            report="coverage.xml",
            silencers=("no-cover",),
        ),
        setup=setup,
        manifests=select_existing(folder, *MANIFESTS, *(installer.lock for installer in INSTALLERS)),
    )


def _suggest_unittest(project: PythonProject, tests: list[Path]) -> SuggestedCheck | None:
    """Suggest unittest in place of a missing pytest, if the test files are written for it."""
    if not tests or not all(
        "TestCase" in read_text_or_empty(project.folder / test) for test in tests[:_TEST_FILES_TO_SAMPLE]
    ):
        return None
    command = f"{project.python} -m unittest"
    top_folder, *rest = tests[0].parts
    if rest and not select_existing(project.folder / top_folder, "__init__.py"):
        # Name the folder, because unittest does not search a folder that is not a package.
        command += f" discover -s {shlex.quote(top_folder)}"
    return SuggestedCheck(command)


def _suggest(
    kind: ToolKind, tools: Sequence[Tool], project: PythonProject, packages: list[str]
) -> SuggestedCheck:
    """Suggest the first tool of this kind that the project mentions, or else the first one in `tools`.

    `count` is a pattern that counts the tool's problems, and `silencers` are the constructs that silence it.
    """
    choices = {tool.name: tool.suggestion for tool in tools if tool.kind == kind and tool.suggestion}
    default = next(iter(choices))
    name = next(filter(project.mentions, choices), default)
    suggestion = choices[name]
    arguments = suggestion.arguments.format(code=shlex.join(packages))
    return SuggestedCheck(
        f"{project.build_start_command(name)} {arguments}".rstrip(),
        install=project.build_install_command(name) if name == default else None,
        count=suggestion.count,
        silencers=suggestion.silencers,
    )


def _list_linters_in_use(
    tools: Sequence[Tool], project: PythonProject, packages: list[str]
) -> tuple[SuggestedCheck, ...]:
    linters = []
    for tool in tools:
        if tool.kind in ("lint", "types") and tool.suggestion and project.uses(tool.name):
            # The project's own settings say how strict the tool is.
            arguments = tool.suggestion.arguments.removeprefix("--strict ").format(code=shlex.join(packages))
            command = f"{project.build_start_command(tool.name)} {arguments}".rstrip()
            linters.append(SuggestedCheck(command, count=tool.suggestion.count))
    return tuple(linters)


def _find_packages(folder: Path) -> list[str]:
    """Return the top folders and modules that hold the code under test, or `.` if there are none or too many to list."""
    names = {
        path.parts[0] for path in find_sources(folder, r"\.py$") if not re.search(_NOT_SOURCE, str(path))
    }
    if "src" in names:
        return ["src"]
    if 0 < len(names) <= _MAX_LISTED_PACKAGES:
        return sorted(names)
    return ["."]
