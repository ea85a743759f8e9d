"""The judge's folder: a verdict for each tree, the checks' logs, and what the checks write by themselves."""

import json
from collections.abc import Collection
from pathlib import Path

from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.outside import held_out
from shearpin.system.capture import Capture
from shearpin.system.files import write_durably
from shearpin.system.user_files import text_of

LOG_LIMIT = 1_000_000
_AT_HAND = 3
"""A turn needs its own verdict, its parent's and the best. Each may list every test, so no more are held."""


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_products = folder / "by-products.json"
        self._flaky = folder / "flaky.json"
        self._rewritten = folder / "rewritten.json"
        self._recent: dict[str, Verdict] = {}

    def verdict(self, tree: str) -> Verdict | None:
        if verdict := self._recent.get(tree):
            return self._hold(tree, verdict)
        record = self.folder / f"{tree}.json"
        return self._hold(tree, _read(record)) if record.exists() else None

    def save(self, tree: str, verdict: Verdict) -> None:
        write_durably(self.folder / f"{tree}.json", json.dumps(verdict.model_dump()).encode())
        self._hold(tree, verdict)

    def save_log(self, name: str, text: str, *, hidden: bool) -> None:
        log = Capture(LOG_LIMIT)
        log(text.encode(errors="replace"))
        # The agent gets a copy of the log of that name, so a held-out check's goes by another.
        (self.folder / (f"held-out-{name}" if hidden else name)).write_bytes(log.value())
        if hidden:
            (self.folder / name).write_text(f"{held_out.TOLD}\n")

    def log(self, result: CheckResult) -> str:
        """What the agent is shown of a check's output."""
        return text_of(self.folder / result.log, LOG_LIMIT) or result.tail

    def flaky(self) -> set[str]:
        """The baseline's failures that have come and gone on one snapshot: tests, or the commands of whole checks."""
        return set(json.loads(self._flaky.read_bytes())) if self._flaky.exists() else set()

    def add_flaky(self, names: set[str]) -> None:
        if names:
            write_durably(self._flaky, json.dumps(sorted(self.flaky() | names)).encode())

    def rewritten(self) -> set[str]:
        """The user's ignored files that the baseline's checks wrote again."""
        return set(json.loads(self._rewritten.read_bytes())) if self._rewritten.exists() else set()

    def save_rewritten(self, paths: list[str]) -> None:
        if paths:
            write_durably(self._rewritten, json.dumps(paths).encode())

    def by_products(self) -> set[str]:
        """Files that the checks write by themselves, and so will an agent that runs them."""
        return set(json.loads(self._by_products.read_bytes()))

    def save_by_products(self, paths: list[str]) -> None:
        write_durably(self._by_products, json.dumps(paths).encode())

    def _hold(self, tree: str, verdict: Verdict) -> Verdict:
        others = [item for item in self._recent.items() if item[0] != tree]
        self._recent = dict([*others, (tree, verdict)][-_AT_HAND:])
        return verdict


def forget(folder: Path, spare: Collection[str] | None) -> None:
    """Drop the verdicts that may no longer hold: those with a check that gave no answer and, given the trees
    to `spare`, all others."""
    for record in folder.glob("*.json"):
        if len(record.stem) < 40 or record.stem in (spare or ()):
            continue
        if spare is not None or any(check.unusable for check in _read(record).checks):
            record.unlink()


def _read(record: Path) -> Verdict:
    return Verdict.model_validate(json.loads(record.read_bytes()))
