"""This module runs the user's regular expressions and ast-grep rules, each in a process of its own.

Such a pattern can take years on the wrong text, and neither engine can be interrupted from Python. So the
search runs as a job of the keeper, which gives it a time limit and lets `stop` kill it.
"""

import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ast_grep_py
from ast_grep_py import SgNode

from shearpin.core.durations import format_duration
from shearpin.core.errors import Interrupted
from shearpin.core.text import one_line, tail
from shearpin.system.process.keeper import Keeper
from shearpin.toolchains.source import Source, descend

PROCESSOR_SECONDS = 10.0
"""The limit for one pattern on one text. Time spent waiting for a busy machine does not count."""
_MAX_STARTS = 1000
"""The offsets of this many matches are kept. That is enough to divide them among many parallel attempts."""
_WORKER = Path(__file__).with_name("pattern_worker.py")


class SearchFailed(Exception):
    """The search took too long or crashed. The message has no subject, as in "did not finish within 10s"."""


class TextMatches(NamedTuple):
    total: int
    starts: list[int]
    """The offsets of the first matches."""
    last_group: str | None
    """The text of the last group that captured anything, or None if no group did."""


class PatternSearch:
    def __init__(self, keeper: Keeper, folder: Path, timeout: float) -> None:
        """Requests are written in `folder`. `timeout` limits the wall-clock time of a whole search."""
        self._keeper, self._folder, self._timeout = keeper, folder, timeout

    def search_text(self, pattern: str, text: str) -> TextMatches:
        return TextMatches(**self._run_worker({"pattern": pattern, "text": text, "most_starts": _MAX_STARTS}))

    def list_groups(self, pattern: str, text: str) -> list[str]:
        return list(self._run_worker({"groups_of": pattern, "text": text}))

    def search_code(
        self, rule: Mapping[str, Any], grammar: str, sources: Sequence[Source]
    ) -> list[list[SgNode]]:
        """Return, for each source, the nodes that an ast-grep rule matches."""
        if not sources:
            return []
        # The worker starts without site packages, so tell it where to find ast-grep.
        packages = str(Path(ast_grep_py.__file__).parents[1])
        texts = [source.text for source in sources]
        positions = self._run_worker({"rule": rule, "grammar": grammar, "texts": texts, "packages": packages})
        return [_find_nodes(source, matches) for source, matches in zip(sources, positions, strict=True)]

    def _run_worker(self, request: dict[str, Any]) -> Any:
        answer, errors = bytearray(), bytearray()
        with tempfile.NamedTemporaryFile("w", prefix="pattern-", dir=self._folder) as file:
            file.write(json.dumps(request | {"seconds": PROCESSOR_SECONDS}))
            file.flush()
            job_exit = self._keeper.run(
                # `-I` ignores Python's environment variables and the current folder, and `-S` skips site packages.
                [sys.executable, "-IS", str(_WORKER)],
                cwd=self._folder,
                env=os.environ,
                timeout=self._timeout,
                stdin=Path(file.name),
                stdout=answer.extend,
                stderr=errors.extend,
            )
        if job_exit.kill_reason == "stopped":
            raise Interrupted
        if job_exit.kill_reason == "lost":
            # The keeper killed the job because this process was suspended. That is not the
            # pattern's fault, so search again.
            return self._run_worker(request)
        if job_exit.status == 0:
            return json.loads(answer)
        if errors:
            raise SearchFailed(f"crashed: {one_line(tail(errors.decode(errors='replace'), 200))}")
        limit = self._timeout if job_exit.kill_reason else PROCESSOR_SECONDS
        raise SearchFailed(f"did not finish within {format_duration(limit)}")


def _find_nodes(source: Source, positions: list[list[Any]]) -> list[SgNode]:
    """Turn the worker's matches, each a start, an end and a kind, into nodes of this process's syntax tree."""
    if not positions:
        return []
    wanted = {tuple(position) for position in positions}
    return [
        node
        for node in descend(source.root)
        if (node.range().start.index, node.range().end.index, node.kind()) in wanted
    ]
