"""This module says what a file's name suggests about its part in a benchmark."""

import posixpath
import re
from pathlib import PurePosixPath

from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, find_language


def _compile_words(words: str) -> re.Pattern[str]:
    """Match any of the words where no other letter touches it, so that `perf` is found in `run_perf.py` but
    not in `perfect`.
    """
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])", re.IGNORECASE)


BENCHMARK_WORD = _compile_words(r"(micro)?bench\w*")
DRIVER_WORD = _compile_words(r"(micro)?bench\w*|perf|measure\w*|timeit|timing|harness|eval(uate)?|score")
"""Matches the name of a program that times or scores other code."""
BUILD_WORD = _compile_words(
    r"(pre|post|es)?build|bundler?|compile|minify|webpack|rollup|vite|(gnu)?makefile|mk"
)
DATA_WORD = _compile_words(
    r"(test)?data(sets?)?|inputs?|workloads?|corpus|corpora|fixtures?|samples?|cases|queries|expected|golden|labels"
)
_DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".npy", ".npz", ".dat", ".log", ".fasta")
SETTINGS_NAME = _compile_words(
    r"config\w*|settings|options|(hyper)?params|prompts?|templates?|package|toml|lock"
)
GENERATOR_WORD = _compile_words(r"gen|generate\w*")
_CHECK_WORD = _compile_words(r"checks?|verify|validate")
FILE_NAME = compile_lazily(r"[\w.-]+")


def is_product_code(path: str) -> bool:
    return (
        is_code(path) and not is_named_as_test(path) and not _CHECK_WORD.fullmatch(PurePosixPath(path).stem)
    )


def is_named_as_data(path: str) -> bool:
    if BENCHMARK_WORD.search(path):
        return True
    if is_code(path):
        # A module of a package, such as `shop/data.py`, is likelier to be the subject than a generator of inputs.
        return "/" not in path and bool(DATA_WORD.search(path) or DRIVER_WORD.search(path))
    return bool(DATA_WORD.search(path)) or path.endswith(_DATA_SUFFIXES)


def is_code(path: str) -> bool:
    return find_language(path) is not None or posixpath.splitext(path)[1] in CODE_WITHOUT_RULES
