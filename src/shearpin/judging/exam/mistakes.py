"""This module recognises a failure that is the examiner's own mistake, which no builder could be expected to fix.

The examiner is the agent that writes the exam's hidden tests, and the builder is the one that works on the goal.
"""

import re

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.acceptance.new_tests import MISSING_CODE_ERROR, UNDEFINED_VARIABLE_ERROR
from shearpin.judging.exam.exam import ExamFile
from shearpin.system.git.stored_tree import StoredTree

_SYNTAX_ERROR = compile_lazily(r"(syntax|parse|indentation) ?error(?!.*export)", re.IGNORECASE)
"""Matches a syntax error. Node also calls a missing export a `SyntaxError`, so that message is left out."""
_WORD = compile_lazily(r"[A-Za-z_]\w+")
_WORDS_OF_IMPORTS = {"import", "from", "require", "include", "use", "using", "new", "module", "package"}


def is_declared(name: str, text: str) -> bool:
    """Return True if the exam's file has a variable or a function of this name, as in `cart := ` or `def cart`."""
    return (
        re.search(rf"\b{name}\b[\w\s,]*?:?=(?!=)|\b(var|let|val|def|func|fn|class)\s+{name}\b", text)
        is not None
    )


class MistakeFinder:
    def __init__(self, goal: str, baseline: StoredTree, may_invent_names: bool = False) -> None:
        """With `may_invent_names`, the examiner designs a feature's interface, and the builder is told of it."""
        self._goal, self._baseline, self._may_invent_names = goal.lower(), baseline, may_invent_names

    def explain_load_failure(self, file: ExamFile, error: Finding) -> str | None:
        """Return why a file's load error is the examiner's fault, or None if reaching the goal may fix it."""
        if error.path != file.path and (error.path or "") in self._baseline:
            # The error is in the project's own code.
            return None
        if MISSING_CODE_ERROR.search(error.message):
            return self._explain_invented_name(file, error)
        return f"does not load ({one_line(error.message, 120)})"

    def explain_certain_mistake(self, file: ExamFile, error: Finding) -> str | None:
        """Return why a load error is the examiner's fault even though the builder has changed the code since.

        Any other load error, such as a call that does not fit a signature, may be the builder's fault.
        """
        if error.path == file.path and _SYNTAX_ERROR.search(error.message):
            return f"does not load ({one_line(error.message, 120)})"
        if error.path in (file.path, None) and MISSING_CODE_ERROR.search(error.message):
            return self._explain_invented_name(file, error)
        return None

    def explain_failure(self, file: ExamFile, failure: Finding) -> str | None:
        """Return why a test's failure is the examiner's fault, or None if reaching the goal may fix it."""
        is_about_name = MISSING_CODE_ERROR.search(failure.message) or UNDEFINED_VARIABLE_ERROR.search(
            failure.message
        )
        if failure.path == file.path and is_about_name:
            return self._explain_invented_name(file, failure)
        return None

    def _explain_invented_name(self, file: ExamFile, error: Finding) -> str | None:
        """Look for a missing name that neither the goal nor any file of the project mentions."""
        if self._may_invent_names and not UNDEFINED_VARIABLE_ERROR.search(error.message):
            return None
        code = file.text
        if file.source and error.path == file.path and error.line:
            code = file.source.line(error.line)
        elif file.source:
            code = "\n".join(node.text() for node in file.source.find_kinds(file.source.language.imports))
        # The missing name is among the words that the error and the failing code have in common.
        words = set(_WORD.findall(error.message.replace(file.path, ""))) & set(_WORD.findall(code))
        for word in sorted(words - _WORDS_OF_IMPORTS):
            if not is_declared(word, file.text) and not self._is_mentioned(word):
                return f"uses `{word}`, which neither the goal nor the project mentions"
        return None

    def _is_mentioned(self, word: str) -> bool:
        if word.lower() in self._goal or any(word in path for path in self._baseline.blobs):
            return True
        search = ("grep", "--files-with-matches", "--word-regexp", "--fixed-strings", "-I", "-e", word)
        # `git grep` exits with 1 if nothing matches. `-I` skips binary files.
        return bool(self._baseline.store.git(*search, self._baseline.name, ok=(0, 1)))
