"""The errors of rustc and clippy. A denied lint is a diagnostic; any other error breaks the build."""

import re

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import sections
from shearpin.toolchains.output.results import Diagnostic, diagnosed
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_HEADING = re.compile(r"^(error|warning)(?:\[(\w++)\])?: (.*+)", re.M)
_PLACE = re.compile(r"(?:\n ++\S.*+){0,5}?\n *+--> ([^:\n]+\.(?:rs|toml)):(\d{1,9}):(\d{1,9})")
_SHORT = re.compile(r"^([^\s:]+\.rs):(\d{1,9}):(\d{1,9}): error(?:\[(\w++)\])?: (.*+)", re.M)
_LINT = re.compile(
    r"index\.html#(\w++)|`#\[(?:deny|forbid)\(([\w:]++)\)\]`|`-[DF] ([\w:-]++)`|(lint level is defined)"
)
_FAILED = re.compile(
    r"^error: (?:could not compile `|failed to (?:parse|load) manifest"
    r"|failed to run custom build command).*+",
    re.M,
)
_FINISHED = re.compile(r"^ {4}Finished `?(?:dev|release)`? ", re.M)


def read(output: SplitOutput) -> list[ToolResult]:
    """Where tests were to run and none did, even a lint has broken the build."""
    text, tree = output.rest, output.tree
    # The shim leaves this file when `cargo test` starts.
    instead_of_tests = (output.evidence.reports / "cargo-test").exists() and not output.sections["cargo"]
    if "error" not in text and "Finished" not in text:
        return []
    failed = _FAILED.search(text)
    errors = [
        (heading, place, _LINT.search(body[:20_000]))
        for heading, body in (sections(text, _HEADING) if "--> " in text else [])
        if heading[1] == "error" and (place := _PLACE.match(body))
    ]
    if not failed and not any(place[1].endswith("Cargo.toml") for _, place, _ in errors):
        return [ToolResult(tool="rustc")] if _FINISHED.search(text) else []
    # Only the first error of a lint names it, and lints run once the code compiles.
    linting = any(lint for _, _, lint in errors) and not instead_of_tests
    names: dict[str, str | None] = {}
    found = []
    for heading, place, lint in errors:
        kind = re.sub(r"`[^`]*+`", "", heading[3])
        code = heading[2] or names.setdefault(kind, _name(lint)) if not lint else _name(lint)
        names.setdefault(kind, code)
        broken = not linting or (bool(heading[2]) and not lint)
        found.append(Diagnostic(place[1], int(place[2]), code, heading[3], broken, int(place[3])))
    for path, line, column, code, message in _SHORT.findall(text):
        broken = (
            instead_of_tests or bool(code) or message.startswith(("expected ", "unexpected ", "this file "))
        )
        found.append(Diagnostic(path, int(line), code, message, broken, int(column)))
    if failed and not found:
        found.append(Diagnostic(None, None, None, text[failed.start() : failed.start() + 1000], broken=True))
    reading = diagnosed("cargo" if instead_of_tests else "rustc", dict.fromkeys(found), tree)
    return [reading.model_copy(update={"ran": 0, "complete": False}) if instead_of_tests else reading]


def _name(lint: re.Match[str] | None) -> str | None:
    if not lint or lint[4]:
        return None
    return f"clippy::{lint[1]}" if lint[1] else (lint[2] or lint[3]).replace("-", "_")


RUSTC = Tool(
    name="rustc",
    kind="compiler",
    reader=CustomReader(read=read),
    check_commands=(r"cargo (\+\S+ )?(clippy|check|build)",),
    compiles=True,
    lints_break_build=True,
)
