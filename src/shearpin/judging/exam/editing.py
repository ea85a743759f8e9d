"""This module takes tests out of the exam's files, and lays those files over a snapshot.

The exam is hidden tests that one agent, the examiner, writes for another, the builder.
"""

import posixpath
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ast_grep_py import SgNode

from shearpin.core.exam.result import WHOLE_EXAM
from shearpin.core.regex import compile_lazily
from shearpin.judging.acceptance.written_tests import find_tests
from shearpin.judging.exam.exam import Exam, ExamFile, ExamTest, build_name_pattern, get_stem
from shearpin.system.files import remove
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.registry import FIXTURE_FILES
from shearpin.toolchains.source import Edit, contains_line

# This pattern matches the kinds of node that hold a list of statements or members, in any of the grammars.
_STATEMENT_LIST = compile_lazily(
    r"block$|body$|^body_statement$|^(declaration|statement)_list$|^compound_statement$"
)
# This pattern matches the kinds of node that belong to the statement below them, such as Rust's `#[test]`.
_PREFIX = compile_lazily(r"comment|^attribute_item$")
# This pattern matches a word of a build file, with the space or the comma before it, such as ` tests/test_cart.c`.
_WORD_IN_BUILD_FILE = compile_lazily(r""",?[ \t]*["']?[\w./-]+["']?""")


def list_files(exam: Exam, dropped: Collection[str]) -> list[ExamFile]:
    """Return the exam's files without the tests that the judge found unusable, or whose ids are in `dropped`."""
    dropped = {*dropped, *exam.unusable}
    if WHOLE_EXAM in dropped:
        return []
    files, dropped_paths = [], []
    for file in exam.files:
        if file.path in dropped or (file.tests and all(test.id in dropped for test in file.tests)):
            dropped_paths.append(file.path)
        elif not file.is_registration:
            files.append(_copy_without_tests(file, dropped))
    if not files:
        return []
    kept_paths = [file.path for file in files]
    # A registration is a build file in which the examiner has only listed the new files.
    for file in exam.files:
        if file.is_registration:
            files.append(_replace_text(file, _unregister(file, dropped_paths, kept_paths)))
    return files


def list_visible_files(exam: Exam, shown: Collection[str]) -> list[ExamFile]:
    """Return the new files that hold the shown tests, with no other test in them, and the helpers that they need."""
    new_files = [file for file in exam.files if file.original is None]
    files, hidden_texts = [], []
    for file in new_files:
        hidden_tests = [test for test in file.tests if test.id not in shown]
        hidden_texts += [test.written.function.text() for test in hidden_tests]
        if len(hidden_tests) < len(file.tests) or (file.path in shown and not file.tests):
            files.append(_copy_without_tests(file, {test.id for test in hidden_tests}))
    if not files:
        return []
    visible_text, hidden_text = "\n".join(file.text for file in files), "\n".join(hidden_texts)
    for helper in new_files:
        # A file that the runner ran as one test is no helper, although it declares no test.
        if helper.tests or helper.path in (*exam.known_to_run, *shown):
            continue
        stem = get_stem(helper.path)
        is_needed = stem in visible_text or posixpath.basename(helper.path) in FIXTURE_FILES
        # A file of data that a hidden test names too may hold that test's answers.
        is_code = helper.source is not None
        if is_needed and (is_code or stem not in hidden_text):
            files.append(helper)
    return files


def remove_tests(file: ExamFile, ids: Collection[str]) -> str:
    """Return the file's text without some tests, and without any class or group that has no other test."""
    removed = [test.written.function for test in file.tests if test.id in ids]
    if file.source is None or not removed:
        return file.text
    kept = [test.function for test in find_tests(file.source) if test.function not in removed]
    edits = []
    for function in removed:
        statements = [
            statement for statement in _list_statements_around(function) if not _holds_any(statement, kept)
        ]
        if statements:
            start, end = _find_span(statements[-1])
            # Remove the blank space before the statement too, so that the spacing after it stays as it was.
            edits.append(Edit(len(file.text[:start].rstrip()), end, ""))
    text = file.source.apply_edits(edits)
    source = languages.parse(file.path, text)
    if source and source.language.find_unused_imports:
        unused_imports = source.language.find_unused_imports(source)
        return source.apply_edits(Edit.replace_node(node, "") for node in unused_imports)
    return text


def extract_test_text(file: ExamFile, function: SgNode) -> str:
    """Return the lines of one test, with the comments and attributes above it."""
    start, end = _find_span(_list_statements_around(function)[0])
    line_start = file.text.rfind("\n", 0, start) + 1
    return file.text[line_start:end]


