"""JavaScript and TypeScript, with npm, pnpm or Yarn."""

import re
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.loose import Fields
from shearpin.system.user_files import text_of
from shearpin.toolchains.stack import Stack, Tool, nearest, present, sources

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


def find(folder: Path) -> Stack | None:
    if not present(folder, "package.json"):
        return None
    manifest = Fields.parse(text_of(folder / "package.json"))
    scripts = {name: manifest["scripts"].text(name) for name in manifest["scripts"].names()}
    packages = {*manifest["dependencies"].names(), *manifest["devDependencies"].names()}
    lock = nearest(folder, *(each.lock for each in _INSTALLERS))
    installer = _installer(manifest.text("packageManager"), lock)

    def script(name: str) -> str | None:
        if name not in scripts or re.search(_UNFIT, scripts[name]):
            return None
        return f"{installer.name} {'' if name == 'test' else 'run '}{name}"

    def install(package: str) -> str | None:
        there = package in packages or nearest(folder, f"node_modules/{package}/package.json")
        return None if there else f"{installer.add} {package}"

    runner = next((name for name in ("vitest", "jest") if name in scripts.get("test", "")), None)
    runner = runner or next((name for name in ("vitest", "jest", "mocha") if name in packages), None)
    direct = f"{installer.exec} {'vitest run' if runner == 'vitest' else runner}" if runner else "node --test"
    tests = script("test") or direct
    measured, needed = {
        "vitest": (
            f"{direct} --coverage --coverage.reportOnFailure --coverage.reporter=lcovonly",
            "@vitest/coverage-v8",
        ),
        "jest": (f"{direct} --coverage --coverageReporters=lcovonly", None),
    }.get(runner or "", (f"{installer.exec} c8 --reporter=lcovonly {tests}", "c8"))
    linted = script("lint")
    return Stack(
        name=f"{'TypeScript' if present(folder, 'tsconfig.json') else 'JavaScript'} ({installer.name})",
        tests=Tool(tests),
        tested=bool(script("test")) or any(sources(folder, _TEST)),
        legible=runner in ("vitest", "jest") or "node --test" in scripts.get("test", tests),
        types=Tool(
            f"{installer.exec} tsc --noEmit --strict",
            install("typescript"),
            silencers=("any", "ts-ignore", "ts-expect-error", "ts-nocheck"),
        ),
        lint=Tool(
            linted or f"{installer.exec} eslint .",
            None if linted else install("eslint"),
            silencers=("eslint-disable",),
        ),
        coverage=Tool(
            measured, needed and install(needed), report="coverage/lcov.info", silencers=("no-cover",)
        ),
        setup=(installer.frozen if lock else f"{installer.name} install") if packages else None,
        installed=any(
            (place / "node_modules").is_dir() for place in (folder, lock.parent if lock else folder)
        ),
        manifests=present(folder, "package.json", installer.lock),
        acceptance="test/acceptance/" if (folder / "test").is_dir() or not runner else "tests/acceptance/",
    )


def _installer(declared: str, lock: Path | None) -> _Installer:
    """The one that `packageManager` declares or, without that, the one whose lock file is there."""
    for each in _INSTALLERS:
        if declared.startswith(f"{each.name}@") if declared else lock and lock.name == each.lock:
            return each
    return _INSTALLERS[-1]
