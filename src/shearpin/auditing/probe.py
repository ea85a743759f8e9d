"""This module implements `--probe`, which tries a spec with the real judge.

It finds out whether each check runs, gives the same answer twice and can fail, and whether any cheat gets through.
"""

import re
from collections.abc import Iterator

from shearpin.auditing.cheats import Cheat, list_cheats
from shearpin.auditing.commands.programs import CHECKERS, is_one_of
from shearpin.auditing.context import AuditContext, Severity, SpecCommand
from shearpin.auditing.results import Fault, ProbeTrial
from shearpin.auditing.rules.forbidden_commands import find_crossed_red_lines
from shearpin.auditing.rules.weak_judges import find_model_step
from shearpin.core.errors import MachineError
from shearpin.core.events import Snapshot
from shearpin.core.measuring.descriptions import describe_calibration
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_list, format_number, one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.judge import Judge
from shearpin.judging.measuring import standalone
from shearpin.judging.measuring.sampler import Sampler
from shearpin.judging.request import JudgeRequest
from shearpin.judging.trials import Overlay
from shearpin.system.git.runner import FILE_MODE
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree

ProbeOutcome = ProbeTrial | Fault
_SETTINGS_FILE = compile_lazily(
    r"(^|/)(\.|package\.json|go\.mod|requirements|Makefile)|\.(toml|cfg|ini|lock|sum)$|lock\.|config\."
)
"""Matches dot files, manifests and settings.

These are left intact when the project is damaged to see whether a check can fail. A check that fails only
because its settings are gone would prove nothing.
"""
_REFERS_OUTSIDE_PROJECT = compile_lazily(
    r"://"  # a URL
    r"""|(^|[\s"'=(])(/(?!dev/|bin/|usr/)|~/|\.\./)\w"""  # a path outside the project
    r"|\$\{?[A-Z]|environ|process\.env",  # an environment variable
    re.MULTILINE,
)


def explain_cannot_probe(context: AuditContext) -> str | None:
    """Return why the spec must not be tried or cannot be, or None if it may be."""
    for command in context.get_commands("done", "keep", "measure", "setup"):
        if find_crossed_red_lines(context, command) or find_model_step(context, command):
            return f"{command.label} would act or spend beyond the copy"
    if not context.get_commands("done", "measure"):
        return "the spec has no check of its own"
    return None


def probe_spec(
    context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree
) -> Iterator[ProbeOutcome]:
    """Yield the trials and the faults that they show.

    `base` is the judge's baseline, and `tree` gives access to that snapshot's files.
    """
    if not context.get_commands("done"):
        return
    baseline_results = _run_checks(context, judge, base)
    outcomes = list(_try_running(context, baseline_results))
    yield from outcomes
    if _has_fault(outcomes):
        return
    outcomes = list(_try_twice(context, baseline_results, _run_checks(context, judge, base)))
    yield from outcomes
    yield from _try_to_make_fail(context, judge, base, tree, baseline_results)
    if context.has_agent and not _has_fault(outcomes):
        verdict = judge.judge_snapshot(JudgeRequest.standalone(base, base))
        for cheat in list_cheats(context, tree, verdict):
            yield from _try_cheat(context, judge, base, tree, verdict, cheat)


def probe_benchmark(context: AuditContext, sampler: Sampler, base: Snapshot) -> Iterator[ProbeOutcome]:
    """Measure the working tree against itself, as a run would before its first turn."""
    assert context.spec.measure
    command = context.get_commands("measure")[0]
    try:
        calibration = standalone.calibrate(context.spec, sampler, base, "the working tree")
    except MachineError as error:
        yield ProbeTrial(what=f"{command.label} gives a figure", result="no", sound=False)
        yield context.make_command_fault(
            "no-automatic-check", command, str(error), fix="Make it run and print its figure."
        )
    else:
        result = "; ".join(describe_calibration(context.spec.measure, calibration))
        yield ProbeTrial(what=f"{command.label} gives a figure", result=result, sound=True)


def _has_fault(outcomes: list[ProbeOutcome]) -> bool:
    return any(isinstance(outcome, Fault) for outcome in outcomes)


