"""This hook saves pytest from compiling a test file that it has compiled before.

pytest rewrites the assertions of each test file, which in a fresh checkout can take half as long as the tests do.
Its own cache lies beside the file. This one is a folder of entries, named by all that the compiled code depends on,
so an entry is right for any checkout. `probes.py` carries the entries from one checkout to the next.
"""

from __future__ import annotations

import _imp
import gc
import hashlib
import marshal
import os
import sys
import warnings
from contextlib import suppress
from typing import Any

KNOWN_SIGNATURES = [
    {"fn": "Path", "config": "Config", "return": f"tuple[{stamp}, types.CodeType]"}
    for stamp in ("os.stat_result", "bytes")
]
"""The forms that pytest's function has had since release 8.3. Any other form is left alone."""


def attach(rewrite: Any, recording_class: Any) -> None:
    """Wrap `_rewrite_test` in the module `_pytest.assertion.rewrite`."""
    if rewrite._rewrite_test.__annotations__ in KNOWN_SIGNATURES:
        rewrite._rewrite_test = CachingRewriter(rewrite, os.environ["SHEARPIN_PROBES"] + "/python/compiled")


class CachingRewriter:
    def __init__(self, rewrite: Any, folder: str) -> None:
        self.module, self.folder, self.original = rewrite, folder, rewrite._rewrite_test
        self.own_rewriter = self.describe_rewriter()
        with open(rewrite.__file__, "rb") as file:
            self.versions = hashlib.sha256(
                f"{sys.version} {tuple(sys.flags)}".encode() + file.read()
            ).digest()

    def __call__(self, path: Any, config: Any) -> Any:
        """Return what pytest does: a stamp for its own cache, and the compiled code."""
        __tracebackhide__ = True
        if self.describe_rewriter() != self.own_rewriter:
            # A plug-in has changed the rewriting, in a way that no entry's name could account for.
            return self.original(path, config)
        entry = self.locate_entry(path, config)
        with suppress(OSError, EOFError, ValueError, TypeError), open(entry, "rb") as file:
            stamp, code = marshal.loads(file.read())
            # The entry may come from another checkout. Python mends its own compiled files in the same way.
            _imp._fix_co_filename(code, str(path))  # type: ignore[attr-defined]
            return stamp or os.stat(path), code
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            stamp, code = self.rewrite_without_collector(path, config)
        if warned:
            # The project's filters may turn a warning into an error, so this file is compiled under them each time.
            return self.original(path, config)
        # The stamp is the file's status in older releases of pytest, and a hash of its text in newer ones.
        save(entry, (stamp if isinstance(stamp, bytes) else None, code))
        return stamp, code

    def describe_rewriter(self) -> object:
        return self.module.rewrite_asserts, dict(vars(self.module.AssertionRewriter))

    def locate_entry(self, path: Any, config: Any) -> str:
        """Name an entry by git's hash of the file, and then by a digest of the file and of how it is compiled."""
        with open(path, "rb") as file:
            source = file.read()
        blob = hashlib.sha1(b"blob %d\0%s" % (len(source), source)).hexdigest()
        has_pass_hook = bool(config and config.getini("enable_assertion_pass_hook"))
        return f"{self.folder}/{blob}-{hashlib.sha256(self.versions + bytes([has_pass_hook]) + source).hexdigest()}"

    def rewrite_without_collector(self, path: Any, config: Any) -> Any:
        """Pause the cycle collector, which would search the syntax tree again and again as it grows."""
        __tracebackhide__ = True
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return self.original(path, config)
        finally:
            if was_enabled:
                gc.enable()


def save(entry: str, value: Any) -> None:
    partial = f"{entry}.{os.getpid()}"
    with suppress(OSError):
        with open(partial, "wb") as file:
            file.write(marshal.dumps(value))
        os.replace(partial, entry)
