"""This module picks the exam's files from the changes of the examiner, the agent that writes these hidden tests.

The exam may add tests and their helpers, and may list them in a build file. Any other change is left out. If
the examiner's own fix of the code were kept, the exam would test that fix instead of the builder's.
"""

import difflib
import fnmatch
import posixpath
from collections.abc import Callable

from shearpin.core.regex import compile_lazily
from shearpin.judging.acceptance.written_tests import find_tests
from shearpin.judging.diff import Diff
from shearpin.judging.exam.editing import remove_tests
from shearpin.judging.exam.exam import Exam, ExamFile, build_name_pattern
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE
from shearpin.toolchains import languages

MAX_FILES = 100
MAX_BYTES = 2_000_000
# This pattern matches a path with a wildcard, and captures its last part, such as `exam_*.c`.
_WILDCARD_NAME = compile_lazily(r"(?<![\w.*-])([\w.-]*\*[\w.*-]*)(?![\w./*-])")


def collect_exam(diff: Diff, is_test_side: Callable[[str], bool]) -> Exam:
    """Return the exam that is in the examiner's changes, with a reason for each change that is left out.

    `is_test_side` says whether a path is a test or something that tests load, such as a fixture.
    """
    changed_files, unusable = _read_changed_files(diff)
    test_files = [file for file in changed_files if _only_adds_tests(file, is_test_side(file.path))]
    new_paths = [file.path for file in test_files if file.original is None]
    files = list(test_files)
    for file in changed_files:
        if file in test_files:
            continue
        if _only_registers(file, new_paths):
            files.append(file.model_copy(update={"is_registration": True}))
        elif file.original is None:
            unusable[file.path] = "is not a test"
        else:
            unusable[file.path] = "was changed by more than new tests"
    return Exam(files=tuple(files), unusable=unusable)


def _read_changed_files(diff: Diff) -> tuple[list[ExamFile], dict[str, str]]:
    """Return the changed text files that are within the limits, and a reason for each other file."""
    files: list[ExamFile] = []
    unusable, size, store = {}, 0, diff.new.store
    # A deleted file or a link is no part of an exam. Code goes first, so that stray data cannot use up the limits.
    changes = [change for change in diff.changes.values() if change.new_mode in (FILE_MODE, EXECUTABLE_MODE)]
    changes.sort(key=lambda change: languages.find_language(change.path) is None)
    if len(changes) > MAX_FILES:
        unusable[changes[MAX_FILES].path] = f"and later files are past the limit of {MAX_FILES} files"
    for change in changes[:MAX_FILES]:
        content = store.read_blob(change.new)
        if size + len(content) > MAX_BYTES:
            unusable[change.path] = f"is past the limit of {MAX_BYTES // 10**6} MB"
            continue
        try:
            # The path must be text too, because the exam is stored as JSON.
            change.path.encode()
            text, original = content.decode(), store.read_blob(change.old).decode()
        except UnicodeError:
            unusable[change.path.encode(errors="replace").decode()] = "is not UTF-8 text"
            continue
        size += len(content)
        files.append(
            ExamFile(
                path=change.path,
                text=text,
                original=original if change.old else None,
                is_executable=change.new_mode == EXECUTABLE_MODE,
            )
        )
    return files, unusable


def _only_adds_tests(file: ExamFile, is_test_side: bool) -> bool:
    if file.original is None:
        # A new file that is not test-side must contain a sound test: one that is not skipped, asserts
        # something, and can pass.
        return is_test_side or any(test.written.flaw is None for test in file.tests)
    original = languages.parse(file.path, file.original)
    if not file.source or not original or not (file.tests or is_test_side):
        return False
    if is_test_side:
        # Imports and helpers may be added to a test file, but the functions that were there must be as they were.
        functions = [definition.node for definition in original.definitions]
        functions += [test.function for test in find_tests(original)]
        return all(function.text() in file.text for function in functions)
    # The tests are inside a source file, as in Rust. Without them, the file must have the same "shape" as
    # before, so it may differ only in layout, quotes and comments.
    without_tests = languages.parse(file.path, remove_tests(file, {test.id for test in file.tests}))
    return without_tests is not None and without_tests.compute_shape() == original.compute_shape()


def _count_mentions(text: str, paths: list[str]) -> int:
    """Count how often a part of a build file names one of the files, by its name or with a wildcard."""
    count = sum(len(build_name_pattern(path).findall(text)) for path in paths)
    names = [posixpath.basename(path) for path in paths]
    wildcards = [wildcard for wildcard in _WILDCARD_NAME.findall(text) if wildcard.strip("*")]
    return count + sum(bool(fnmatch.filter(names, wildcard)) for wildcard in wildcards)


def _only_registers(file: ExamFile, new_paths: list[str]) -> bool:
    """Return True if each edit of an existing file names one of the exam's new files."""
    if file.original is None:
        return False

    old_lines, new_lines = file.original.splitlines(), file.text.splitlines()
    edits = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for operation, old_start, old_end, new_start, new_end in edits:
        old, new = "\n".join(old_lines[old_start:old_end]), "\n".join(new_lines[new_start:new_end])
        if operation == "equal" or old.split() == new.split():
            continue
        if _count_mentions(new, new_paths) <= _count_mentions(old, new_paths):
            return False
    if file.source is None:
        return True
    # A source file may gain a line such as `mod exam;`, but none of its functions may change.
    original = languages.parse(file.path, file.original)
    functions = [definition.node.text() for definition in file.source.definitions]
    return original is not None and functions == [
        definition.node.text() for definition in original.definitions
    ]
