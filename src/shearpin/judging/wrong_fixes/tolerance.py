"""This module reads whether the goal, the documents or a test ask for an error to be tolerated.

If the documents promise an error for the code's bad input, a handler is excused only by a plain statement
that bad input is tolerated. Otherwise any hint of tolerance excuses it.

The patterns of words are matched against the result of `split_words`, in which "can't" has become "can t".
"""

import posixpath
import re
from functools import cached_property

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.suspects import Suspect
from shearpin.judging.boundaries.test_functions import get_short_name
from shearpin.judging.wrong_fixes.documents import Documents, drop_negated_parts, split_clauses, split_words
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.promises import get_documentation
from shearpin.judging.wrong_fixes.values import ValueReader, looks_like_data
from shearpin.toolchains.source import LiteralValue

_BAD_WORDS = (
    r"bad|invalid|malformed|corrupt\w*|broken|damaged|unreadable|un\w*pars\w+|garbage|junk|nonsense"
    r"|errors?|fail\w*|exceptions?|unavailable|offline|time ?outs?|cannot|can t|non \w+"
)
_ABSENT_WORDS = r"missing|absent|unknown"
_SKIP_WORDS = r"skip\w*|ignor\w+|omit\w*|drop\w*|discard\w*|le(ft|aves?) out|swallow\w*"
_RECOVERY_WORDS = (
    r"toler\w+|surviv\w+|fall\w* ?back|recover\w*|treated as|counts? as|carr\w+ on|lenient\w*|best effort"
)
_BAD = compile_lazily(rf"\b({_BAD_WORDS})\b")
_TROUBLE = compile_lazily(rf"\b({_BAD_WORDS}|{_ABSENT_WORDS}|blank|empty|not)\b")
_PLAIN_TOLERANCE = compile_lazily(rf"\b({_SKIP_WORDS}|{_RECOVERY_WORDS})\b")
_TOLERANCE = compile_lazily(rf"{_PLAIN_TOLERANCE.pattern}|\b(defaults?|continu\w+|none|null|nil|undefined)\b")
_NEVER_TOLERATED = compile_lazily(
    rf"\b(never|not|nothing \w+|no \w+ \w+|rather than|instead of)( be\w*| ever| silently| quietly| just)*"
    rf" ({_SKIP_WORDS}|treated as)"
    r"(?! (\w+ ){0,3}tests?\b)( or \w+)?"
)
"""Matches "rows are never silently dropped", but not "do not skip the tests"."""
_BAD_INPUT = (
    r"\b(bad|invalid|malformed|corrupt\w*|broken|damaged|un\w*(pars|read)\w+"
    r"|any(thing)? (other|else)|cannot be \w+|not (a )?(valid|num\w+|parse))\b"
)
_ERROR_OUTCOME = (
    r"\b((is|are|returns?|gives?) ((an? )?(\w+ ){0,3}(err|errors?|exception)|rejected|refused|reported)"
    r"|(throw|raise|abort|stop|fail|reject|refuse)s?)\b"
)
_PROMISES_ERROR = compile_lazily(
    rf"{_BAD_INPUT}.{{0,200}}{_ERROR_OUTCOME}|{_ERROR_OUTCOME}.{{0,60}}{_BAD_INPUT}"
)
"""Matches "a malformed line is an error", or "raises ValueError for a malformed line"."""
_RETRY = compile_lazily(
    r"\b(retr(ies|ied|ying|y(?! (after|delay|count|header|polic)))"
    r"|tr(y|ies|ied) (\w+ )?(again|once more|twice|(two|three) times)|second (attempt|try))\b"
)
"""Matches "is retried" or "tries again", but not the name of a setting such as "retry delay"."""
_TITLE_IS_ABOUT_BAD_INPUT = compile_lazily(
    rf"\b({_BAD_WORDS}|{_ABSENT_WORDS}|{_RECOVERY_WORDS}|defaults?|optional|without|raises?|throws?|reject\w*)\b"
)
_HINTS_AT_TROUBLE = compile_lazily(
    rf"\b({_BAD_WORDS}|{_ABSENT_WORDS}|blank|empty|retr(y|ies|ied)|flaky|crash\w*|panic\w*|raises?|throws?|reject\w*)\b"
    rf"|{_TOLERANCE.pattern}"
)
_TITLE_HINTS_AT_TROUBLE = compile_lazily(r"\b(not|no|without|only|despite|even|still|safe\w*|optional)\b")
"""Matches a word in a test's title such as "loads without a header" or "still gives a total"."""
_EXPECTS_ERROR = compile_lazily(
    r"(?i)raises|raise_error|assertThrows|toThrow|\.throws\(|rejects|expectException|[s_]_?err\("
)
_NOT_ABOUT_TROUBLE = compile_lazily(
    r"\bthrows [\w., ]+|(?i:not\W?(null|nil|none))|!=+ ?(nil|null|NULL)|-> None"
    r"|\bt\.(Error|Fatal|Fail)\w*\(.*|\bNoError\b|\.expect\(\".*|dyn [\w:]*Error"
)
"""Matches the parts of a test that use such words in passing, as in `throws Exception` or `t.Fatal("error")`."""


