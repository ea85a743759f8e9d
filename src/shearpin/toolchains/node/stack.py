"""This module detects a JavaScript or TypeScript project, and suggests commands for npm, pnpm or Yarn that check it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.lenient_json import JsonObject
from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.stack import Stack, SuggestedCheck, find_nearest, find_sources, select_existing
from shearpin.toolchains.tool import Tool

_TEST_FILE = (
    r"[._-](test|spec)\.[cm]?[jt]sx?$"  # cart.test.ts
    r"|(^|/)(tests?|__tests__)/.*\.[cm]?[jt]sx?$"  # test/cart.js
    r"|(^|/)test\.[cm]?js$"  # test.js
)
# Do not suggest npm's placeholder script, a script that watches and never ends, or one that fixes the files itself.
_UNFIT_SCRIPT = r"no test specified|--watch(All)?\b(?!=false)|--fix\b|--write\b"


_NPM_TEST_WORKSPACES = "npm test --workspaces --if-present"
_TYPE_CHECK_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "types", "tsc")


@dataclass(frozen=True)
class _NodeInstaller:
    name: str
    lock: str
    exec: str
    """The command that runs an installed package's program."""
    add: str
    """The command that adds a development dependency."""
    install_locked: str
    test_workspaces: str
    """The command that runs the test script of each package of a monorepo."""


_INSTALLERS = (
    _NodeInstaller(
        "pnpm",
        lock="pnpm-lock.yaml",
        exec="pnpm exec",
        add="pnpm add -D",
        install_locked="pnpm install --frozen-lockfile",
        test_workspaces="pnpm -r --no-bail run test",
    ),
    _NodeInstaller(
        "yarn",
        lock="yarn.lock",
        exec="yarn run",
        add="yarn add -D",
        install_locked="yarn install --frozen-lockfile",
        # Yarn's own command for this differs between its versions, while npm's works in any project with `workspaces`.
        test_workspaces=_NPM_TEST_WORKSPACES,
    ),
    _NodeInstaller(
        "npm",
        lock="package-lock.json",
        exec="npx",
        add="npm install -D",
        install_locked="npm ci",
        test_workspaces=_NPM_TEST_WORKSPACES,
    ),
)


class _NodeProject:
    """This class holds what a folder's package.json and lock file say."""

    def __init__(self, folder: Path) -> None:
        manifest = JsonObject.parse(read_text_or_empty(folder / "package.json"))
        self.folder = folder
        self.scripts = {name: manifest["scripts"].text(name) for name in manifest["scripts"].names()}
        self.packages = {*manifest["dependencies"].names(), *manifest["devDependencies"].names()}
        self.is_monorepo = "workspaces" in manifest.names() or bool(
            select_existing(folder, "pnpm-workspace.yaml")
        )
        self.lock = find_nearest(folder, *(installer.lock for installer in _INSTALLERS))
        self.installer = _choose_installer(manifest.text("packageManager"), self.lock)

    def build_script_command(self, name: str) -> str | None:
        """Return the command that runs a script, if the project has the script and it is fit to be a check."""
        if name not in self.scripts or re.search(_UNFIT_SCRIPT, self.scripts[name]):
            return None
        if name == "test":
            return f"{self.installer.name} test"
        return f"{self.installer.name} run {name}"

    def build_install_command(self, package: str | None) -> str | None:
        """Return the command that installs a package, or None if the package seems to be installed."""
        if (
            not package
            or package in self.packages
            or find_nearest(self.folder, f"node_modules/{package}/package.json")
        ):
            return None
        return f"{self.installer.add} {package}"

    def build_setup_command(self) -> str | None:
        if not self.packages:
            return None
        if self.lock:
            return self.installer.install_locked
        return f"{self.installer.name} install"

    def is_installed(self) -> bool:
        if self.lock and (self.lock.parent / "node_modules").is_dir():
            return True
        return (self.folder / "node_modules").is_dir()


