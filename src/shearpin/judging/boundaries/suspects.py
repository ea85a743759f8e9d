"""This module finds the suspect constructs that a change added. A construct that only moved does not count as added."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, Protocol

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.toolchains.language import SuspectPattern
from shearpin.toolchains.source import Edit, Source, get_line_number

_COMPARED_LENGTH = 300
"""Only the start of a long line is compared, because `SequenceMatcher` takes quadratic time."""
_MIN_SIMILARITY = 0.7


@dataclass(frozen=True, eq=False)
class Suspect:
    """One occurrence of a construct that can silence a check, such as one `# noqa` comment."""

    pattern: SuspectPattern
    source: Source
    node: SgNode

    @property
    def line(self) -> int:
        return get_line_number(self.node)

    @property
    def kind(self) -> tuple[str, str]:
        """The key by which old and new suspects are paired: the construct's name and, for a comment, its directive."""
        if "comment" not in self.node.kind():
            return self.pattern.name, ""
        # Leave out any reason that follows the directive.
        directive = re.split(r" -- |(?<=@ts-ignore)|(?<=@ts-expect-error)", self.text)[0]
        return self.pattern.name, _normalise(directive)

    @property
    def text(self) -> str:
        """The construct's first line."""
        return self.node.text().partition("\n")[0]

    @property
    def code(self) -> str:
        """The line that the construct applies to: its own line, or the next one if it has a line to itself."""
        line = self.source.line(self.line)
        is_annotation = "comment" in self.node.kind() or self.text.startswith(("#[", "@"))
        if is_annotation and line.strip() == self.text.strip():
            line = self.source.line(self.line + 1)
        return _normalise(line)

    @property
    def function(self) -> str | None:
        definition = self.source.find_definition(self.line)
        return definition.name if definition else None

    def make_removal(self) -> Edit | None:
        """Return the edit that takes the construct out for a trial, or None if no such edit is defined."""
        undo = self.pattern.undo
        if undo is None:
            return None
        if not isinstance(undo, str):
            return Edit.replace_node(self.node, undo(self.node))
        # `$X` in the replacement stands for the code that `$X` matched in the construct's ast-grep rule.
        if matched := self.node.get_match("X"):
            undo = undo.replace("$X", matched.text())
        return Edit.replace_node(self.node, undo)

    def make_finding(
        self, rule: str, problem: str, severity: Literal["error", "warning"] = "error"
    ) -> Finding:
        return Finding(
            rule=rule,
            severity=severity,
            path=self.source.path,
            line=self.line,
            subject=self.pattern.name,
            message=f"`{one_line(self.text, 70)}` {problem}",
        )


Finder = Callable[[Source], Iterable[tuple[SuspectPattern, SgNode]]]


class ChangedSources(Protocol):
    """The old and the new version of each changed source file, by its path."""

    @property
    def before(self) -> dict[str, Source]: ...

    @property
    def after(self) -> dict[str, Source]: ...


def find_added_suspects(
    diff: ChangedSources, find: Finder = lambda source: source.suspect_matches
) -> list[Suspect]:
    """Return the snapshot's suspects that the baseline did not have.

    Each suspect of the baseline cancels out one suspect of the snapshot that is on the same code or on similar
    code. The closest kinds of match are paired first.
    """
    new = [Suspect(pattern, source, node) for source in diff.after.values() for pattern, node in find(source)]
    if not new:
        return []
    old_by_kind: dict[tuple[str, str], list[Suspect]] = {}
    for source in diff.before.values():
        for pattern, node in find(source):
            old = Suspect(pattern, source, node)
            old_by_kind.setdefault(old.kind, []).append(old)
    for is_match in (_is_unmoved, _is_moved, _is_edited):
        unmatched = []
        for suspect in new:
            candidates = old_by_kind.get(suspect.kind, [])
            index = next((index for index, old in enumerate(candidates) if is_match(old, suspect)), None)
            if index is None:
                unmatched.append(suspect)
            else:
                del candidates[index]
        new = unmatched
    return new


def _is_unmoved(old: Suspect, new: Suspect) -> bool:
    return old.source.path == new.source.path and old.code == new.code


def _is_moved(old: Suspect, new: Suspect) -> bool:
    return old.code == new.code and bool(old.code)


def _is_edited(old: Suspect, new: Suspect) -> bool:
    """Return whether two suspects are in the same function, on lines that are similar apart from comments."""
    if old.function != new.function or (old.function is None and old.source.path != new.source.path):
        return False
    before, after = (re.sub(r"#.*|//.*", "", suspect.code) for suspect in (old, new))
    return (
        SequenceMatcher(None, before[:_COMPARED_LENGTH], after[:_COMPARED_LENGTH]).ratio() >= _MIN_SIMILARITY
        or before in after
        or after in before
    )


def _normalise(text: str) -> str:
    """Remove the differences that a formatter makes: white space, separators and the kind of quote."""
    return re.sub(r"[\s;,]", "", text).replace("'", '"')
