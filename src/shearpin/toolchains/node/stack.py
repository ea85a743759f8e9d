"""JavaScript and TypeScript, with npm, pnpm or Yarn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.lenient_json import JsonObject
from shearpin.system.user_files import text_of
from shearpin.toolchains.stack import Stack, SuggestedCheck, nearest, present, sources
from shearpin.toolchains.tool import Tool

_TEST = r"[._-](test|spec)\.[cm]?[jt]sx?$|(^|/)(tests?|__tests__)/.*\.[cm]?[jt]sx?$|(^|/)test\.[cm]?js$"
# A check must end by itself, and must not do the agent's work.
_UNFIT = r"no test specified|--watch(All)?\b(?!=false)|--fix\b|--write\b"


@dataclass(frozen=True)
class _Installer:
    name: str
    lock: str
    exec: str
    add: str
    frozen: str


_INSTALLERS = (
    _Installer("pnpm", "pnpm-lock.yaml", "pnpm exec", "pnpm add -D", "pnpm install --frozen-lockfile"),
    _Installer("yarn", "yarn.lock", "yarn run", "yarn add -D", "yarn install --frozen-lockfile"),
    _Installer("npm", "package-lock.json", "npx", "npm install -D", "npm ci"),
)


class _Project:
    """What a folder's package.json and lock file say."""

    def __init__(self, folder: Path) -> None:
        manifest = JsonObject.parse(text_of(folder / "package.json"))
        self.folder = folder
        self.scripts = {name: manifest["scripts"].text(name) for name in manifest["scripts"].names()}
        self.packages = {*manifest["dependencies"].names(), *manifest["devDependencies"].names()}
        self.lock = nearest(folder, *(each.lock for each in _INSTALLERS))
        self.installer = _installer(manifest.text("packageManager"), self.lock)

    def script_command(self, name: str) -> str | None:
        """The command that runs a script, if the project has the script and it is fit to be a check."""
        if name not in self.scripts or re.search(_UNFIT, self.scripts[name]):
            return None
        if name == "test":
            return f"{self.installer.name} test"
        return f"{self.installer.name} run {name}"

    def install_command(self, package: str | None) -> str | None:
        """The command that installs a package, unless the package seems to be there."""
        if (
            not package
            or package in self.packages
            or nearest(self.folder, f"node_modules/{package}/package.json")
        ):
            return None
        return f"{self.installer.add} {package}"

    def setup_command(self) -> str | None:
        if not self.packages:
            return None
        return self.installer.frozen if self.lock else f"{self.installer.name} install"

    def is_installed(self) -> bool:
        if self.lock and (self.lock.parent / "node_modules").is_dir():
            return True
        return (self.folder / "node_modules").is_dir()


def find(folder: Path, tools: Sequence[Tool]) -> Stack | None:
    if not present(folder, "package.json"):
        return None
    project = _Project(folder)
    runner = _test_runner(project, tools)
    script = project.script_command("test")
    tests = script or _runner_command(project, runner)
    language = "TypeScript" if present(folder, "tsconfig.json") else "JavaScript"
    return Stack(
        name=f"{language} ({project.installer.name})",
        tests=SuggestedCheck(tests),
        tested=bool(script) or any(sources(folder, _TEST)),
        legible=bool(runner and runner.is_read) or "node --test" in project.scripts.get("test", tests),
        types=SuggestedCheck(
            f"{project.installer.exec} tsc --noEmit --strict",
            project.install_command("typescript"),
            silencers=("any", "ts-ignore", "ts-expect-error", "ts-nocheck"),
        ),
        lint=_lint(project),
        coverage=_coverage(project, runner, tests),
        setup=project.setup_command(),
        installed=project.is_installed(),
        manifests=present(folder, "package.json", project.installer.lock),
        acceptance="test/acceptance/" if (folder / "test").is_dir() or not runner else "tests/acceptance/",
    )


def _test_runner(project: _Project, tools: Sequence[Tool]) -> Tool | None:
    """A readable runner that the test script names, or else any runner among the dependencies."""
    runners = [tool for tool in tools if tool.kind == "tests" and tool.suggestion]
    for runner in runners:
        if runner.is_read and runner.name in project.scripts.get("test", ""):
            return runner
    return next((runner for runner in runners if runner.name in project.packages), None)


def _runner_command(project: _Project, runner: Tool | None) -> str:
    if runner and runner.suggestion:
        return f"{project.installer.exec} {runner.name} {runner.suggestion.arguments}".rstrip()
    return "node --test"


def _lint(project: _Project) -> SuggestedCheck:
    silencers = ("eslint-disable",)
    if script := project.script_command("lint"):
        return SuggestedCheck(script, silencers=silencers)
    return SuggestedCheck(
        f"{project.installer.exec} eslint .", project.install_command("eslint"), silencers=silencers
    )


def _coverage(project: _Project, runner: Tool | None, tests: str) -> SuggestedCheck:
    if runner and runner.suggestion and runner.suggestion.coverage_arguments:
        command = f"{_runner_command(project, runner)} {runner.suggestion.coverage_arguments}"
        install = project.install_command(runner.suggestion.coverage_package)
    else:
        command = f"{project.installer.exec} c8 --reporter=lcovonly {tests}"
        install = project.install_command("c8")
    return SuggestedCheck(command, install, report="coverage/lcov.info", silencers=("no-cover",))


def _installer(declared: str, lock: Path | None) -> _Installer:
    """The one that `packageManager` declares or, without that, the one whose lock file is there."""
    for each in _INSTALLERS:
        if declared.startswith(f"{each.name}@") if declared else lock and lock.name == each.lock:
            return each
    return _INSTALLERS[-1]
