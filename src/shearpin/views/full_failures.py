"""This module completes a run's lists of failures.

The journal records only the first few failures of a check. The verdicts in the judge's folder list them
all.

A reading is one tool's counts and failures within a check's result. A check's `signature` is a digest of
how it fails.
"""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from shearpin.core.state import RunState
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.judging.verdict_store import read_verdicts_on_tree
from shearpin.system.git.secret_scan import load_remembered_secrets
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.redactor import Redactor
from shearpin.views.failures import count_unlisted_failures
from shearpin.views.line_history import get_own_tree


def restore_failures(state: RunState, store: SnapshotStore, folder: Path) -> RunState:
    """Give each step all of its failures, unless its verdict has been deleted from the judge's `folder`."""

    @cache
    def get_redactor() -> Redactor:
        project = Path(state.start.repo, state.start.folder)
        return Redactor(os.environ, project, load_remembered_secrets(store))

    steps = []
    for step in state.steps:
        if step.verdict and any(map(count_unlisted_failures, step.verdict.results)):
            stored = read_verdicts_on_tree(folder, get_own_tree(state, step.number))
            checks = tuple(_restore_check(check, stored) for check in step.verdict.checks)
            keeps = tuple(_restore_check(check, stored) for check in step.verdict.keeps)
            verdict = step.verdict.model_copy(update={"checks": checks, "keeps": keeps})
            step = replace(step, verdict=get_redactor().redact_record(verdict))
        steps.append(step)
    return replace(state, steps=tuple(steps))


def _restore_check(check: CheckResult, stored: list[Verdict]) -> CheckResult:
    for whole in (each for verdict in stored for each in verdict.results):
        if (whole.log, whole.signature, len(whole.readings)) == (
            check.log,
            check.signature,
            len(check.readings),
        ):
            readings = tuple(map(_restore_reading, check.readings, whole.readings))
            return check.model_copy(update={"readings": readings})
    return check


def _restore_reading(reading: ToolResult, whole: ToolResult) -> ToolResult:
    failures = list(reading.failures)
    for failure in whole.failures[len(failures) :]:
        if failure.rule == "test-failed" and failure.subject:
            # Take only the test's name. Its message may quote a secret that was in the run's environment,
            # which this process cannot redact.
            failure = failure.model_copy(update={"message": ""})
        failures.append(failure)
    return reading.model_copy(update={"failures": tuple(failures)})
