"""Running the user's regular expressions and ast-grep rules, each in a process of its own.

Such a pattern can take years on the wrong text, and neither engine can be interrupted from Python. As a job
of the keeper, the search has a time limit, and `stop` kills it as it kills a check.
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

from shearpin.core.durations import show_duration
from shearpin.core.errors import Interrupted
from shearpin.core.text import one_line, tail
from shearpin.system.process.keeper import Keeper
from shearpin.toolchains.source import Source, descend

PROCESSOR_SECONDS = 10.0
"""For one pattern on one text. Time spent waiting for a busy machine does not count."""
_MOST_STARTS = 100
_WORKER = Path(__file__).with_name("pattern_worker.py")


class SearchFailed(Exception):
    """The search took too long or crashed. The message says which, as the end of a sentence."""


class TextMatches(NamedTuple):
    total: int
    starts: list[int]
    """The offsets of the first matches."""
    last_group: str | None


class PatternSearch:
    def __init__(self, keeper: Keeper, folder: Path, timeout: float) -> None:
        """Requests are written in `folder`. `timeout` is for a whole search, by the clock."""
        self._keeper, self._folder, self._timeout = keeper, folder, timeout

    def in_text(self, pattern: str, text: str) -> TextMatches:
        return TextMatches(**self._ask({"pattern": pattern, "text": text, "most_starts": _MOST_STARTS}))

    def in_code(self, rule: Mapping[str, Any], grammar: str, sources: Sequence[Source]) -> list[list[SgNode]]:
        """The nodes that an ast-grep rule matches, for each source."""
        if not sources:
            return []
        packages = str(Path(ast_grep_py.__file__).parents[1])
        texts = [source.text for source in sources]
        places = self._ask({"rule": rule, "grammar": grammar, "texts": texts, "packages": packages})
        return [_nodes_at(source, found) for source, found in zip(sources, places, strict=True)]

    def _ask(self, request: dict[str, Any]) -> Any:
        answer, errors = bytearray(), bytearray()
        with tempfile.NamedTemporaryFile("w", prefix="pattern-", dir=self._folder) as file:
            file.write(json.dumps(request | {"seconds": PROCESSOR_SECONDS}))
            file.flush()
            ended = self._keeper.run(
                [sys.executable, "-IS", str(_WORKER)],
                cwd=self._folder,
                env=os.environ,
                timeout=self._timeout,
                stdin=Path(file.name),
                stdout=answer.extend,
                stderr=errors.extend,
            )
        if ended.cut == "stopped":
            raise Interrupted
        if ended.cut == "lost":
            # This process was suspended, which says nothing about the pattern.
            return self._ask(request)
        if ended.status == 0:
            return json.loads(answer)
        if errors:
            raise SearchFailed(f"crashed: {one_line(tail(errors.decode(errors='replace'), 200))}")
        limit = self._timeout if ended.cut else PROCESSOR_SECONDS
        raise SearchFailed(f"did not finish within {show_duration(limit)}")


def _nodes_at(source: Source, places: list[list[Any]]) -> list[SgNode]:
    """The worker's matches, as nodes of this process's own tree."""
    wanted = {tuple(place) for place in places}
    nodes = descend(source.root) if wanted else ()
    return [
        node for node in nodes if (node.range().start.index, node.range().end.index, node.kind()) in wanted
    ]
