"""Telling a change that can alter what a program does from one to comments, blank lines and prose alone."""

import re
from typing import Any

from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Comment, String

from shearpin.judging.diff import Diff

_PROSE = (".md", ".rst", ".adoc")
_LARGEST_FILE = 200_000
_COMMENT_LINE = re.compile(r"\s*(#(?!!)|//)")
_CODE_AMONG_COMMENTS = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)


def only_comments_changed(diff: Diff) -> bool:
    for path, change in diff.changes.items():
        if path.endswith(_PROSE):
            continue
        if change.old_mode and change.old_mode != change.new_mode:
            return False
        if _code_differs(path, diff.old.text(path), diff.new.text(path)):
            return False
    return True


def _code_differs(path: str, old: str, new: str) -> bool:
    lexer_class = find_lexer_class_for_filename(path)
    if lexer_class is None or lexer_class is TextLexer or max(len(old), len(new)) > _LARGEST_FILE:
        return _code_lines(old) != _code_lines(new)
    versions = []
    for text in (old, new):
        tokens = lexer_class().get_tokens(text)
        code = (word for kind, word in tokens if kind in _CODE_AMONG_COMMENTS or not _is_comment(kind))
        versions.append([line.rstrip() for line in "".join(code).splitlines() if line.strip()])
    return versions[0] != versions[1]


def _is_comment(kind: Any) -> bool:
    return kind in Comment or kind in String.Doc


def _code_lines(text: str) -> list[str]:
    """For a file whose language is not known."""
    return [line.rstrip() for line in text.splitlines() if line.strip() and not _COMMENT_LINE.match(line)]
