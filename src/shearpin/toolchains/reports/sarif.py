"""SARIF. Errors and warnings count; notes, and results that are suppressed or gone, do not."""

from pathlib import Path
from urllib.parse import unquote

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Diagnostic, diagnosed
from shearpin.toolchains.reports.report_files import load


class _Fields(Record):
    """The leaves that are read, whichever small object holds them."""

    text: str = ""
    uri: str = ""
    startLine: int | None = None
    level: str | None = None
    status: str = "accepted"
    executionSuccessful: bool = True


class _Physical(Record):
    artifactLocation: _Fields | None = None
    region: _Fields | None = None


class _Location(Record):
    physicalLocation: _Physical | None = None


class _Result(Record):
    ruleId: str | None = None
    kind: str = "fail"
    level: str | None = None
    baselineState: str | None = None
    message: _Fields
    locations: tuple[_Location, ...] = ()
    suppressions: list[_Fields] | None = None


class _Rule(Record):
    id: str = ""
    defaultConfiguration: _Fields | None = None


class _Driver(Record):
    rules: tuple[_Rule, ...] = ()


class _Tool(Record):
    driver: _Driver | None = None


class _Run(Record):
    tool: _Tool | None = None
    invocations: tuple[_Fields, ...] = ()
    results: list[_Result]


class _Log(Record):
    runs: list[_Run]


def read(path: Path, tree: Tree) -> ToolResult:
    try:
        log = _Log.model_validate_json(load(path).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(
            f"{path.name} is malformed: {first['msg']}" + (f" at {where}" if where else "")
        ) from None
    found = []
    for run in log.runs:
        rules = run.tool.driver.rules if run.tool and run.tool.driver else ()
        levels = {rule.id: rule.defaultConfiguration.level for rule in rules if rule.defaultConfiguration}
        found += [_diagnostic(result) for result in run.results if _counts(result, levels)]
        if not all(invocation.executionSuccessful for invocation in run.invocations):
            found.append(Diagnostic(None, None, None, f"{path.name} says that the tool failed to run", True))
    return diagnosed("sarif", found, tree)


def _counts(result: _Result, levels: dict[str, str | None]) -> bool:
    level = result.level or levels.get(result.ruleId or "") or "warning"
    suppressed = any(each.status == "accepted" for each in result.suppressions or ())
    return (
        result.kind == "fail"
        and level in ("error", "warning")
        and not suppressed
        and result.baselineState != "absent"
    )


def _diagnostic(result: _Result) -> Diagnostic:
    place = next((each.physicalLocation for each in result.locations if each.physicalLocation), _Physical())
    uri = place.artifactLocation.uri if place.artifactLocation else ""
    line = place.region.startLine if place.region else None
    broken = result.ruleId in ("invalid-syntax", "E999")
    return Diagnostic(unquote(uri.removeprefix("file://")), line, result.ruleId, result.message.text, broken)
