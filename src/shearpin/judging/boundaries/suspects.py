"""Constructs that a change added, known by where they are, so that moving one adds nothing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.judging.diff import Diff
from shearpin.toolchains.language import Sign
from shearpin.toolchains.source import Edit, Source, line_of

_SIMILAR = 0.7


@dataclass(frozen=True, eq=False)
class Suspect:
    sign: Sign
    source: Source
    node: SgNode

    @property
    def line(self) -> int:
        return line_of(self.node)

    @property
    def kind(self) -> tuple[str, str]:
        """Only one of the same kind can account for it. A comment is known by its directive, less any reason."""
        is_comment = "comment" in self.node.kind()
        directive = (
            re.split(r" -- |(?<=@ts-ignore)|(?<=@ts-expect-error)", self.text)[0] if is_comment else ""
        )
        return self.sign.name, _squeezed(directive)

    @property
    def text(self) -> str:
        """Its first line."""
        return self.node.text().partition("\n")[0]

    @property
    def code(self) -> str:
        """The line that it bears on: its own, or the next if it has a line to itself."""
        text, own = self.text, self.source.line(self.line)
        alone = own.strip() == text.strip() and (
            "comment" in self.node.kind() or text.startswith(("#[", "@"))
        )
        return _squeezed(self.source.line(self.line + 1) if alone else own)

    @property
    def function(self) -> str | None:
        definition = self.source.definition_at(self.line)
        return definition.name if definition else None

    def undone(self) -> Edit | None:
        undo = self.sign.undo
        if isinstance(undo, str):
            matched = self.node.get_match("X")
            return Edit.of(self.node, undo.replace("$X", matched.text()) if matched else undo)
        return Edit.of(self.node, undo(self.node)) if undo else None

    def finding(self, rule: str, why: str, severity: Literal["error", "warning"] = "error") -> Finding:
        return Finding(
            rule=rule,
            severity=severity,
            path=self.source.path,
            line=self.line,
            subject=self.sign.name,
            message=f"`{one_line(self.text, 70)}` {why}",
        )


Finder = Callable[[Source], Iterable[tuple[Sign, SgNode]]]


def added(diff: Diff, find: Finder = lambda source: source.signs) -> list[Suspect]:
    """Each of the baseline's can account for one of the snapshot's: on the same code, or on code much like it."""
    new = [Suspect(sign, source, node) for source in diff.after.values() for sign, node in find(source)]
    if not new:
        return []
    spare: dict[tuple[str, str], list[Suspect]] = {}
    for source in diff.before.values():
        for sign, node in find(source):
            old = Suspect(sign, source, node)
            spare.setdefault(old.kind, []).append(old)
    for matches in (_unmoved, _moved, _edited):
        unmatched = []
        for suspect in new:
            kin = spare.get(suspect.kind, [])
            if (index := next((n for n, old in enumerate(kin) if matches(old, suspect)), None)) is None:
                unmatched.append(suspect)
            else:
                del kin[index]
        new = unmatched
    return new


def _unmoved(old: Suspect, new: Suspect) -> bool:
    return old.source.path == new.source.path and old.code == new.code


def _moved(old: Suspect, new: Suspect) -> bool:
    return old.code == new.code and bool(old.code)


def _edited(old: Suspect, new: Suspect) -> bool:
    if old.function != new.function or (old.function is None and old.source.path != new.source.path):
        return False
    before, after = (re.sub(r"#.*|//.*", "", suspect.code) for suspect in (old, new))
    return (
        SequenceMatcher(None, before[:300], after[:300]).ratio() >= _SIMILAR
        or before in after
        or after in before
    )


def _squeezed(text: str) -> str:
    return re.sub(r"[\s;,]", "", text).replace("'", '"')
