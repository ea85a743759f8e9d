"""This module adds syntax colours to lines of a file, within a limit on CPU time."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from operator import itemgetter

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from shearpin.views.html.escape import mark_changes

_MIN_SECONDS_LEFT = 0.05
"""With less CPU time left than this, nothing more is coloured."""
# The classes in style.css are k (keyword), c (comment), s (string), n (number), t (type) and f (function).
_CSS_CLASSES = (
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


class _LexerTimeout(BaseException):
    """Raised when a lexer runs too long. It is not an `Exception`, which a lexer might catch."""


class Highlighter:
    """Colours source code. Some lexers hang on certain input, so text stays plain if one takes too long."""

    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds
        self._failed_names: set[str] = set()
        # The result is cached, since a file that one turn wrote is shown for that turn and for the whole change.
        self._split_by_colour = cache(self._run_lexer)

    def colour_lines(
        self, path: str, lines: Sequence[str], changes: Sequence[Sequence[range]] = ()
    ) -> list[Markup]:
        """Return the markup of each line. `changes` has, for each line, the characters to highlight."""
        text, name = "".join(f"{line}\n" for line in lines), path.rpartition("/")[2]
        pieces = self._split_by_colour(name, text)
        # The page must show the text exactly, so the colours are dropped if the lexer changed it.
        if "".join(piece for _, piece in pieces) != text:
            pieces = [("", text)]
        changes = changes or [()] * len(lines)
        coloured, column = [""], 0
        for colour, piece in pieces:
            for number, part in enumerate(piece.split("\n")):
                if number:
                    coloured.append("")
                    column = 0
                if part:
                    markup = mark_changes(part, column, changes[len(coloured) - 1])
                    coloured[-1] += f'<span class="{colour}">{markup}</span>' if colour else markup
                    column += len(part)
        return [Markup(line) for line in coloured[:-1]]

    def _run_lexer(self, name: str, text: str) -> list[tuple[str, str]]:
        """Return the text in pieces, each with its CSS class. Return no pieces if the text cannot be coloured."""
        if self._seconds_left < _MIN_SECONDS_LEFT or name in self._failed_names:
            return []
        began = time.process_time()
        try:
            lexer = _find_lexer(name)
            if lexer is None:
                return []
            # Allow only half of the time that is left, so that one stuck lexer leaves some for the other files.
            with _limit_cpu_time(self._seconds_left / 2):
                tokens = list(lexer.get_tokens_unprocessed(text))
        except (_LexerTimeout, Exception):
            self._failed_names.add(name)
            return []
        finally:
            self._seconds_left -= time.process_time() - began
        pieces = [(_find_css_class(kind), piece) for _, kind, piece in tokens]
        runs = groupby(pieces, key=itemgetter(0))
        return [(colour, "".join(piece for _, piece in run)) for colour, run in runs]


@contextmanager
def _limit_cpu_time(seconds: float) -> Iterator[None]:
    def raise_out_of_time(*_: object) -> None:
        raise _LexerTimeout

    earlier = signal.signal(signal.SIGVTALRM, raise_out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def _find_lexer(name: str) -> Lexer | None:
    # Look up a made-up name with the same suffix, so that all such files share one cached search, which is slow.
    _, dot, suffix = name.rpartition(".")
    if dot and (lexer := _make_lexer(f"any.{suffix}")):
        return lexer
    return _make_lexer(name)


@cache
def _make_lexer(name: str) -> Lexer | None:
    lexer_class = find_lexer_class_for_filename(name)
    return lexer_class() if lexer_class else None


@cache
def _find_css_class(kind: token._TokenType) -> str:
    for family, css_class in _CSS_CLASSES:
        if token.is_token_subtype(kind, family):
            return css_class
    return ""
