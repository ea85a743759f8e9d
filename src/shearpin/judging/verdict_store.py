"""The judge's folder: a verdict for each tree, the checks' logs, and what the checks write by themselves."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.checks import hidden_tests
from shearpin.system.files import walk, write_durably
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.user_files import text_of

LOG_LIMIT = 1_000_000
_AT_HAND = 3
"""A turn needs its own verdict, its parent's and the best. Each may list every test, so no more are held."""
_BY_PRODUCTS, _FLAKY, _REWRITTEN = "by-products.json", "flaky.json", "rewritten.json"
NAME_LISTS = (_BY_PRODUCTS, _FLAKY, _REWRITTEN)
"""The files that hold what the judge has learnt about the checks. A run that moves must take them along."""
_VERDICT_FILE = re.compile(r"(?P<tree>[0-9a-f]{40,64})(?P<digest>-[0-9a-f]+)?\.json")
_NOT_JUDGED_BY = {"agent", "budget", "context", "guard", "repeat", "review", "source", "waive"}
"""The keys of a spec that change no verdict. `forget` deals with a check that a larger budget might let finish."""


def digest_criteria(reference: str, spec: Spec, terms: BoundaryConfig, folder: str) -> str:
    """Name all that a verdict depends on besides its own tree: the reference tree, the spec and its files.

    The turn that made the tree is left out on purpose, so that offering a tree again buys no second chance.
    The digest is the same on every machine.
    """
    settings = spec.model_dump(exclude_defaults=True, exclude=_NOT_JUDGED_BY)
    files = {entry: _digest_files(place) for entry, place in terms.facts.items()}
    return digest(
        json.dumps([reference, settings, files, sorted(terms.own_files), folder], sort_keys=True), 12
    )


def _digest_files(place: Path) -> dict[str, str]:
    return {str(path.relative_to(place)): digest(path.read_bytes()) for path in walk(place) if path.is_file()}


class VerdictStore:
    """Each verdict is in `TREE-DIGEST.json`, where the digest comes from `digest_criteria`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recent: dict[str, Verdict] = {}

    def verdict(self, tree: str, criteria: str) -> Verdict | None:
        name = f"{tree}-{criteria}.json"
        if name in self._recent:
            return self._hold(name, self._recent[name])
        if not (self.folder / name).exists():
            return None
        return self._hold(name, _read(self.folder / name))

    def save(self, tree: str, criteria: str, verdict: Verdict) -> None:
        name = f"{tree}-{criteria}.json"
        write_durably(self.folder / name, json.dumps(verdict.model_dump()).encode())
        self._hold(name, verdict)

    def adopt_old_verdicts(self, criteria: str) -> None:
        """Add the digest to the files that an earlier release named by their tree alone.

        Such a run had only one set of criteria, the one that it started with.
        """
        for path, name in _list_verdicts(self.folder):
            if not name["digest"]:
                path.replace(self.folder / f"{name['tree']}-{criteria}.json")

    def save_log(self, name: str, text: str, *, hidden: bool) -> None:
        log = OutputCapture(LOG_LIMIT)
        log(text.encode(errors="replace"))
        # The agent gets a copy of the log of that name, so a held-out check's goes by another.
        (self.folder / (f"held-out-{name}" if hidden else name)).write_bytes(log.value())
        if hidden:
            (self.folder / name).write_text(f"{hidden_tests.TOLD}\n")

    def log(self, result: CheckResult) -> str:
        """What the agent is shown of a check's output."""
        return text_of(self.folder / result.log, LOG_LIMIT) or result.tail

    def flaky(self) -> set[str]:
        """The baseline's failures that have come and gone on one snapshot: tests, or the commands of whole checks."""
        return self._read_names(_FLAKY)

    def add_flaky(self, names: set[str]) -> None:
        if names:
            self._write_names(_FLAKY, self.flaky() | names)

    def rewritten(self) -> set[str]:
        """The user's ignored files that the baseline's checks wrote again."""
        return self._read_names(_REWRITTEN)

    def save_rewritten(self, paths: list[str]) -> None:
        if paths:
            self._write_names(_REWRITTEN, paths)

    def by_products(self) -> set[str]:
        """Files that the checks write by themselves, and so will an agent that runs them."""
        return self._read_names(_BY_PRODUCTS)

    def save_by_products(self, paths: list[str]) -> None:
        self._write_names(_BY_PRODUCTS, paths)

    def _read_names(self, file: str) -> set[str]:
        path = self.folder / file
        return set(json.loads(path.read_bytes())) if path.exists() else set()

    def _write_names(self, file: str, names: Collection[str]) -> None:
        write_durably(self.folder / file, json.dumps(sorted(names)).encode())

    def _hold(self, name: str, verdict: Verdict) -> Verdict:
        others = [item for item in self._recent.items() if item[0] != name]
        self._recent = dict([*others, (name, verdict)][-_AT_HAND:])
        return verdict


def forget(folder: Path, spare: Collection[str] | None) -> None:
    """Drop the verdicts that may no longer hold: those with a check that gave no answer and, given the trees
    to `spare`, all others."""
    for path, name in _list_verdicts(folder):
        if name["tree"] in (spare or ()):
            continue
        if spare is not None or any(check.unusable for check in _read(path).checks):
            path.unlink()


def _list_verdicts(folder: Path) -> list[tuple[Path, re.Match[str]]]:
    named = ((path, _VERDICT_FILE.fullmatch(path.name)) for path in folder.glob("*.json"))
    return [(path, name) for path, name in named if name]


def _read(record: Path) -> Verdict:
    return Verdict.model_validate(json.loads(record.read_bytes()))
