"""This module describes one failing test of the exam, for the builder and for the person who settles a dispute.

The exam is hidden tests that one agent, the examiner, writes for another, the builder.
"""

import re
import textwrap

from shearpin.core.exam.result import ShownTest
from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import head, one_line, strip_controls
from shearpin.judging.exam import editing
from shearpin.judging.exam.exam import ExamFile

BASIS_LABEL = "Rests on:"
"""The examiner puts this label in a comment above each test, before the test's "basis".

The basis is the sentence of the goal or of a document that justifies the test.
"""
_SOURCE_LIMIT = 1500
_BASIS_LIMIT = 400
# This pattern captures a quotation after the label, which may run over several lines, or else the rest of the line.
_BASIS = compile_lazily(
    rf'{BASIS_LABEL}\s*(?:"(?P<quotation>.*?)"[^"\n]*$|(?P<line>[^\n]*))', re.DOTALL | re.MULTILINE
)
_COMMENT_MARK_OF_NEXT_LINE = compile_lazily(r"\n\s*(#|//|\*|--)?")


def describe_test(
    test_id: str, file: ExamFile | None, failure: Finding, goal: str, does_not_load: bool
) -> ShownTest:
    path, source = None, ""
    if file:
        path, source = file.path, file.text
        for test in file.tests:
            if test.id == test_id:
                source = textwrap.dedent(editing.extract_test_text(file, test.written.function))
    return ShownTest(
        id=test_id,
        path=path,
        message=head(failure.message, 600),
        source=head(strip_controls(source), _SOURCE_LIMIT),
        basis=one_line(_find_quoted_basis(source) or _find_nearest_sentence(goal, source), _BASIS_LIMIT),
        does_not_load=does_not_load,
    )


def _find_quoted_basis(source: str) -> str:
    match = _BASIS.search(source)
    if match is None:
        return ""
    return _COMMENT_MARK_OF_NEXT_LINE.sub(" ", match["quotation"] or match["line"] or "")


def _find_nearest_sentence(goal: str, source: str) -> str:
    """Return the sentence of the goal that shares the most words with a test's source.

    It serves as the basis if the examiner quoted none.
    """

    def list_words(text: str) -> set[str]:
        return set(re.findall(r"[a-z]{3,}", text.lower()))

    # A sentence ends at `.`, `!` or `?`, at a blank line, or at the next item of a list.
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n|\n\s*[-*] ", goal.strip())
    source_words = list_words(source)
    return max(sentences, key=lambda sentence: len(list_words(sentence) & source_words))