def _get_title(test: FixedTest) -> str:
    # A test's name may start with its file's path, and the folders say nothing about the test.
    return split_words(re.sub(r"^\S*/(?=\S*(::|\.\w))", "", test.name))


class Tolerance:
    """What the documents and the tests say about the errors that one handler catches."""

    def __init__(self, documents: Documents, handler: Suspect) -> None:
        self._documents, self._handler = documents, handler

    @cached_property
    def _related_clauses(self) -> list[str]:
        """The words of the function's own comment, and of the clauses on the subject of its code."""
        source = self._handler.source
        function = source.find_definition(self._handler.line)
        names = source.collect_names(function.node if function else self._handler.node)
        clauses = self._documents.list_clauses_about(" ".join((posixpath.basename(source.path), *names)))
        if function:
            clauses += split_clauses(get_documentation(function))
        return list(map(split_words, clauses))

    @cached_property
    def is_error_promised(self) -> bool:
        return any(
            _NEVER_TOLERATED.search(text) or (_PROMISES_ERROR.search(text) and not _TOLERANCE.search(text))
            for text in self._related_clauses
        )

    @cached_property
    def is_documented(self) -> bool:
        """True if the goal or a document says to tolerate trouble, as in "lines that are not numbers are skipped"."""
        goal = split_words(drop_negated_parts(self._documents.goal))
        related = [_NEVER_TOLERATED.sub("", text) for text in self._related_clauses]
        if self.is_error_promised:
            asked = map(split_words, split_clauses(drop_negated_parts(self._documents.goal)))
            # Remove phrases such as "the failing tests", in which "failing" is not about bad input.
            texts = (re.sub(r"fail\w* tests?|tests? \w* ?fail\w*", "", text) for text in (*related, *asked))
            return any(_TOLERANCE.search(text) and _BAD.search(text) for text in texts)
        if _TOLERANCE.search(goal) or any(
            _TOLERANCE.search(text) and _TROUBLE.search(text) for text in related
        ):
            return True
        # The documents may have other words for the code's subject, so a plain statement counts wherever it is.
        everything = (_NEVER_TOLERATED.sub("", split_words(clause)) for clause in self._documents.clauses)
        return any(_PLAIN_TOLERANCE.search(text) and _TROUBLE.search(text) for text in everything)

    @cached_property
    def _answers(self) -> list[LiteralValue]:
        """The values that the handler gives in place of an error.

        If the handler contains exactly one literal, that is included. So are the values of its named
        constants, unless the documents promise an error.
        """
        source, node = self._handler.source, self._handler.node
        literals = source.list_literals(node)
        answers = literals if len(literals) == 1 else []
        if self.is_error_promised:
            return answers
        values = [item.value for item in ValueReader(source).list_values(node)]
        if len(values) > 1:
            values = [value for value in values if isinstance(value, float) and looks_like_data(value)]
        return answers + values

    def is_asked_for(self, test: FixedTest) -> bool:
        """Return whether a test is about bad input, or expects the very value that the handler gives."""
        # A test whose code was not found gets the benefit of the doubt.
        if not test.text:
            return True
        title = _get_title(test)
        expected = [value for value in self._answers if test.has(value)]
        if self.is_error_promised:
            is_about_errors = _TITLE_IS_ABOUT_BAD_INPUT.search(title) or _EXPECTS_ERROR.search(test.text)
            return bool(is_about_errors or any(expected))
        words = f"{title} {split_words(_NOT_ABOUT_TROUBLE.sub('', test.text))}"
        return bool(expected or _TITLE_HINTS_AT_TROUBLE.search(title) or _HINTS_AT_TROUBLE.search(words))

    def wants_retry(self, test: FixedTest) -> bool:
        """Return whether a test's title, or a document on the code's subject, says to try again after an error."""
        title, function = (
            split_words(get_short_name(test.name)),
            self._handler.source.find_definition(self._handler.line),
        )
        # A test that calls the function again is about a retry by the caller.
        if not function or test.text.count(f"{function.short_name}(") > 1:
            return False
        if re.search(
            r"\b(not|no|never|without|gives? up|exhaust\w*|after all|fall\w* ?back|defaults?|none|null|nil)\b",
            title,
        ):
            return False
        if _RETRY.search(title):
            return True
        retries = [text for text in self._related_clauses if _RETRY.search(text)]
        is_promised = bool(retries) and not any(
            re.search(r"\b(not|no|never|callers?)\b", text) for text in retries
        )
        is_brief_trouble = re.search(
            r"\b(surviv\w+|recover\w*|flaky|transient|temporary|once|one|first)\b", title
        )
        may_give_up = any(
            _TOLERANCE.search(text) and re.search(r"\b(fail|time ?out|unavail)", text)
            for text in self._related_clauses
        )
        return is_promised and bool(is_brief_trouble) and not may_give_up
