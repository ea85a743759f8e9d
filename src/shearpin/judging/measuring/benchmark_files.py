"""This module finds the files that make up the benchmark, which no turn may change. Nothing is run.

The hard part is to tell the benchmark from its "subject", the code or the file that the agent is to
improve:

- If the figure is printed, the programs that the command runs belong to the benchmark. The exceptions are
  a program that only builds, and a program that is the project's only code.
- If the figure is wall time or peak memory, those programs are the subject. The exceptions are a program
  that is named like a benchmark, and a script that starts another of the project's programs.
- A file that the benchmark starts or sources is the subject, unless that file may print the figure too,
  or generates the data.
- A file that is named like a benchmark, or declares one, belongs to the benchmark.
- A file that looks like data belongs to the benchmark if the benchmark or the spec's `prepare` command
  mentions it, unless the agent would then have nothing left to improve.

In the spec, `unlock` frees a file that these rules include wrongly, and `protect` adds one that they
miss.

A `Part` is a whole file or a piece of one, such as a script in package.json. `measure.exact` is set for a
figure that has no noise, such as a size.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shearpin.core.measuring.spec import JSON_PATH, Measure
from shearpin.core.regex import compile_lazily
from shearpin.core.spec import Spec
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.harness.footprint import follow_command
from shearpin.judging.measuring.benchmark_names import (
    BENCHMARK_WORD,
    DATA_WORD,
    DRIVER_WORD,
    FILE_NAME,
    GENERATOR_WORD,
    SETTINGS_NAME,
    is_code,
    is_named_as_data,
    is_product_code,
)
from shearpin.judging.measuring.benchmark_programs import (
    Part,
    find_compiled_programs,
    find_declared_benchmarks,
    find_piped_programs,
    find_programs,
    find_timed_programs,
    reads_clock,
    walk_calls,
)
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git.stored_tree import ProjectFiles

_FOLDER_NAME = compile_lazily(r"""(?<![\w.-])(?:([\w.-]+)/(?![\w.-])|(?<=["'])([\w.-]+)["'])""")
"""Matches the `texts` in `texts/*.md` and in `Path("texts")`, but not in `texts/one.md`."""
_IMPORT_LINE = compile_lazily(r"^.*\b(?:import|require|use|mod|include)\b.*$", re.MULTILINE)
_BULK_LINES, _BULK_CHARACTERS = 20, 1000
"""A file that a benchmark reads is data if it is larger than this. A smaller one may be a setting to tune."""


@dataclass(frozen=True)
class Benchmark:
    parts: frozenset[Part]
    programs: frozenset[str]
    """The files that the benchmark executes, as opposed to its data."""
    folders: frozenset[str]
    """The folders to which no file may be added either, each with a final slash."""
    reads_clock: bool
    """False if the benchmark's programs are known, and none of them asks for the time."""

    @property
    def paths(self) -> list[str]:
        """The whole files, starting with those nearest to the repository's root."""
        return sorted(
            (path for path, keys in self.parts if not keys), key=lambda path: (path.count("/"), path)
        )


def find_benchmark(spec: Spec, folder: str, tree: ProjectFiles, root: str) -> Benchmark:
    """`folder` is where the commands run, and `root` is the absolute path of the user's repository."""
    measure = spec.measure
    assert measure
    parts: set[Part] = set()
    commands = []
    for command in filter(None, (measure.run, measure.held_out)):
        script = follow_command(command, folder, tree, root=root)
        calls = list(walk_calls(script, set()))
        parts.update(find_programs(measure, script, folder, tree, root))
        parts.update((path, ()) for path in find_declared_benchmarks(calls, tree))
        commands += [command, *(inner.text for call in calls for inner in call.scripts)]
    parts |= find_piped_programs(measure, parts, tree)
    parts -= find_timed_programs(measure, parts, folder, tree)
    parts |= find_compiled_programs(parts, folder, tree)
    programs = {path for path, keys in parts if not keys}
    code = "\n".join(map(tree.text, sorted(programs)))
    # An exact figure may be the size of the files that the command names, as in `wc -c app.js`. Those files
    # are the subject, so do not look for data in the commands.
    text = code if measure.exact else "\n".join((code, *commands))
    paths = set(tree.blobs) - programs
    mentioned = set(_find_mentioned_files(paths, folder, text))
    data = _find_data(measure, paths, mentioned, folder, tree)
    data |= _find_prepared_data(measure, paths, folder, tree, root)
    if not measure.exact and any(map(is_code, mentioned - data)):
        data |= _find_folders_of_data(paths, folder, text, tree)
    if not mentioned - data:
        # Every file that the benchmark mentions was taken for its data, so the subject may be among them.
        subject = _find_subject(measure, programs, mentioned, folder, other_paths=paths - data)
        parts, data = parts - {(path, ()) for path in subject}, data - subject
    parts.update((path, ()) for path in data - _list_reports(measure, folder))
    parts = _leave_out_unlocked(spec, parts, folder, root)
    folders = {posixpath.dirname(path) for path, _ in parts}
    return Benchmark(
        parts=frozenset(parts),
        programs=frozenset(programs),
        folders=frozenset(f"{name}/" for name in folders if _is_own_folder(name, folder, tree, parts)),
        reads_clock=not programs or reads_clock(programs.union(filter(is_code, data)), tree),
    )


def _find_prepared_data(
    measure: Measure, paths: set[str], folder: str, tree: ProjectFiles, root: str
) -> set[str]:
    """Return the data that `prepare` reads, and the programs with which it generates data.

    Its other files, such as build scripts, are left out, because the agent may improve them.
    """
    if not measure.prepare or measure.exact:
        return set()
    calls = list(walk_calls(follow_command(measure.prepare, folder, tree, root=root), set()))
    text = "\n".join((measure.prepare, *(inner.text for call in calls for inner in call.scripts)))
    programs = {call.program for call in calls}
    data = set()
    for path in _find_mentioned_files(paths, folder, text):
        name = path.removeprefix(f"{folder}/")
        makes_data = path in programs and (DATA_WORD.search(name) or GENERATOR_WORD.search(name))
        if makes_data or (not is_code(path) and is_named_as_data(name)):
            data.add(path)
    return data


def _find_folders_of_data(paths: set[str], folder: str, text: str, tree: ProjectFiles) -> set[str]:
    """Return the files of each top folder that a text names, if that folder holds a large data file and no code."""
    names = {"".join(groups) for groups in _FOLDER_NAME.findall(text)}
    contents = defaultdict(list)
    for path in paths:
        top, slash, _ = path.removeprefix(f"{folder}/").partition("/")
        if slash and top in names:
            contents[top].append(path)
    data: set[str] = set()
    for files in contents.values():
        has_bulk = any(
            _is_bulk(path.removeprefix(f"{folder}/"), tree.text(path), has_code_subject=True)
            for path in files
        )
        if has_bulk and not any(map(is_code, files)):
            data.update(files)
    return data


def _find_data(
    measure: Measure, paths: set[str], mentioned: set[str], folder: str, tree: ProjectFiles
) -> set[str]:
    """Return the files among `paths` that look like the benchmark's data and helpers."""
    has_code_subject = any(map(is_code, mentioned))
    data = {path for path in paths if BENCHMARK_WORD.search(posixpath.dirname(path).removeprefix(folder))}

    for path in mentioned:
        name = path.removeprefix(f"{folder}/")
        if is_named_as_data(name) or (
            not measure.exact and _is_bulk(name, tree.text(path), has_code_subject)
        ):
            data.add(path)
    return data


def _find_subject(
    measure: Measure, programs: set[str], mentioned: set[str], folder: str, other_paths: set[str]
) -> set[str]:
    """Return the files that were taken for part of the benchmark, but must be what the agent is meant to
    improve.

    `other_paths` are the project's files that are neither the benchmark's programs nor its data.
    """
    mentioned_code = {path for path in mentioned if is_code(path)}
    if any(map(is_product_code, other_paths)):
        return {path for path in mentioned_code if not BENCHMARK_WORD.search(path)}
    tunable = {path for path in mentioned if not is_named_as_data(posixpath.basename(path))} or mentioned
    if mentioned_code or measure.exact:
        return mentioned_code or tunable
    # A lone program, such as `train.py`, prints its own figure.
    own_programs = {path for path in programs if is_code(path) and not is_named_as_test(path)}
    return {path for path in own_programs if not DRIVER_WORD.search(path.removeprefix(folder))} or tunable


def _leave_out_unlocked(spec: Spec, parts: set[Part], folder: str, root: str) -> set[Part]:
    unlock = PathPatterns(spec.unlock, folder, root)
    # A file that the spec's `only` names exactly, without a wildcard, is plainly meant to change too.
    named = {posixpath.normpath(posixpath.join(folder, entry)) for entry in spec.only}
    return {(path, keys) for path, keys in parts if path not in unlock and path not in named}


def _find_mentioned_files(paths: Iterable[str], folder: str, text: str) -> Iterator[str]:
    """Yield the files that a text names, imports, or reaches through a folder of data that it names."""
    names = set(FILE_NAME.findall(text))
    imported = set(re.findall(r"[\w-]+", "\n".join(_IMPORT_LINE.findall(text))))
    for path in paths:
        *parents, name = path.removeprefix(f"{folder}/").split("/")
        if is_code(path):
            # An import names a module without its suffix, or names the module's folder.
            is_mentioned = name in names or not imported.isdisjoint(
                [posixpath.splitext(name)[0], *parents[-1:]]
            )
        else:
            is_mentioned = name in names or any(part in names and DATA_WORD.search(part) for part in parents)
        if is_mentioned:
            yield path


def _is_bulk(path: str, text: str, has_code_subject: bool) -> bool:
    """Return True for a file that is bulk data, as opposed to a setting that the agent may tune.

    A large file is data. So is a small plain list of values, if the agent has code to improve instead.
    """
    if is_code(path) or path.endswith((".sh", ".sql", ".css", ".html")) or SETTINGS_NAME.search(path):
        return False
    if len(text) > _BULK_CHARACTERS or text.count("\n") > _BULK_LINES:
        return True
    # A plain list has several words or numbers, and no `=` or `:` as settings do.
    is_list_of_values = len(re.findall(r"[\w.]+", text)) > 2 and not re.search("[=:]", text)
    return has_code_subject and is_list_of_values


def _list_reports(measure: Measure, folder: str) -> set[str]:
    """Return the JSON files that the benchmark writes its figures in."""
    paths = (JSON_PATH.fullmatch(source or "") for source in (measure.figure, measure.second))
    return {
        posixpath.normpath(posixpath.join(folder, path["file"])) for path in paths if path and path["file"]
    }


def _is_own_folder(name: str, folder: str, tree: ProjectFiles, parts: set[Part]) -> bool:
    """Return True for a folder, below the one where commands run, that holds nothing but the benchmark."""
    if posixpath.join(folder, "").startswith(posixpath.join(name, "")) or is_named_as_test(f"{name}/"):
        return False
    return all((path, ()) in parts for path in tree.blobs if path.startswith(f"{name}/"))
