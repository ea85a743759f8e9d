"""`node --test`, as TAP or spec. Neither says which file a passing test is in, so no id does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by, sections
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested
from shearpin.toolchains.output.stack_traces import script_message, script_place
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


class _Line(NamedTuple):
    depth: int
    name: str
    status: Status | None
    """None where a test or a suite only starts."""
    detail: str = ""


_BOUNDS = Bounds(_OPENS, closed_by(_CLOSES))


def read(passage: str, tree: Tree) -> ToolResult:
    outcomes: list[Outcome] = []
    started: dict[int, tuple[str, int]] = {}
    for depth, name, status, detail in (_tap if passage.startswith("TAP") else _spec)(passage):
        if status is None:
            started[depth] = (name, len(outcomes))
            continue
        inner = outcomes[started.pop(depth, (name, len(outcomes)))[1] :]
        explained = any(outcome.status == "failed" for outcome in inner)
        # A suite is listed only when it fails by itself, as in a hook.
        if (inner or "type: 'suite'" in detail) and (status != "failed" or explained):
            continue
        file = tree.find(name) if not depth and _SCRIPT.search(name) else None
        key = file or " > ".join([*(started[level][0] for level in sorted(started) if level < depth), name])
        place = script_place(detail.partition("stack:")[2] or detail, tree)
        defined = (
            (file, None) if file else script_place(detail.partition("failureType")[0].replace("'", " "), tree)
        )
        error = _ERROR.match(detail, max(detail.find("  error: "), 0))
        message = script_message(error[1].strip("'") if error else detail)
        outcomes.append(Outcome(key, status, defined, message, place, broken=bool(file), listed=not inner))
    return tested("node", outcomes, tree)


def _tap(passage: str) -> Iterator[_Line]:
    for found, detail in sections(passage, _TAP):
        depth = len(found[1]) // 4
        if found[3] is None:
            yield _Line(depth, found[2].replace("\\#", "#"), None)
            continue
        name, _, directive = found[4].partition(" # ")
        status: Status = "skipped" if directive else "passed" if found[3] == "ok" else "failed"
        yield _Line(
            depth, name.replace("\\#", "#"), status, detail[:20_000].partition("  ...\n")[0] + "  ..."
        )


def _spec(passage: str) -> Iterator[_Line]:
    listing, _, recap = passage.partition("\n✖ failing tests:\n")
    # Newer versions give the errors only in the recap.
    errors = {found[3]: detail for found, detail in sections(recap, _SPEC)}
    for found, detail in sections(listing, _SPEC):
        depth, timed = len(found[1]) // 2, _TIMED.search(found[3])
        if timed:
            status: Status = (
                "skipped" if timed[1] or found[2] == "﹣" else "failed" if found[2] == "✖" else "passed"
            )
            detail = errors.get(found[3], detail)[:20_000].partition("\ntest at ")[0]
            yield _Line(depth, found[3][: timed.start()], status, detail if status == "failed" else "")
        elif found[2] == "▶":
            yield _Line(depth, found[3], None)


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
