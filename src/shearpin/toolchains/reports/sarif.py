"""This module reads reports in SARIF, the Static Analysis Results Interchange Format.

Errors and warnings count. Notes and suppressed results do not, and nor does an "absent" result, which is
one that only an earlier run of the tool had.
"""

import codecs
from pathlib import Path
from urllib.parse import unquote

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import Diagnostic, build_diagnostic_result
from shearpin.toolchains.reports.report_files import load


class _SarifFields(Record):
    """The fields that are read from any of SARIF's small objects, such as a message, a region or a suppression."""

    text: str = ""
    uri: str = ""
    startLine: int | None = None
    level: str | None = None
    status: str = "accepted"
    executionSuccessful: bool = True


class _SarifPhysicalLocation(Record):
    artifactLocation: _SarifFields | None = None
    region: _SarifFields | None = None


class _SarifLocation(Record):
    physicalLocation: _SarifPhysicalLocation | None = None


class _SarifResult(Record):
    ruleId: str | None = None
    kind: str = "fail"
    level: str | None = None
    baselineState: str | None = None
    message: _SarifFields
    locations: tuple[_SarifLocation, ...] = ()
    suppressions: list[_SarifFields] | None = None


class _SarifRule(Record):
    id: str = ""
    defaultConfiguration: _SarifFields | None = None


class _SarifDriver(Record):
    rules: tuple[_SarifRule, ...] = ()


class _SarifTool(Record):
    driver: _SarifDriver | None = None


class _SarifRun(Record):
    tool: _SarifTool | None = None
    invocations: tuple[_SarifFields, ...] = ()
    results: list[_SarifResult]


class _SarifLog(Record):
    runs: list[_SarifRun]


def read(path: Path, resolver: PathResolver) -> ToolResult:
    try:
        log = _SarifLog.model_validate_json(load(path).removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        message = f"{path.name} is malformed: {first['msg']}"
        if where:
            message += f" at {where}"
        raise ValueError(message) from None
    diagnostics = []
    for run in log.runs:
        levels = _read_default_levels(run)
        diagnostics += [_build_diagnostic(result) for result in run.results if _is_problem(result, levels)]
        if not all(invocation.executionSuccessful for invocation in run.invocations):
            diagnostics.append(
                Diagnostic(
                    path=None,
                    line=None,
                    code=None,
                    message=f"{path.name} says that the tool failed to run",
                    broken=True,
                )
            )
    return build_diagnostic_result("sarif", diagnostics, resolver)


def _read_default_levels(run: _SarifRun) -> dict[str, str | None]:
    if not run.tool or not run.tool.driver:
        return {}
    rules = run.tool.driver.rules
    return {rule.id: rule.defaultConfiguration.level for rule in rules if rule.defaultConfiguration}


def _is_problem(result: _SarifResult, levels: dict[str, str | None]) -> bool:
    level = result.level or levels.get(result.ruleId or "") or "warning"
    suppressed = any(suppression.status == "accepted" for suppression in result.suppressions or ())
    return (
        result.kind == "fail"
        and level in ("error", "warning")
        and not suppressed
        and result.baselineState != "absent"
    )


def _build_diagnostic(result: _SarifResult) -> Diagnostic:
    uri, line = "", None
    locations = [location.physicalLocation for location in result.locations if location.physicalLocation]
    if locations and locations[0].artifactLocation:
        uri = locations[0].artifactLocation.uri
    if locations and locations[0].region:
        line = locations[0].region.startLine
    # These are the ids with which ruff and flake8 report a syntax error.
    broken = result.ruleId in ("invalid-syntax", "E999")
    return Diagnostic(unquote(uri.removeprefix("file://")), line, result.ruleId, result.message.text, broken)
