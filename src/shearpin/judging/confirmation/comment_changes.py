"""This module tells a change that can alter what a program does from a change to only comments, layout and prose."""

import posixpath
import re

from shearpin.core.regex import compile_lazily
from shearpin.judging.diff import Diff

_PROSE_SUFFIXES = (
    ".md",
    ".rst",
    ".adoc",
    ".log",
    ".gitignore",
    ".editorconfig",
    "LICENSE",
    "NOTES",
    "NOTES.txt",
    "notes.txt",
)
_MAX_CHARACTERS_TO_LEX = 200_000
_COMMENT_MARK = compile_lazily(r"""#|//|/\*|--|;|%|\(\*|\"\"\"|'''""")
"""Matches anything that starts a comment in some language. A file with no such mark needs no lexer."""
_COMMENT_LINE = compile_lazily(r"\s*(#(?!!)|//)")
_COMMENT_TOKENS = ("Comment", "Literal.String.Doc")


def changes_only_comments(diff: Diff) -> bool:
    return not any(_changes_code(diff, path) for path in diff.changes if not path.endswith(_PROSE_SUFFIXES))


def changes_only_prose(diff: Diff) -> bool:
    return all(path.endswith(_PROSE_SUFFIXES) for path in diff.changes)


def _changes_code(diff: Diff, path: str) -> bool:
    change = diff.changes[path]
    if change.old_mode and change.old_mode != change.new_mode:
        return True
    old, new = diff.old.text(path), diff.new.text(path)
    is_parsed_in_both_versions = path in diff.before and path in diff.after
    if is_parsed_in_both_versions:
        docstring_pattern = diff.after[path].language.docstrings.get(posixpath.splitext(path)[1])
        if docstring_pattern and _split_nonblank_lines(
            re.sub(docstring_pattern, "", old)
        ) == _split_nonblank_lines(re.sub(docstring_pattern, "", new)):
            return False
        return not diff.is_reformatted(path)
    if not _COMMENT_MARK.search(old + new):
        return _split_nonblank_lines(old) != _split_nonblank_lines(new)
    return _split_nonblank_lines(_strip_comments(path, old)) != _split_nonblank_lines(
        _strip_comments(path, new)
    )


def _strip_comments(path: str, text: str) -> str:
    """Remove the comments from a file in a language that the judge has no rules for."""
    # Import Pygments only when it is needed, because it takes a tenth of a second to load.
    from pygments.lexers import find_lexer_class_for_filename

    lexer_class = find_lexer_class_for_filename(path)
    if lexer_class is None or path.endswith(".txt") or len(text) > _MAX_CHARACTERS_TO_LEX:
        return "\n".join(line for line in text.splitlines() if not _COMMENT_LINE.match(line))
    code = []
    for kind, word in lexer_class().get_tokens(text):
        name = str(kind).removeprefix("Token.")
        # Keep `#include` and `#!` lines, which Pygments classes as comments although they affect the program.
        if name.startswith(("Comment.Preproc", "Comment.Hashbang")) or not name.startswith(_COMMENT_TOKENS):
            code.append(word)
    return "".join(code)


def _split_nonblank_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