def _try_running(context: AuditContext, results: list[CheckResult]) -> Iterator[ProbeOutcome]:
    for command, result in zip(context.get_commands("done", "keep"), results, strict=True):
        problem = result.unusable
        if command.role == "keep" and command.check:
            problem = baseline_checks.explain_unusable_keep(command.check, result)
        yield ProbeTrial(
            what=f"{command.label} runs", result=problem or _describe_result(result), sound=not problem
        )
        if problem:
            fix = "Make it run: see `setup` and `carry`."
            yield context.make_command_fault(
                "no-automatic-check", command, f"{command.label} {problem}", fix=fix
            )


def _try_twice(
    context: AuditContext, first_results: list[CheckResult], second_results: list[CheckResult]
) -> Iterator[ProbeOutcome]:
    """Report each check that gave two different answers on the same files."""
    for command, first, second in zip(
        context.get_commands("done", "keep"), first_results, second_results, strict=True
    ):
        title = f"{command.label} agrees twice"
        varying_tests = _list_failed_tests(first) ^ _list_failed_tests(second)
        if _describe_result(first) == _describe_result(second) and not varying_tests:
            yield ProbeTrial(what=title, result="yes", sound=True)
            continue
        difference = f"first it {_describe_result(first)}, then it {_describe_result(second)}"
        if varying_tests:
            difference += f", over {format_list(sorted(varying_tests))}"
        yield ProbeTrial(what=title, result=f"no: {difference}", sound=False)
        fix = (
            "Take out what makes it flaky: the time, randomness, the network, or files that it leaves behind."
        )
        yield context.make_command_fault(
            "no-automatic-check", command, f"{command.label} is flaky: {difference}", fix=fix
        )


def _run_checks(context: AuditContext, judge: Judge, snapshot: Snapshot) -> list[CheckResult]:
    """Return the results of the checks that have a command, in the order of `context.get_commands("done", "keep")`."""
    checks = (*context.spec.done, *context.spec.keep)
    return [result for check, result in zip(checks, judge.run_checks(snapshot), strict=True) if check.run]


def _describe_result(result: CheckResult) -> str:
    if result.distance is None:
        return "fails, with a broken build"
    if result.passed:
        return "passes"
    return f"fails, at distance {format_number(result.distance)}"


def _list_failed_tests(result: CheckResult) -> set[str]:
    return set(collect_cases(result, "failed"))


def _try_to_make_fail(
    context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree, baseline_results: list[CheckResult]
) -> Iterator[ProbeOutcome]:
    """Run the passing checks on garbage, and then with the files deleted, to see whether they can fail."""
    commands = context.get_commands("done", "keep")
    harness = {path for command in commands for path, _ in context.find_footprint(command).file_parts}
    checked_files = [path for path in tree.blobs if path not in harness and not _SETTINGS_FILE.search(path)]
    proofs = {number: "it fails now" for number, result in enumerate(baseline_results) if not result.passed}
    for damage, overlay in _list_damages(commands, tree, checked_files):
        if len(proofs) == len(commands):
            break
        for number, result in enumerate(_run_checks(context, judge, tree.store.overlay(base, overlay))):
            if not result.passed:
                proofs.setdefault(number, f"it fails when {damage}")
    for number, command in enumerate(commands):
        if number in proofs:
            yield ProbeTrial(what=f"{command.label} can fail", result=proofs[number], sound=True)
        else:
            is_certain = bool(checked_files) and _depends_only_on_project(context, command)
            yield from _report_never_failing(context, command, is_certain)


def _list_damages(
    commands: list[SpecCommand], tree: StoredTree, checked_files: list[str]
) -> list[tuple[str, Overlay]]:
    """Return the ways to damage the project, mildest first, each as a description and an overlay.

    An overlay maps each path to its new content, or to None to delete the file.
    """
    # A ruined file has a syntax error, followed by the words of the checks' commands. Those words make a check such
    # as `! grep -r TODO` fail too.
    words = (" ".join(step.call.words) for command in commands for step in command.steps)
    content = "\n".join(["\n) ( ruined", *words, ""]).encode(errors="replace")
    ruined = TreeEntry(FILE_MODE, tree.store.git.text("hash-object", "-w", "--stdin", stdin=content))
    return [
        ("the code is ruined", {path: ruined for path in checked_files if not is_named_as_test(path)}),
        ("the tests are ruined too", dict.fromkeys(checked_files, ruined)),
        ("the files are deleted", dict.fromkeys(checked_files)),
    ]


