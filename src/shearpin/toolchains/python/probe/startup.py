"""This file runs as `sitecustomize` in every Python that a check starts.

It must start fast, so it imports almost nothing. When a known tool is imported, it attaches that tool's hook.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

# This avoids importing `typing`, which is slow. Type checkers still treat the name as true.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # This is the probe's own folder. At run time, the generated `sitecustomize` that executes this source defines it.
    FOLDER = ""

HOOKS = {"_pytest.config": "on_pytest", "unittest.runner": "on_unittest", "coverage.cmdline": "on_coverage"}
MAX_LEAKS = 100
# The probe writes its results to files in this folder, where the judge reads them.
SIDE_FILE_FOLDER = os.environ.get("SHEARPIN_REPORTS", "")
# A check runs in a copy of the project. A module that it loads from the user's own checkout instead is a leak.
USER_CHECKOUT = os.environ.get("SHEARPIN_ORIGIN", "")
# Keep the originals, because the project's tests may replace these with fakes.
_open, _write, _close, _environ = os.open, os.write, os.close, os.environ


def append(name: str, data: bytes) -> None:
    # Open the file anew for each write, because a test may close all descriptors, or count them.
    try:
        descriptor = _open(f"{SIDE_FILE_FOLDER}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            _write(descriptor, data)
        finally:
            _close(descriptor)
    except OSError:
        pass


class RecordingWriter:
    """This class records one run of a tool.

    Until it is closed, it keeps Shearpin's switches out of the environment. So if a test starts another
    tool, that tool is not recorded, and gets none of Shearpin's extra options.
    """

    def __init__(self, tool: str) -> None:
        import json

        self.encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
        self.name = f"{time.time_ns()}-{os.getpid()}.{tool}.events"
        self.record_variable = _environ.pop("SHEARPIN_RECORD")
        self.unwritten = [{"kind": "start", "path": os.getcwd()}]
        self.restore_options()

    @staticmethod
    def is_wanted() -> bool:
        return "SHEARPIN_RECORD" in _environ

    @staticmethod
    def restore_options() -> None:
        """Remove Shearpin's part of PYTEST_ADDOPTS, so that a pytest which the tests start does not get it."""
        added_options = _environ.pop("SHEARPIN_ADDOPTS", "")
        user_options = _environ.pop("PYTEST_ADDOPTS", "").replace(added_options, "", 1).strip()
        if user_options:
            _environ["PYTEST_ADDOPTS"] = user_options

    @staticmethod
    def read_focus() -> Any:
        """Return which tests to run, or None to run them all.

        The judge writes `focus.json` before a check if it needs the results of only a few tests.
        """
        import json

        try:
            with open(f"{SIDE_FILE_FOLDER}/focus.json", "rb") as file:
                return json.load(file)
        except OSError:
            return None

    def write(self, *events: dict[str, Any]) -> None:
        lines = "".join(self.encode(event) + "\n" for event in (*self.unwritten, *events))
        self.unwritten = []
        append(self.name, lines.encode(errors="replace"))

    def write_lines(self, coverage: Any) -> None:
        """Record which lines of each file coverage.py saw run."""
        if not coverage:
            return
        for file in coverage.get_data().measured_files():
            try:
                _, statements, _, missed, _ = coverage.analysis2(file)
                # Record no branches before coverage.py 7.7, which has no public way to ask for them.
                branches = coverage.branch_stats(file) if hasattr(coverage, "branch_stats") else {}
            except Exception:
                # The file's source is gone, or is not Python.
                continue
            hit = sorted({*statements} - {*missed})
            forks = [line for line, (exits, exits_taken) in branches.items() if exits_taken < exits]
            self.write({"kind": "lines", "path": file, "hit": hit, "missed": missed, "forks": forks})

    def close(self) -> None:
        _environ["SHEARPIN_RECORD"] = self.record_variable


class HookFinder:
    """This import finder attaches a hook to a tool's module as soon as that module is imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        hook = HOOKS.pop(name, None)
        if hook is None:
            return None
        import importlib.util

        spec = importlib.util.find_spec(name)
        loader: Any = spec and spec.loader
        # Patch the loader only if it belongs to this module alone. A zip file's loader serves other modules too.
        if getattr(loader, "name", None) == name:

            def exec_module(module: Any) -> None:
                # Remove this override, so that the next line calls the loader's real method.
                del loader.exec_module
                loader.exec_module(module)
                attach(hook, module)

            loader.exec_module = exec_module
        return spec

    def invalidate_caches(self) -> None:
        pass


def attach(hook: str, target: Any) -> None:
    """Load a hook's file as a module, and attach it to `target`, the tool's module that has just been imported."""
    module = type(sys)(f"shearpin_{hook}")
    try:
        with open(f"{FOLDER}/hooks/{hook}.py", "rb") as file:
            exec(compile(file.read(), "<shearpin>", "exec"), module.__dict__)
        sys.modules[module.__name__] = module
        module.attach(target, RecordingWriter)
    except Exception:
        # The hook does not fit this version of the tool, so the tool's printed output is read instead.
        return


def record_leaks() -> None:
    """Record the modules that were loaded from the user's own checkout, other than from a virtual environment in it."""
    environments = tuple(
        f"{folder}/"
        for folder in map(os.path.realpath, {sys.prefix, sys.base_prefix})
        if folder.startswith(f"{USER_CHECKOUT}/")
    )
    folders: dict[str, str] = {}
    leaks = []
    for module in list(sys.modules.values()):
        try:
            # Read `__file__` without ordinary attribute access, which would make a lazy module load.
            folder, name = os.path.split(object.__getattribute__(module, "__dict__")["__file__"])
        except Exception:
            continue
        if "/site-packages" in folder or "/dist-packages" in folder:
            continue
        if folder not in folders:
            folders[folder] = os.path.realpath(folder) if os.path.isabs(folder) else ""
        path = f"{folders[folder]}/{name}"
        if path.startswith(f"{USER_CHECKOUT}/") and not path.startswith(environments):
            leaks.append(os.fsencode(path) + b"\0")
    if leaks:
        append("leaks", b"".join(leaks[:MAX_LEAKS]))


def run_shadowed_sitecustomize() -> None:
    """Load the `sitecustomize` that this one hides, if there is one."""
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


# The generated `sitecustomize` executes this source under that name.
if __name__ == "shearpin_probe":
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    if SIDE_FILE_FOLDER:
        if RecordingWriter.is_wanted():
            sys.meta_path.insert(0, HookFinder())
        atexit.register(record_leaks)
    run_shadowed_sitecustomize()
