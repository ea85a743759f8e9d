"""This module says which tests a trial is about, in the form that the probe reads.

A trial runs a check on a deliberately edited copy of the files. The probe is Shearpin's plug-in for the test runner.
"""

import json
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from shearpin.core.verdict import CheckResult
from shearpin.toolchains.registry import select_tool_names

_FOCUSING_TOOLS = select_tool_names(lambda tool: tool.can_focus)


@dataclass(frozen=True)
class Focus:
    """The tests that one run of a check is about.

    Every test file is still loaded, because loading one can change what the others do.
    """

    tests: list[tuple[str, str]]
    """The path and the name of each test. An empty name stands for every test of the file."""
    mode: Literal["alone", "with-earlier", "until-all-fail"]
    """`alone` runs only these tests. `with-earlier` runs the suite up to the last of them. `until-all-fail` runs the
    suite until all of them have failed.
    """

    def encode(self) -> str:
        names = {f"{posixpath.basename(path)}::{_get_function(name)}" for path, name in self.tests}
        return json.dumps({"names": sorted(names), "mode": self.mode})


def _get_function(test_name: str) -> str:
    """Drop the class, the parameters and the subtest from a name. At worst, that selects a few more tests."""
    return re.split(r"::|\.", re.split(r"[\[ ]", test_name)[0])[-1]


def split_test_ids(test_ids: Iterable[str]) -> list[tuple[str, str]]:
    """Turn each id, such as `tests/test_cart.py::test_total`, into a path and a name."""
    return [(path, name) for path, _, name in (test_id.partition("::") for test_id in test_ids)]


def can_focus(result: CheckResult) -> bool:
    """Return whether a check's runner can leave tests out. It cannot if it measures coverage, which would
    fall.
    """
    has_target = bool(result.coverage)
    return (
        not result.broken and not has_target and any(item.tool in _FOCUSING_TOOLS for item in result.readings)
    )
