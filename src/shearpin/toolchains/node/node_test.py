"""This module reads the output of `node --test`, in the TAP format or the spec format.

Neither format says which file a passing test is in, so a test's id does not include its file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by, sections
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested
from shearpin.toolchains.output.stack_traces import Place, script_message, script_place
from shearpin.toolchains.tool import RunnerReader, Tool

_OPENS = re.compile(r"^(?:TAP version 13$|▶ |[✔✖﹣] .*\([\d.]++ms\)|ℹ tests \d)", re.M)  # noqa: RUF001
_CLOSES = re.compile(
    r"^[#ℹ] duration_ms [\d.]++(?:\n++✖ failing tests:(?>(?:\n(?:test at .*+|[✖⚠ ].*+|$))*))?",  # noqa: RUF001
    re.M,
)
_TAP = re.compile(r"^((?>(?:    ){0,20}))(?:# Subtest: (.*+)|(ok|not ok) \d++ - (.*+))$", re.M)
_SPEC = re.compile(r"^((?>(?:  ){0,20}))([▶✔✖﹣⚠]) (.*+)$", re.M)
_TIMED = re.compile(r" \([\d.]++ms\)( # .*+)?$")
_ERROR = re.compile(r"^ *+error: (?:\|-\n)?(.*?)\n *+(?:code:|\.\.\.$)", re.M | re.S)
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


class _NodeTestLine(NamedTuple):
    depth: int
    name: str
    status: Status | None
    """The result, or None for a line that only announces the start of a test or a suite."""
    detail: str = ""


_BOUNDS = Bounds(_OPENS, closed_by(_CLOSES))


def read(passage: str, tree: Tree) -> ToolResult:
    parse = _parse_tap if passage.startswith("TAP") else _parse_spec
    outcomes: list[Outcome] = []
    # For each depth: the name of the test or suite that is running, and the index of its first child's outcome.
    running: dict[int, tuple[str, int]] = {}
    for depth, name, status, detail in parse(passage):
        if status is None:
            running[depth] = (name, len(outcomes))
            continue
        _, first_child = running.pop(depth, (name, len(outcomes)))
        children = outcomes[first_child:]
        has_failed_child = any(child.status == "failed" for child in children)
        # A suite gets an outcome only when it fails by itself, as in a hook.
        if (children or "type: 'suite'" in detail) and (status != "failed" or has_failed_child):
            continue
        place, message = _read_failure(detail, tree)
        if depth == 0 and _SCRIPT.search(name) and (file := tree.find(name)):
            # Node reports a file as a test of its own if the file did not load.
            outcomes.append(
                Outcome(file, status, (file, None), message, place, broken=True, listed=not children)
            )
            continue
        suites = [running[level][0] for level in sorted(running) if level < depth]
        defined = script_place(detail.partition("failureType")[0].replace("'", " "), tree)
        outcomes.append(
            Outcome(" > ".join([*suites, name]), status, defined, message, place, listed=not children)
        )
    return tested("node", outcomes, tree)


def _read_failure(detail: str, tree: Tree) -> tuple[Place, str]:
    """Return the place and the message of the failure that the text below a test's line describes."""
    place = script_place(detail.partition("stack:")[2] or detail, tree)
    if error := _ERROR.match(detail, max(detail.find("  error: "), 0)):
        return place, script_message(error[1].strip("'"))
    return place, script_message(detail)


def _parse_tap(passage: str) -> Iterator[_NodeTestLine]:
    for match, detail in sections(passage, _TAP):
        indent, started_name, verdict, title = match.groups()
        depth = len(indent) // 4
        if verdict is None:
            yield _NodeTestLine(depth, started_name.replace("\\#", "#"), None)
            continue
        name, _, directive = title.partition(" # ")
        status: Status = "failed"
        if directive:
            status = "skipped"
        elif verdict == "ok":
            status = "passed"
        detail = detail[:20_000].partition("  ...\n")[0] + "  ..."
        yield _NodeTestLine(depth, name.replace("\\#", "#"), status, detail)


def _parse_spec(passage: str) -> Iterator[_NodeTestLine]:
    listing, _, recap = passage.partition("\n✖ failing tests:\n")
    # Newer versions give the errors only in the recap.
    errors = {match[3]: detail for match, detail in sections(recap, _SPEC)}
    for match, detail in sections(listing, _SPEC):
        indent, symbol, title = match.groups()
        depth, timing = len(indent) // 2, _TIMED.search(title)
        if not timing:
            if symbol == "▶":
                yield _NodeTestLine(depth, title, None)
            continue
        name, directive = title[: timing.start()], timing[1]
        if directive or symbol == "﹣":
            yield _NodeTestLine(depth, name, "skipped")
        elif symbol == "✖":
            detail = errors.get(title, detail)[:20_000].partition("\ntest at ")[0]
            yield _NodeTestLine(depth, name, "failed", detail)
        else:
            yield _NodeTestLine(depth, name, "passed")


NODE_TEST = Tool(
    name="node",
    kind="tests",
    reader=RunnerReader(
        hints=(" duration_ms ",), bounds=_BOUNDS, read_section=read, locate_failure=script_place
    ),
    test_commands=("(node|tsx) (.* )?--test",),
    started_from_code="node:test",
    omits_load_errors=True,
)
