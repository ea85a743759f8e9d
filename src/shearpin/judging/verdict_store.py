"""This module manages the judge's folder: a verdict for each tree, the checks' logs, and what
was learnt about the checks.
"""

import json
import re
from collections.abc import Collection
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.regex import compile_lazily
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.checks import hidden_tests
from shearpin.system.files import walk, write_durably
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.user_files import read_text_or_empty

LOG_LIMIT = 1_000_000
"""A check's log is truncated to about this many bytes."""
_CACHE_SIZE = 3
"""How many verdicts stay in memory, since each may list every test.

A turn needs its own, its parent's and the best one.
"""
_BY_PRODUCTS, _FLAKY, _REWRITTEN = "by-products.json", "flaky.json", "rewritten.json"
LEARNT_FILES = (_BY_PRODUCTS, _FLAKY, _REWRITTEN)
"""The files that hold what the judge has learnt about the checks. Copy them when a run moves to another machine."""
_VERDICT_FILE = compile_lazily(r"(?P<tree>[0-9a-f]{40,64})(?P<digest>-[0-9a-f]+)?\.json")
_IRRELEVANT_KEYS = {
    "agent",
    "budget",
    "context",
    "exam",
    "examiner",
    "guard",
    "parallel",
    "repeat",
    "review",
    "source",
    "waive",
}
"""The keys of a spec that change no verdict.

`budget` is listed although a longer timeout might let a check finish. That case is covered by
`forget_verdicts`, which deletes the verdicts in which a check timed out.
"""


def digest_criteria(reference: str, spec: Spec, config: BoundaryConfig, folder: str) -> str:
    """Return a digest of all that a verdict depends on besides its own tree: the reference, the spec and its files.

    `reference` is the tree that others are compared with, which in a run is the baseline's. The turn that
    made the tree is left out on purpose, so that an agent which submits a rejected tree again gets the
    same verdict. The digest is the same on every machine.
    """
    settings = spec.model_dump(exclude_defaults=True, exclude=_IRRELEVANT_KEYS)
    files = {entry: _digest_files(source) for entry, source in config.input_files.items()}
    return digest(
        json.dumps([reference, settings, files, sorted(config.spec_files), folder], sort_keys=True), length=12
    )


def _digest_files(source: Path) -> dict[str, str]:
    return {
        str(path.relative_to(source)): digest(path.read_bytes()) for path in walk(source) if path.is_file()
    }


class VerdictStore:
    """Each verdict is in `TREE-DIGEST.json`, where the digest comes from `digest_criteria`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recent: dict[str, Verdict] = {}

    def read_verdict(self, tree: str, criteria: str) -> Verdict | None:
        name = f"{tree}-{criteria}.json"
        if name in self._recent:
            return self._cache(name, self._recent[name])
        if not (self.folder / name).exists():
            return None
        return self._cache(name, _read_verdict_file(self.folder / name))

    def save(self, tree: str, criteria: str, verdict: Verdict) -> None:
        name = f"{tree}-{criteria}.json"
        write_durably(self.folder / name, json.dumps(verdict.model_dump()).encode())
        self._cache(name, verdict)

    def adopt_old_verdicts(self, criteria: str) -> None:
        """Add the digest to the files that an earlier release named by their tree alone.

        Such a run had only one set of criteria, the one that it started with.
        """
        for path, name in _list_verdicts(self.folder):
            if not name["digest"]:
                path.replace(self.folder / f"{name['tree']}-{criteria}.json")

    def save_log(self, name: str, text: str, *, hidden: bool) -> None:
        # Pass the text through an `OutputCapture` to truncate it to the limit.
        log = OutputCapture(LOG_LIMIT)
        log(text.encode(errors="replace"))
        # The agent gets a copy of the log called `name`, so a held-out check's real log is saved under another name.
        if hidden:
            (self.folder / f"held-out-{name}").write_bytes(log.value())
            (self.folder / name).write_text(f"{hidden_tests.MESSAGE_FOR_AGENT}\n")
        else:
            (self.folder / name).write_bytes(log.value())

    def read_log(self, result: CheckResult) -> str:
        """Return a check's output as the agent is shown it."""
        return read_text_or_empty(self.folder / result.log, LOG_LIMIT) or result.tail

    def read_flaky(self) -> set[str]:
        """Return the baseline's failures that are known to be flaky, as test ids or as commands of checks."""
        return self._read_names(_FLAKY)

    def add_flaky(self, names: set[str]) -> None:
        if names:
            self._write_names(_FLAKY, self.read_flaky() | names)

    def read_rewritten(self) -> set[str]:
        """Return the user's ignored files that the baseline's checks wrote again."""
        return self._read_names(_REWRITTEN)

    def save_rewritten(self, paths: list[str]) -> None:
        if paths:
            self._write_names(_REWRITTEN, paths)

    def read_by_products(self) -> set[str]:
        """Return the untracked files that the checks write. An agent that runs the checks will write them too."""
        return self._read_names(_BY_PRODUCTS)

    def save_by_products(self, paths: list[str]) -> None:
        self._write_names(_BY_PRODUCTS, paths)

    def _read_names(self, file: str) -> set[str]:
        path = self.folder / file
        if not path.exists():
            return set()
        return set(json.loads(path.read_bytes()))

    def _write_names(self, file: str, names: Collection[str]) -> None:
        write_durably(self.folder / file, json.dumps(sorted(names)).encode())

    def _cache(self, name: str, verdict: Verdict) -> Verdict:
        """Make a verdict the most recent entry in memory, drop the oldest entries, and return the verdict."""
        others = [item for item in self._recent.items() if item[0] != name]
        self._recent = dict([*others, (name, verdict)][-_CACHE_SIZE:])
        return verdict


def forget_verdicts(folder: Path, trees_to_keep: Collection[str] | None) -> None:
    """Delete stored verdicts, so that their trees are judged again.

    If `trees_to_keep` is None, delete only the verdicts with an unusable check. Otherwise delete the verdicts
    on every tree that is not in `trees_to_keep`.
    """
    for path, name in _list_verdicts(folder):
        if name["tree"] in (trees_to_keep or ()):
            continue
        if trees_to_keep is not None or any(check.unusable for check in _read_verdict_file(path).checks):
            path.unlink()


def read_verdicts_on_tree(folder: Path, tree: str) -> list[Verdict]:
    """Return the stored verdicts on a tree. There is one for each reference that it was judged against."""
    return [_read_verdict_file(path) for path in folder.glob(f"{tree}*.json")]


def _list_verdicts(folder: Path) -> list[tuple[Path, re.Match[str]]]:
    named = ((path, _VERDICT_FILE.fullmatch(path.name)) for path in folder.glob("*.json"))
    return [(path, name) for path, name in named if name]


def _read_verdict_file(path: Path) -> Verdict:
    return Verdict.model_validate(json.loads(path.read_bytes()))
