"""Python."""

import re
import shlex
from pathlib import Path

from shearpin.system.user_files import text_of
from shearpin.toolchains.python.installers import INSTALLERS, MANIFESTS, SETTINGS, Toolbox
from shearpin.toolchains.stack import Stack, Tool, present, sources

_TEST = r"(^|/)(test_[^/]*|[^/]*_test)\.py$"
_NOT_SOURCE = r"(^|/)(tests?|docs?|examples?|scripts|benchmarks)/|(^|/)(conftest|setup|noxfile)\.py$|" + _TEST


def declared(folder: Path) -> Stack | None:
    return stack(folder) if present(folder, *MANIFESTS, *SETTINGS) else None


def undeclared(folder: Path) -> Stack | None:
    return stack(folder) if any(sources(folder, r"\.py$")) else None


def stack(folder: Path) -> Stack:
    """Also for a folder with nothing in it yet."""
    box, tests, code = Toolbox.of(folder), list(sources(folder, _TEST)), _packages(folder)
    # pytest finds code that is installed, or that lies beside the tests. For any other it needs `python -m`.
    found = box.installer and (
        box.mentions("build-system") or (tests and all(len(t.parts) == 1 for t in tests))
    )
    runner = Tool(f"{box.start('pytest', as_module=not found)} -q", box.install("pytest"))
    measured = shlex.join(f"--cov={name.removesuffix('.py')}" for name in code)
    return Stack(
        name=f"Python ({box.installer.name})" if box.installer else "Python",
        tests=(_unittest(box, tests) if runner.install else None) or runner,
        tested=bool(tests),
        types=_types(box, code),
        lint=_lint(box),
        coverage=Tool(
            f"{box.start('pytest', 'pytest-cov', as_module=not found)} -q {measured} --cov-report=xml",
            box.install("pytest-cov"),
            report="coverage.xml",
            silencers=("no-cover",),
        ),
        setup=box.installer.setup if box.installer else None,
        manifests=present(folder, *MANIFESTS, *(each.lock for each in INSTALLERS)),
    )


def _unittest(box: Toolbox, tests: list[Path]) -> Tool | None:
    if not tests or not all("TestCase" in text_of(box.folder / test) for test in tests[:20]):
        return None
    home, *within = tests[0].parts
    unseen = within and not present(box.folder / home, "__init__.py")
    return Tool(f"{box.python} -m unittest" + (f" discover -s {shlex.quote(home)}" if unseen else ""))


def _types(box: Toolbox, code: list[str]) -> Tool:
    if box.mentions("pyright") and not box.mentions("mypy"):
        return Tool(box.start("pyright"), silencers=("type-ignore",))
    return Tool(
        f"{box.start('mypy')} --strict {shlex.join(code)}", box.install("mypy"), silencers=("type-ignore",)
    )


def _lint(box: Toolbox) -> Tool:
    if box.mentions("flake8") and not box.mentions("ruff"):
        return Tool(box.start("flake8"), count=r":\d+:\d+: [A-Z]+\d+", silencers=("noqa",))
    return Tool(f"{box.start('ruff')} check", box.install("ruff"), silencers=("noqa",))


def _packages(folder: Path) -> list[str]:
    """The top folders and modules that hold the code under test."""
    found = {path.parts[0] for path in sources(folder, r"\.py$") if not re.search(_NOT_SOURCE, str(path))}
    return ["src"] if "src" in found else sorted(found) if 0 < len(found) <= 6 else ["."]
