"""From a test in a runner's report to its function in the source."""

import re

from ast_grep_py import SgNode

from shearpin.core.verdict import CaseResult
from shearpin.toolchains.source import Source


def own_name(test: str) -> str:
    """A test's id without its file, module, class or group."""
    name, bracket, parameters = re.sub(r" #\d+$", "", test).partition("[")
    return re.split(r"::| > |(?<=\w)\.(?=\w+$)", name)[-1] + bracket + parameters


def function_of(test: str, case: CaseResult, source: Source) -> SgNode | None:
    """None unless it is certain."""
    if source.language.tests_at_line:
        functions = source.language.tests_at_line(source, case.line)
    else:
        title = re.split(r"\W", own_name(test))[0]
        same = [d for d in source.definitions if d.own_name == title]
        there = [d for d in same if case.line and d.first <= case.line <= d.last]
        functions = [d.node for d in there or same]
    return functions[0] if len(functions) == 1 else None
