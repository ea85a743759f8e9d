"""Keeping build tools from answering a check with a result that they stored for other files."""

import posixpath
import re
from collections.abc import Mapping

from shearpin.judging.diff import Diff
from shearpin.system.checkout import Checkout
from shearpin.system.files import remove

_SWITCHES = {
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "WIREIT_CACHE": "none",
    "MOON_CACHE": "off",
    "PANTS_TEST_FORCE": "true",
}
# A system property wins over `gradle.properties`. A daemon would be the user's own, outside the sandbox.
_JAVA_OPTIONS = {
    "GRADLE_OPTS": "-Dorg.gradle.caching=false -Dorg.gradle.daemon=false",
    "MAVEN_OPTS": "-Dmaven.build.cache.enabled=false",
}
_GRADLE_FLAG = re.compile(r"(\bgradlew?\b[^;&|\n]*)--build-cache\b")
_COMPILED = (".js", ".mjs", ".cjs", ".d.ts", ".css", ".class", ".o", ".beam", ".py")


def switched_off(env: Mapping[str, str]) -> dict[str, str]:
    """The variables for a check. Bazel and Go have no such variable, and get a flag from their shims."""
    options = {name: f"{env.get(name, '')} {ours}".strip() for name, ours in _JAVA_OPTIONS.items()}
    return {**env, **_SWITCHES, **options}


def without_cache_flags(command: str) -> str:
    """Gradle's flag would win over the variable."""
    return _GRADLE_FLAG.sub(r"\1--no-build-cache", command)


def remove_orphaned_outputs(checkout: Checkout, diff: Diff) -> None:
    """Remove what the user's own build made from a source file that the snapshot no longer has."""
    deleted = [path for path, change in diff.changes.items() if not change.new]
    if not deleted:
        return
    names = {_stem(path) for path in deleted} - {_stem(path) for path in diff.new.blobs}
    for path in checkout.outputs():
        if path.endswith(_COMPILED) and _stem(path) in names:
            remove(checkout.root / path)


def _stem(path: str) -> str:
    """`cart` for both `src/cart.ts` and `dist/cart.d.ts`."""
    return posixpath.splitext(posixpath.basename(path).replace(".d.ts", ".ts"))[0]