def find_test_at_line(file: ExamFile, line: int | None) -> ExamTest | None:
    """Return the test that contains a line. A test includes its decorators, or the table of its `it.each`."""
    for test in file.tests:
        if contains_line(_list_statements_around(test.written.function)[0], line):
            return test
    return None


def _find_span(statement: SgNode) -> tuple[int, int]:
    """Return the start and the end of a statement, with the comments and attributes above it."""
    first = statement
    while (previous := _find_previous_node(first)) and _PREFIX.search(previous.kind()):
        first = previous
    return first.range().start.index, statement.range().end.index


def merge_files(files: Iterable[ExamFile], tree: StoredTree) -> dict[str, ExamFile]:
    """Return the files by path. An edit of an existing file is merged with the builder's edits of that file."""
    merged = {}
    for file in files:
        if file.original is None:
            merged[file.path] = file
        elif file.path in tree:
            merged[file.path] = _replace_text(file, _merge_text(tree, file))
    return merged


def write_files(root: Path, files: Mapping[str, ExamFile]) -> None:
    """Write files into a checkout. Skip a file if the builder has put a link or a file in place of its folder."""
    for path, file in files.items():
        target = root / path
        folders = [root / folder for folder in Path(path).parents]
        if any(folder.is_symlink() or folder.is_file() for folder in folders):
            continue
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.text.encode())
        if file.is_executable:
            target.chmod(0o755)


def _copy_without_tests(file: ExamFile, ids: Collection[str]) -> ExamFile:
    kept_ids = [test.id for test in file.tests if test.id not in ids]
    return ExamFile.model_validate(
        file.model_dump() | {"text": remove_tests(file, ids), "test_ids": kept_ids}
    )


def _replace_text(file: ExamFile, text: str) -> ExamFile:
    # A new record is built because `model_copy` would also copy the cached tests of the old text.
    return ExamFile.model_validate(file.model_dump() | {"text": text})


def _list_statements_around(function: SgNode) -> list[SgNode]:
    """Return the statements that contain a function, from the innermost to the one at the top level of the file."""
    statements = []
    for node in (function, *function.ancestors()):
        parent = node.parent()
        if parent is None or _STATEMENT_LIST.search(node.kind()):
            continue
        if parent.parent() is None or _STATEMENT_LIST.search(parent.kind()):
            statements.append(node)
    return statements or [function]


def _find_previous_node(node: SgNode) -> SgNode | None:
    parent = node.parent()
    # Some grammars put the comment above a class's first member outside the class's body.
    if node.prev() is None and parent and _STATEMENT_LIST.search(parent.kind()):
        return parent.prev()
    return node.prev()


def _holds_any(statement: SgNode, functions: list[SgNode]) -> bool:
    start, end = statement.range().start.index, statement.range().end.index
    return any(start <= function.range().start.index < end for function in functions)


def _unregister(file: ExamFile, dropped_paths: list[str], kept_paths: list[str]) -> str:
    """Return a build file's text without the examiner's mentions of files that have been dropped."""
    old_lines = set((file.original or "").splitlines())
    old_words = set(_WORD_IN_BUILD_FILE.findall(file.original or ""))

    def names_any(text: str, paths: list[str]) -> bool:
        return any(build_name_pattern(path).search(text) for path in paths)

    def remove_dropped_word(word: re.Match[str]) -> str:
        if word[0] not in old_words and names_any(word[0], dropped_paths):
            return ""
        return word[0]

    lines = []
    for line in file.text.splitlines(keepends=True):
        if line.rstrip("\r\n") in old_lines or not names_any(line, dropped_paths):
            lines.append(line)
            continue
        # Keep the rest of a line that was there before, or that lists other files too. Drop any other line whole.
        shortened = _WORD_IN_BUILD_FILE.sub(remove_dropped_word, line)
        if shortened.rstrip("\r\n") in old_lines or names_any(shortened, kept_paths):
            lines.append(shortened)
    return "".join(lines)


def _merge_text(tree: StoredTree, file: ExamFile) -> str:
    """Merge the examiner's edit with the tree's version. Where both edited the same lines, both edits are kept."""
    builders_version = tree.store.read_blob(tree.blobs[file.path])
    versions = {
        "builder": builders_version,
        "baseline": (file.original or "").encode(),
        "exam": file.text.encode(),
    }
    # The scratch folder is in the run's folder, because the builder can read the shared temporary folders.
    with tempfile.TemporaryDirectory(dir=tree.store.path.parent) as folder:
        for name, content in versions.items():
            Path(folder, name).write_bytes(content)
        paths = [Path(folder, name) for name in versions]
        merged = tree.store.git("merge-file", "--stdout", "--union", *paths, ok=(0, 255))
    # git prints nothing if it cannot merge, as for a binary file. The builder's version then stays as it is.
    return (merged or builders_version).decode(errors="replace")