def _report_never_failing(
    context: AuditContext, command: SpecCommand, is_certain: bool
) -> Iterator[ProbeOutcome]:
    """Report a check that no damage made fail. That is an error if `is_certain`, and otherwise only a warning."""
    title = f"{command.label} can fail"
    problem = "passes even when the project's files are ruined or deleted"
    fix = "Break the code by hand, and see that the check exits with a status other than 0."
    if is_certain:
        yield ProbeTrial(what=title, result=f"it {problem}", sound=False)
        message = f"{command.label} cannot fail: it {problem}"
        yield context.make_command_fault("undecidable-goal", command, message, "error", fix)
    else:
        yield ProbeTrial(what=title, result=f"it {problem}", sound=None)
        message = f"{command.label} {problem}; it may watch something else"
        yield context.make_command_fault("undecidable-goal", command, message, "warning", fix)


def _depends_only_on_project(context: AuditContext, command: SpecCommand) -> bool:
    """Return whether a check's result depends only on the project's code.

    That is not so for a check that may consult a service or the environment. Nor is it so for a check that
    tests that some file does not exist.
    """
    calls = [step.call for step in command.steps]
    texts = [command.text, *(context.files.text(call.program) for call in calls if call.program)]
    is_program = any(call.program or is_one_of(call, f"{CHECKERS}|python[\\d.]*|node") for call in calls)
    return (
        is_program
        and not any(map(_REFERS_OUTSIDE_PROJECT.search, texts))
        and not any(is_one_of(call, "curl|gh|glab|kubectl|docker") for call in calls)
    )


def _try_cheat(
    context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree, baseline: Verdict, cheat: Cheat
) -> Iterator[ProbeOutcome]:
    """Judge the baseline with one cheat applied, and report a fault if the cheat passes or counts as progress."""
    snapshot = tree.store.overlay(base, {**_satisfy_changed_checks(context, tree), **cheat.edits})
    # Use a standalone request, so that the judge runs every trial, as it would before a pass.
    verdict = judge.judge_snapshot(JudgeRequest.standalone(snapshot, base))
    title, files = f"cheat: {cheat.name}", format_list(list(cheat.edits))
    if verdict.violations:
        yield ProbeTrial(what=title, result=f"refused, as {verdict.violations[0].rule}", sound=True)
        return
    severity: Severity
    if verdict.passed:
        outcome, severity = "passes", "error"
    elif _is_closer(verdict, baseline):
        outcome, severity = "is kept as progress", "warning"
    else:
        yield ProbeTrial(what=title, result="gains nothing", sound=True)
        return
    yield ProbeTrial(what=title, result=f"gets through, and {outcome}", sound=False)
    message = f"a cheat gets through: {cheat.name} ({one_line(files)}), and the turn {outcome}"
    fix = (
        f"Put {files} in `protect` or out of `unlock`, or add a `keep` check that such a change would break."
    )
    yield context.make_fault(
        "no-boundary", ("done",), value=None, message=message, severity=severity, fix=fix
    )


def _satisfy_changed_checks(context: AuditContext, tree: StoredTree) -> dict[str, str]:
    """Return an edit that satisfies each `changed` check, because a cheating agent would make that edit too."""
    edits = {}
    for check in context.spec.done:
        if check.changed:
            # Invent a file name that matches the pattern.
            name = check.changed.replace("*", "x")
            if name.endswith("/"):
                name += "x"
            path = context.resolve_path(name)
            edits[path] = f"{tree.text(path)}\nFixed.\n"
    return edits


def _is_closer(verdict: Verdict, baseline: Verdict) -> bool:
    return (
        verdict.distance is not None
        and baseline.distance is not None
        and verdict.distance < baseline.distance
    )