def find(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    """Describe the project in a folder, or return None if there is no package.json.

    A check's `silencers` are the constructs that silence its tool, by the names that the spec's `forbid`
    takes.
    """
    if not select_existing(folder, "package.json"):
        return None
    project = _NodeProject(folder)
    runner = _find_test_runner(project, tools)
    script = project.build_script_command("test")
    tests = script or _build_runner_command(project, runner)
    language = "TypeScript" if select_existing(folder, "tsconfig.json") else "JavaScript"
    return Stack(
        name=f"{language} ({project.installer.name})",
        tests=SuggestedCheck(tests),
        has_tests=bool(script) or any(find_sources(folder, _TEST_FILE)),
        has_readable_tests=bool(runner and runner.is_readable)
        or "node --test" in project.scripts.get("test", tests),
        types=SuggestedCheck(
            f"{project.installer.exec} tsc --noEmit --strict",
            install=project.build_install_command("typescript"),
            silencers=("any", "ts-ignore", "ts-expect-error", "ts-nocheck"),
        ),
        lint=_suggest_lint(project),
        linters_in_use=_list_linters_in_use(project),
        coverage=_suggest_coverage(project, runner, tests),
        setup=project.build_setup_command(),
        is_installed=project.is_installed(),
        manifests=select_existing(folder, "package.json", project.installer.lock),
        acceptance_path="test/acceptance/"
        if (folder / "test").is_dir() or not runner
        else "tests/acceptance/",
    )


def _find_test_runner(project: _NodeProject, tools: Sequence[Tool]) -> Tool | None:
    """Return the runner that the test script names, if Shearpin can read its results.

    Otherwise return any runner that is among the project's dependencies.
    """
    runners = [tool for tool in tools if tool.kind == "tests" and tool.suggestion]
    for runner in runners:
        if runner.is_readable and runner.name in project.scripts.get("test", ""):
            return runner
    return next((runner for runner in runners if runner.name in project.packages), None)


def _build_runner_command(project: _NodeProject, runner: Tool | None) -> str:
    if runner and runner.suggestion:
        return f"{project.installer.exec} {runner.name} {runner.suggestion.arguments}".rstrip()
    if project.is_monorepo:
        return project.installer.test_workspaces
    return "node --test"


def _suggest_lint(project: _NodeProject) -> SuggestedCheck:
    silencers = ("eslint-disable",)
    if script := project.build_script_command("lint"):
        return SuggestedCheck(script, silencers=silencers)
    return SuggestedCheck(
        f"{project.installer.exec} eslint .",
        install=project.build_install_command("eslint"),
        silencers=silencers,
    )


def _list_linters_in_use(project: _NodeProject) -> tuple[SuggestedCheck, ...]:
    type_check = next(filter(None, map(project.build_script_command, _TYPE_CHECK_SCRIPTS)), None)
    if (
        not type_check
        and "typescript" in project.packages
        and select_existing(project.folder, "tsconfig.json")
    ):
        type_check = f"{project.installer.exec} tsc --noEmit"
    commands = (type_check, project.build_script_command("lint"))
    return tuple(SuggestedCheck(command) for command in commands if command)


def _suggest_coverage(project: _NodeProject, runner: Tool | None, tests: str) -> SuggestedCheck:
    if runner and runner.suggestion and runner.suggestion.coverage_arguments:
        command = f"{_build_runner_command(project, runner)} {runner.suggestion.coverage_arguments}"
        install = project.build_install_command(runner.suggestion.coverage_package)
    else:
        command = f"{project.installer.exec} c8 --reporter=lcovonly {tests}"
        install = project.build_install_command("c8")
    return SuggestedCheck(command, install=install, report="coverage/lcov.info", silencers=("no-cover",))


def _choose_installer(package_manager: str, lock: Path | None) -> _NodeInstaller:
    """Return the installer that `packageManager` declares, or else the installer of the lock file.

    The default is npm.
    """
    for installer in _INSTALLERS:
        if package_manager.startswith(f"{installer.name}@"):
            return installer
        if not package_manager and lock and lock.name == installer.lock:
            return installer
    return _INSTALLERS[-1]
