"""This module works out what the builder of a new feature must know of the exam, without giving away what it expects.

The exam is hidden tests that one agent, the examiner, writes for another, the builder.
"""

from collections.abc import Sequence

from shearpin.core.regex import compile_lazily
from shearpin.core.text import head, strip_controls
from shearpin.judging.exam.exam import ExamFile
from shearpin.judging.exam.mistakes import is_declared
from shearpin.system.git.stored_tree import StoredTree

INTERFACE_LIMIT = 4000
"""The most bytes of the examiner's description that the builder is given."""
_MAX_LISTED = 40
_USED_NAME = compile_lazily(r"(?<=[\w)\]]\.)[A-Za-z_]\w*|(?<![\w.])[A-Za-z_]\w*(?=\(|=(?!=))")
"""Matches a member, a called name or a named argument, as `Report`, `to_csv` and `header` in `Report().to_csv(header=1)`."""
_STRING_OR_COMMENT = compile_lazily(r""""[^"\n]*"|'[^'\n]*'|(#|//).*""")


def describe_interface(description: str, files: Sequence[ExamFile], baseline: StoredTree) -> str:
    """Return the examiner's description, and the imports of the exam's files.

    If there is no description, also list the names that the tests use and the project does not have.
    """
    parts = [head(strip_controls(description).strip(), INTERFACE_LIMIT)]
    if imports := _list_imports(files)[:_MAX_LISTED]:
        parts.append(head("The tests import:\n\n" + "\n".join(f"    {line}" for line in imports), 1200))
    if not description.strip() and (names := _list_new_names(files, baseline)[:_MAX_LISTED]):
        text = f"They use these names, which the project does not have. Some may be a library's: {', '.join(names)}"
        parts.append(head(text, 800))
    return "\n\n".join(filter(None, parts))


def _list_imports(files: Sequence[ExamFile]) -> list[str]:
    lines = []
    for file in files:
        if file.source and file.tests:
            nodes = file.source.find_kinds(file.source.language.imports)
            lines += [" ".join(node.text().split()) for node in nodes]
    return list(dict.fromkeys(lines))


def _list_new_names(files: Sequence[ExamFile], baseline: StoredTree) -> list[str]:
    names: dict[str, None] = {}
    for file in files:
        code = _STRING_OR_COMMENT.sub("", "\n".join(test.written.function.text() for test in file.tests))
        # Leave out the names that the exam's file declares itself. But keep a named argument such as
        # `header=1`, which `is_declared` would mistake for a declaration.
        names |= dict.fromkeys(
            name
            for name in _USED_NAME.findall(code)
            if f"{name}=" in code or not is_declared(name, file.text)
        )
    if not names:
        return []
    search = ("grep", "--only-matching", "--word-regexp", "--fixed-strings", "-h", "-I", "-f", "-")
    # `git grep` exits with 1 if nothing matches. `-h` leaves out the files' names, and `-I` skips binary files.
    found = baseline.store.git(*search, baseline.name, stdin="\n".join(names).encode(), ok=(0, 1))
    known = set(found.decode(errors="replace").split())
    return [name for name in names if name not in known]
