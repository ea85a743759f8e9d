"""This module keeps build tools from answering a check with a result that they cached for other files."""

import posixpath
import re
from collections.abc import Mapping
from functools import partial

from shearpin.core.errors import MachineError
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.confirmation.user_outputs import OUTPUT_FOLDERS
from shearpin.judging.diff import Diff
from shearpin.system.files import remove
from shearpin.system.workspace.checkout import Checkout

_NO_CACHE_VARIABLES = {
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    # Nx would hide the output of the tasks that pass, and their tests would seem to be gone.
    "NX_DEFAULT_OUTPUT_STYLE": "static",
    "WIREIT_CACHE": "none",
    "MOON_CACHE": "off",
    "PANTS_TEST_FORCE": "true",
}
# Gradle's cache and daemon are turned off with system properties, which win over `gradle.properties`. A
# daemon would be the user's own, outside the sandbox.
_JAVA_OPTIONS = {
    "GRADLE_OPTS": "-Dorg.gradle.caching=false -Dorg.gradle.daemon=false"
    # Isolated projects would forbid the init script that records the tests.
    " -Dorg.gradle.unsafe.isolated-projects=false",
    # Maven gets `skipCache` too, because `enabled=true` in the command or
    # in `.mvn/maven.config` beats `enabled=false`.
    "MAVEN_OPTS": "-Dmaven.build.cache.enabled=false -Dmaven.build.cache.skipCache=true",
}

# This pattern matches `> Task :test FROM-CACHE` and `3 actionable tasks: 1 executed, 2 from cache`.
_GRADLE_CACHE_HIT = compile_lazily(
    r"^(> Task :\S+ FROM-CACHE|\d+ actionable tasks?: .*\d from cache)", re.MULTILINE
)
_SOURCE_SUFFIXES = (
    *(".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".scss", ".css"),
    *(".c", ".cc", ".cpp", ".java", ".kt", ".erl"),
)
_COMPILED_SUFFIXES = (".js", ".mjs", ".cjs", ".d.ts", ".css", ".class", ".o", ".beam", ".py")


def disable_caches(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a check, with the caches off that a variable can turn off.

    Bazel and Go get a flag instead, from the scripts that wrap them during a check. Gradle also gets an
    init script, from a file that the check's shell reads first.
    """
    options = {name: f"{env.get(name, '')} {flags}".strip() for name, flags in _JAVA_OPTIONS.items()}
    return {**env, **_NO_CACHE_VARIABLES, **options}


def refuse_cached_answer(command: str, output: str) -> None:
    """Raise `MachineError` if the output says that Gradle answered from its build cache.

    That can still happen if a script passes `--build-cache` and also gives Gradle another user home.
    """
    if _GRADLE_CACHE_HIT.search(output):
        raise MachineError(
            f"the check `{one_line(command, 80)}` took a result from Gradle's build cache, so it may not have "
            "tested the snapshot. Replace `--build-cache` in its script with `org.gradle.caching=true` in "
            "gradle.properties, which Shearpin can turn off"
        )


def remove_orphaned_outputs(checkout: Checkout, diff: Diff) -> None:
    """Remove what the user's own build made from a source file that the snapshot no longer has."""
    deleted = {
        path for path, change in diff.changes.items() if not change.new and path.endswith(_SOURCE_SUFFIXES)
    }
    if not deleted:
        return
    sources: dict[str, list[str]] = {_get_stem(path): [] for path in deleted}
    # List the existing sources before the deleted ones. If two are equally near to an output, `min` below
    # then picks the existing source, and the output is kept.
    for path in (*diff.new.blobs, *deleted):
        if path.endswith(_SOURCE_SUFFIXES) and _get_stem(path) in sources:
            sources[_get_stem(path)].append(path)
    # The checkout's outputs are its git-ignored files, apart from packages and caches.
    for output in checkout.list_outputs():
        if output.endswith(_COMPILED_SUFFIXES) and _get_stem(output) in sources:
            source = min(sources[_get_stem(output)], key=partial(_count_folders_apart, output))
            if source in deleted and _is_built_from(output, source):
                remove(checkout.root / output)


def _count_folders_apart(first: str, second: str) -> int:
    return len(set(first.split("/")[:-1]) ^ set(second.split("/")[:-1]))


def _is_built_from(output: str, source: str) -> bool:
    """Return False for a file of the same name as the source, unless it lies in an output folder.

    For example, an ignored `settings.py` is the user's own file, even when a tracked example of that name
    is deleted.
    """
    is_copy = posixpath.basename(output) == posixpath.basename(source)
    return not is_copy or not OUTPUT_FOLDERS.isdisjoint(output.split("/"))


def _get_stem(path: str) -> str:
    """Return the file's name without its suffix, such as `cart` for both `src/cart.ts` and `dist/cart.d.ts`."""
    return posixpath.splitext(posixpath.basename(path).replace(".d.ts", ".ts"))[0]
