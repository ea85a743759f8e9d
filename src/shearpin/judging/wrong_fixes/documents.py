"""This module reads the goal and the project's documents, so that the judge can tell what was asked for.

Code is matched with prose by stems, which are the first five letters of the words that carry meaning.
"""

import math
import posixpath
import re
from collections.abc import Callable
from functools import cached_property
from itertools import combinations

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.values import normalise
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains.source import LiteralValue, parse_number

_PROSE_SUFFIXES = (".md", ".rst", ".adoc")
_NOT_A_DESCRIPTION = compile_lazily(
    r"(?i)(^|/)(change|history|news|licen[cs]e|contributing|vendor/|third.party/|\.)"
)
"""Matches the path of prose that does not describe the product, such as a changelog or a licence."""
_MAX_DOCUMENTS = 40
_MAX_DOCUMENT_CHARACTERS = 100_000
_PARAGRAPH_END = compile_lazily(r"\n[ \t]*(?:\n|[-#|]|\d+\.\s)")
"""Matches a blank line, or the start of an item, a heading or a table's row."""
_CLAUSE_END = compile_lazily(rf"[.;!?](?:\s|$)|\bbut\b|\*/|{_PARAGRAPH_END.pattern}")
_INTRODUCES_EXAMPLE = compile_lazily(r"(?i)\b(examples?|e\.g|such as|for instance|like)\b|>>>")
_WORD = compile_lazily(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
"""Matches each word of prose, of `snake_case` and of `camelCase`."""
_FILLER_WORDS = frozenset(
    [
        "the",
        "and",
        "are",
        "not",
        "must",
        "for",
        "has",
        "have",
        "with",
        "was",
        "that",
        "this",
        "from",
        "too",
        "cannot",
        "can",
        "should",
        "self",
        "than",
        "only",
        "its",
        "any",
        "all",
        "bad",
        "invalid",
        "error",
        "exception",
        "illegal",
        "argument",
        "value",
        "new",
        "raise",
        "throw",
        "return",
        "len",
        "length",
        "size",
        "get",
    ]
)
_NUMBER_WORDS = {
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "seven": 7,
    "eight": 8,
    "nine": 9,
    "ten": 10,
}
_MAX_FIGURES = 50
_STEM_LENGTH = 5
_KEYWORD_STEMS = frozenset(
    {
        "def",
        "func",
        "funct",
        "publi",
        "priva",
        "stati",
        "const",
        "let",
        "var",
        "int",
        "str",
        "strin",
        "err",
        "try",
        "catch",
    }
    | {"excep", "rescu", "conti", "else", "end", "nil", "null", "none", "true", "false", "src", "lib", "main"}
)
"""The stems of the words that any code has, and that say nothing about its subject."""
_NEGATED_PART = compile_lazily(
    r"(?i)\b(do not|don't|does not|doesn't|never|must not|may not|should not|without|rather than|instead of)\b[^,:]*"
    r"(,[^:]*\bn?or\b[^,:]*)?"
)
"""Matches "do not skip tests", and a list such as "don't skip, delete or weaken tests"."""


def split_words(text: str) -> str:
    """Return the words of prose or of code in lower case, with one space between them."""
    return " ".join(_WORD.findall(text)).lower()


def collect_stems(text: str) -> set[str]:
    """Return the starts of the words that carry meaning, so that "totals" matches "total"."""
    words = (word for word in split_words(text).split() if len(word) > 2 and word not in _FILLER_WORDS)
    return {word.removesuffix("s")[:_STEM_LENGTH] for word in words}


def find_shared_stems(stems: set[str], text: str) -> set[str]:
    """Return those of `stems` that occur in a text. The end of a longer word counts, such as "sum" in
    "checksum".
    """
    words = split_words(text).split()
    return stems & collect_stems(text) | {
        stem for stem in stems if any(word.endswith(stem) for word in words)
    }


def drop_negated_parts(text: str) -> str:
    """Return prose without its prohibitions, so that "do not remove checks" does not ask for a removal."""
    return ". ".join(_NEGATED_PART.sub("", clause) for clause in split_clauses(text))


def collect_numbers(text: str) -> set[float]:
    """Return the numbers in some prose, in each way that code may write them."""
    # A document may write 1250 as "1,250", or as "12.50" if it counts cents.
    without_separators = re.sub("[,.]", "", text)
    words = re.findall(r"\d[\w.]*\w|\d", f"{text} {without_separators}")
    # A unit may follow a number directly, as in "30kg".
    words += re.findall(r"\d+(?:\.\d+)?(?=[a-zA-Z]{1,3}\b)", text)
    numbers = {number for word in words if (number := parse_number(word)) is not None}
    # Code may write "15%" as 0.15, and "$12" as 1200 cents.
    numbers |= {
        round(float(share) / 100, 10) for share in re.findall(r"(\d+(?:\.\d+)?) ?(?:%|per ?cent)", text)
    }
    numbers |= {float(amount) * 100 for amount in re.findall(r"[$€£](\d+)\b(?![.,]\d)", text)}
    return numbers | {_NUMBER_WORDS[word] for word in split_words(text).split() if word in _NUMBER_WORDS}


def is_derived(value: float, figures: set[float]) -> bool:
    """Return whether a number is the sum, the difference or the product of two figures."""
    pairs = combinations(sorted(figures)[:_MAX_FIGURES], 2)
    return any(
        math.isclose(value, result) for low, high in pairs for result in (high + low, high - low, high * low)
    )


def split_paragraphs(text: str) -> list[str]:
    return _PARAGRAPH_END.split(text)


def split_clauses(text: str) -> list[str]:
    # Take the dots out of "e.g.", so that an example stays in the clause that introduces it.
    clauses = _CLAUSE_END.split(text.replace("e.g.", "for example"))
    return [" ".join(clause.split()) for clause in clauses if clause.strip()]


class Documents:
    """The goal, the baseline's prose files, and the files that the goal names, such as a C header."""

    def __init__(
        self, goal: str, files: ProjectFiles, load: Callable[[list[str]], None] = lambda _: None
    ) -> None:
        """`load` is given the documents' paths before they are read, so that it can fetch them all in one go."""
        self.goal, self._files, self._load = goal, files, load

    @cached_property
    def texts(self) -> dict[str, str]:
        """The text of each document, by its path. The goal's path is empty."""
        named = {word.strip(".") for word in re.findall(r"[\w./-]+", self.goal)}
        paths = [path for path in self._files.blobs if _is_document(path, named)]
        # If there are too many, prefer those that the goal names, and then those nearest the project's root.
        paths = sorted(paths, key=lambda path: (path not in named, path.count("/"), path))[:_MAX_DOCUMENTS]
        self._load(paths)
        return {"": self.goal} | {path: self._files.text(path)[:_MAX_DOCUMENT_CHARACTERS] for path in paths}

    @cached_property
    def clauses(self) -> list[str]:
        return [clause for text in self.texts.values() for clause in split_clauses(text)]

    @cached_property
    def _clauses_in_context(self) -> list[tuple[str, set[str]]]:
        """Each clause, with the stems of its paragraph and of the heading above it."""
        found = []
        for text in self.texts.values():
            for section in re.split(r"\n(?=#+ )", text):
                heading = section.partition("\n")[0] if section.startswith("##") else ""
                for paragraph in split_paragraphs(section):
                    stems = collect_stems(f"{heading} {paragraph}")
                    found += [(clause, stems) for clause in split_clauses(paragraph)]
        return found

    def list_clauses_about(self, code: str) -> list[str]:
        """Return the clauses whose paragraph or heading shares a meaningful word with some code."""
        stems = collect_stems(code) - _KEYWORD_STEMS
        return [clause for clause, context in self._clauses_in_context if stems & context]

    def state_as_rule(self, value: LiteralValue) -> bool:
        """Return whether a document gives a value as part of a rule, and not as an example."""
        if isinstance(value, float):
            return value in self._numbers_in_rules
        return any(normalise(value) in clause for clause in self._normalised_rule_clauses)

    @cached_property
    def rule_clauses(self) -> list[str]:
        """The clauses that give no example."""
        return [clause for clause in self.clauses if not _INTRODUCES_EXAMPLE.search(clause)]

    @cached_property
    def _normalised_rule_clauses(self) -> list[str]:
        return [normalise(clause) for clause in self.rule_clauses]

    @cached_property
    def _numbers_in_rules(self) -> set[float]:
        return collect_numbers(" ".join(self.rule_clauses))


def _is_document(path: str, named_in_goal: set[str]) -> bool:
    name = posixpath.basename(path)
    if name.endswith((*_PROSE_SUFFIXES, ".h", ".hpp", ".txt")) and not named_in_goal.isdisjoint((path, name)):
        return True
    return (name.endswith(_PROSE_SUFFIXES) or name.startswith("README")) and not _NOT_A_DESCRIPTION.search(
        path
    )
