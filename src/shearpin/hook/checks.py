"""This module finds a project's checks, and builds the spec that the hook judges by.

The reference is the tree that the agent's work is compared with.
"""

import os
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.hook.command_line import HookChecks
from shearpin.hook.reference import SPEC_FILE, locate_spec
from shearpin.loop.project_checks import detect_runnable_stack
from shearpin.specfile.load import SIZE_LIMIT, Flag, load
from shearpin.specfile.syntax import parse_toml
from shearpin.system.decoding import read_text
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import stacks

_GOAL = "Pass the checks"
"""A spec must have a goal, though the hook never shows it to an agent."""


def choose_folder(root: Path, cwd: Path, done: tuple[str, ...]) -> str:
    """Return the folder in which the checks should run, relative to the root. The root itself is the empty string.

    That is the nearest folder, from `cwd` upwards, that holds a project, a `loop.toml` or a path that a check names.
    """
    words: list[str] = []
    for command in done:
        with suppress(ValueError):
            words += [word for word in shlex.split(command) if not os.path.isabs(word) and word.strip("./")]
    for folder in (cwd, *cwd.parents):
        if folder == root:
            break
        stack = stacks.detect(folder)
        names_a_path = any(
            os.path.exists(folder / word) and not os.path.exists(root / word) for word in words
        )
        if (stack and stack.manifests) or names_a_path or (folder / SPEC_FILE).is_file():
            return str(folder.relative_to(root))
    return ""


def find_checks(root: Path, folder: str) -> HookChecks:
    """Return the project's test runner and its own linters as the hook's commands.

    If `loop.toml` has checks, return no commands, which tells the hook to use that file's checks.
    """
    spec_file = locate_spec(root, folder)
    if spec_file.is_file():
        spec = load(spec_file, _supply_goal(spec_file), for_audit=True)
        if any(check.run for check in (*spec.done, *spec.keep)):
            return HookChecks((), folder)
    stack = detect_runnable_stack(root / folder, flags='--done "pytest -q"')
    linters = [linter.run for linter in stack.linters_in_use if not linter.install]
    return HookChecks((stack.tests.run, *linters), folder)


def load_spec_file(path: Path | None, checks: HookChecks) -> Spec:
    """Load a spec, with the hook's own commands in place of its `done` checks."""
    flags = _supply_goal(path)
    if checks.done:
        # The key of `flags` is the path to the setting in the spec, here the top-level key `done`.
        flags[("done",)] = Flag("--done", list(checks.done))
    return load(path, flags)


def _supply_goal(path: Path | None) -> dict[tuple[str, ...], Flag]:
    """Return a flag for the goal if the spec has none. A `loop.toml` that is only for the hook may hold just `unlock`."""
    if path and "goal" in parse_toml(read_text(path, SIZE_LIMIT), path):
        return {}
    return {("goal",): Flag("--goal", _GOAL)}


def build_spec(root: Path, reference: StoredTree, checks: HookChecks) -> Spec:
    """Return the spec. It comes from the reference's `loop.toml`, so an agent gains nothing by editing that file."""
    source = locate_spec(root, checks.folder)
    name = os.path.relpath(source, root)
    if name not in reference:
        spec = load_spec_file(None, checks)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, SPEC_FILE)
            copy.write_bytes(_read_spec(source, name, root, reference))
            try:
                spec = load_spec_file(copy, checks)
            except UsageError as error:
                raise UsageError(str(error).replace(str(copy), name)) from None
    # The hook uses only the spec's checks and boundaries. A `keep` check may fail as it did at the reference.
    return spec.model_copy(
        update={
            "source": str(source),
            "done": tuple(check for check in spec.done if check.run),
            "keep": tuple(
                check.model_copy(update={"at_most": "baseline"}) for check in spec.keep if check.run
            ),
            "context": (),
            "measure": None,
            "plan": None,
            "queue": None,
            "repeat": None,
        }
    )


def _read_spec(source: Path, name: str, root: Path, reference: StoredTree) -> bytes:
    """Return the spec's file as the reference has it. A link that leads out of the reference is read from disk."""
    if source.is_symlink():
        name = os.path.relpath(source.resolve(), root)
        if name not in reference:
            return source.read_bytes()
    return reference.store.read_blob(reference.blobs[name])
