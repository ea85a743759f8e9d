"""This module reads the errors of rustc and clippy. A denied lint is a diagnostic, and any other error breaks the build."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import split_at_headings
from shearpin.toolchains.output.results import Diagnostic, build_diagnostic_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_MAX_MESSAGE_LENGTH = 1000

# The first line of a message, such as `error[E0425]: cannot find value`.
_HEADING = compile_lazily(r"^(error|warning)(?:\[(\w++)\])?: (.*+)", re.M)
# The line ` --> src/lib.rs:3:12`, at most a few lines below the heading.
_LOCATION = compile_lazily(r"(?:\n ++\S.*+){0,5}?\n *+--> ([^:\n]+\.(?:rs|toml)):(\d{1,9}):(\d{1,9})")
# With `--message-format short`, a line such as `src/lib.rs:3:12: error[E0425]: cannot find value`.
_SHORT_FORMAT = compile_lazily(r"^([^\s:]+\.rs):(\d{1,9}):(\d{1,9}): error(?:\[(\w++)\])?: (.*+)", re.M)
_LINT_NOTE = compile_lazily(
    r"index\.html#(\w++)"  # a link to clippy's page about the lint
    r"|`#\[(?:deny|forbid)\(([\w:]++)\)\]`"  # `#[deny(unused)]`
    r"|`-[DF] ([\w:-]++)`"  # `-D dead-code`
    r"|(lint level is defined)"  # a note that does not name the lint
)
_FAILED = compile_lazily(
    r"^error: (?:could not compile `|failed to (?:parse|load) manifest"
    r"|failed to run custom build command).*+",
    re.M,
)
_FINISHED = compile_lazily(r"^ {4}Finished `?(?:dev|release)`? ", re.M)


class _RustcError(NamedTuple):
    heading: re.Match[str]
    location: re.Match[str]
    lint: re.Match[str] | None
    """The note that shows the error to be a denied lint."""


def read(output: SplitOutput) -> list[ToolResult]:
    """Return the compiler's result. If tests were to run and none did, even a lint counts as a broken build."""
    text, resolver = output.rest, output.resolver
    if "error" not in text and "Finished" not in text:
        return []
    failure = _FAILED.search(text)
    errors = _find_errors(text)
    if not failure and not any(error.location[1].endswith("Cargo.toml") for error in errors):
        if _FINISHED.search(text):
            return [ToolResult(tool="rustc")]
        return []

    # cargo.sh, which wraps cargo during a check, leaves this file when `cargo test` starts. If no test binary
    # then ran, the errors blocked the tests.
    blocked_tests = (output.evidence.side_file_folder / "cargo-test").exists() and not output.sections[
        "cargo"
    ]
    diagnostics = [*_build_diagnostics(errors, blocked_tests), *_parse_short_format(text, blocked_tests)]
    if failure and not diagnostics:
        message = text[failure.start() : failure.start() + _MAX_MESSAGE_LENGTH]
        diagnostics.append(Diagnostic(path=None, line=None, code=None, message=message, broken=True))
    if blocked_tests:
        result = build_diagnostic_result("cargo", dict.fromkeys(diagnostics), resolver)
        return [result.model_copy(update={"ran": 0, "complete": False})]
    return [build_diagnostic_result("rustc", dict.fromkeys(diagnostics), resolver)]


def _find_errors(text: str) -> list[_RustcError]:
    if "--> " not in text:
        return []
    errors = []
    for heading, body in split_at_headings(text, _HEADING):
        if heading[1] == "error" and (location := _LOCATION.match(body)):
            errors.append(_RustcError(heading, location, _LINT_NOTE.search(body[:MAX_TRACE_LENGTH])))
    return errors


def _build_diagnostics(errors: list[_RustcError], blocked_tests: bool) -> Iterator[Diagnostic]:
    # Lints run only once the code compiles, so one lint shows that the other errors without a code are lints too.
    is_linting = any(error.lint for error in errors) and not blocked_tests
    # rustc names a lint only in its first error. So give a later error the code of an earlier
    # one with the same wording.
    codes_by_wording: dict[str, str | None] = {}
    for heading, location, lint in errors:
        _, error_code, message = heading.groups()
        wording = re.sub(r"`[^`]*+`", "", message)
        code = error_code or codes_by_wording.get(wording)
        if lint:
            code = _read_lint_name(lint)
        codes_by_wording.setdefault(wording, code)
        broken = not is_linting or (bool(error_code) and not lint)
        yield Diagnostic(location[1], int(location[2]), code, message, broken, int(location[3]))


def _parse_short_format(text: str, blocked_tests: bool) -> Iterator[Diagnostic]:
    for path, line, column, code, message in _SHORT_FORMAT.findall(text):
        # "this file " is the start of the message "this file contains an unclosed delimiter".
        is_syntax_error = message.startswith(("expected ", "unexpected ", "this file "))
        broken = blocked_tests or bool(code) or is_syntax_error
        yield Diagnostic(path, int(line), code, message, broken, int(column))


def _read_lint_name(lint: re.Match[str]) -> str | None:
    clippy_name, attribute_name, flag_name, unnamed = lint.groups()
    if unnamed:
        return None
    if clippy_name:
        return f"clippy::{clippy_name}"
    return (attribute_name or flag_name).replace("-", "_")


RUSTC = Tool(
    name="rustc",
    kind="compiler",
    reader=CustomReader(read=read),
    check_commands=(r"cargo (\+\S+ )?(clippy|check|build)",),
    compiles=True,
    lints_break_build=True,
)
