"""Syntax colours for lines of a file, within an allowance of CPU time."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from shearpin.views.html.escape import inert

_CLASSES = (
    (token.Comment.Preproc, "k"),
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Keyword.Constant, "n"),
    (token.Keyword.Type, "t"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Function, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Class, "t"),
    (token.Name.Tag, "t"),
    (token.Generic.Heading, "f"),
    (token.Generic.Subheading, "f"),
)


class _OutOfTime(BaseException):
    """Not an `Exception`, which a lexer might catch."""


class Highlighter:
    """Lexers are regular expressions, and some text keeps one busy for ever. Such text stays plain."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._hopeless: set[str] = set()
        # A file that one turn wrote is the same in that turn and in the whole change.
        self.paint = cache(self._paint)

    def _paint(self, path: str, lines: tuple[str, ...]) -> list[Markup]:
        text, name = "".join(f"{line}\n" for line in lines), path.rpartition("/")[2]
        pieces = self._pieces(name, text)
        # What is shown must be what is there, whatever a lexer made of it.
        if "".join(piece for _, piece in pieces) != text:
            return [Markup(inert(line)) for line in lines]
        painted = [""]
        for colour, piece in pieces:
            for number, part in enumerate(inert(piece).split("\n")):
                painted += [""] if number else []
                painted[-1] += f'<span class="{colour}">{part}</span>' if colour and part else part
        return [Markup(line) for line in painted[:-1]]

    def _pieces(self, name: str, text: str) -> list[tuple[str, str]]:
        if self._left < 0.05 or name in self._hopeless:
            return []
        began = time.process_time()
        try:
            if not (lexer := _lexer(name)):
                return []
            with _alarm(self._left / 2):
                tokens = list(lexer.get_tokens_unprocessed(text))
        except (_OutOfTime, Exception):
            self._hopeless.add(name)
            return []
        finally:
            self._left -= time.process_time() - began
        runs = groupby(tokens, key=lambda each: _colour(each[1]))
        return [(colour, "".join(each[2] for each in run)) for colour, run in runs]


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _OutOfTime

    earlier = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def _lexer(name: str) -> Lexer | None:
    # A search takes milliseconds, so files that end alike share one.
    _, dot, ending = name.rpartition(".")
    return (_lexer_of(f"any.{ending}") if dot else None) or _lexer_of(name)


@cache
def _lexer_of(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@cache
def _colour(kind: token._TokenType) -> str:
    return next((name for family, name in _CLASSES if token.is_token_subtype(kind, family)), "")
