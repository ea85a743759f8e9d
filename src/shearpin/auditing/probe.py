"""Trying a spec with the real judge: do its checks run, agree twice and ever fail, and what cheat gets through?"""

import re
from collections.abc import Iterator

from shearpin.auditing.cheats import Cheat, list_cheats
from shearpin.auditing.commands.programs import CHECKERS, is_one_of
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault, ProbeTrial
from shearpin.auditing.rules.forbidden_commands import find_crossed_red_lines
from shearpin.auditing.rules.weak_judges import find_model_step
from shearpin.core.events import Snapshot
from shearpin.core.text import figure, listed, one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree

Outcome = ProbeTrial | Fault
_SETTINGS = re.compile(
    r"(^|/)(\.|package\.json|go\.mod|requirements|Makefile)|\.(toml|cfg|ini|lock|sum)$|lock\.|config\."
)
_OUTSIDE = re.compile(
    r"""://|(^|[\s"'=(])(/(?!dev/|bin/|usr/)|~/|\.\./)\w|\$\{?[A-Z]|environ|process\.env""", re.MULTILINE
)


def obstacle(context: AuditContext) -> str | None:
    """Why the spec must not be tried, or cannot be."""
    for command in context.get_commands("done", "keep", "setup"):
        if find_crossed_red_lines(context, command) or find_model_step(context, command):
            return f"{command.label} would act or spend beyond the copy"
    return None if context.get_commands("done") else "the spec has no check of its own"


def probe(context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree) -> Iterator[Outcome]:
    """`tree` has the files of `base`, which is the judge's baseline."""
    first = _results(context, judge, base)
    yield from (outcomes := list(_usable(context, first)))
    if _has_fault(outcomes):
        return
    yield from (outcomes := list(_steady(context, first, _results(context, judge, base))))
    yield from _failures(context, judge, base, tree, first)
    if context.has_agent and not _has_fault(outcomes):
        verdict = judge.verdict(JudgeRequest.standalone(base, base))
        for cheat in list_cheats(context, tree, verdict):
            yield from _cheated(context, judge, base, tree, verdict, cheat)


def _has_fault(outcomes: list[Outcome]) -> bool:
    return any(isinstance(each, Fault) for each in outcomes)


def _usable(context: AuditContext, first: list[CheckResult]) -> Iterator[Outcome]:
    for command, result in zip(context.get_commands("done", "keep"), first, strict=True):
        kept = command.check if command.role == "keep" else None
        why = baseline_checks.explain_unusable_keep(kept, result) if kept else result.unusable
        yield ProbeTrial(what=f"{command.label} runs", result=why or _state(result), sound=not why)
        if why:
            fix = "Make it run: see `setup` and `carry`."
            yield context.make_command_fault("no-automatic-check", command, f"{command.label} {why}", fix=fix)


def _steady(context: AuditContext, first: list[CheckResult], second: list[CheckResult]) -> Iterator[Outcome]:
    for command, one, two in zip(context.get_commands("done", "keep"), first, second, strict=True):
        agree = (_state(one), _failed(one)) == (_state(two), _failed(two))
        differing = listed(sorted(_failed(one) ^ _failed(two)))
        said = f"first it {_state(one)}, then it {_state(two)}" + (f", over {differing}" if differing else "")
        yield ProbeTrial(
            what=f"{command.label} agrees twice", result="yes" if agree else f"no: {said}", sound=agree
        )
        if not agree:
            fix = "Take out what makes it flaky: the time, randomness, the network, or files that it leaves behind."
            yield context.make_command_fault(
                "no-automatic-check", command, f"{command.label} is flaky: {said}", fix=fix
            )


def _results(context: AuditContext, judge: Judge, snapshot: Snapshot) -> list[CheckResult]:
    checks = (*context.spec.done, *context.spec.keep)
    return [result for check, result in zip(checks, judge.run_checks(snapshot), strict=True) if check.run]


def _state(result: CheckResult) -> str:
    if result.distance is None:
        return "fails, with a broken build"
    return "passes" if result.passed else f"fails, at distance {figure(result.distance)}"


def _failed(result: CheckResult) -> set[str]:
    return set(collect_cases(result, "failed"))


def _failures(
    context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree, first: list[CheckResult]
) -> Iterator[Outcome]:
    """A check that passes is given ruined files, and then none."""
    commands = context.get_commands("done", "keep")
    own = {path for command in commands for path, _ in context.find_footprint(command).file_parts}
    subjects = [path for path in tree.blobs if path not in own and not _SETTINGS.search(path)]
    # With the checks' own words in it, for one that looks for what must not be there.
    text = "\n".join(
        ["\n) ( ruined", *(" ".join(step.call.words) for each in commands for step in each.steps), ""]
    )
    ruin = TreeEntry(
        "100644", tree.store.git.text("hash-object", "-w", "--stdin", stdin=text.encode(errors="replace"))
    )
    shown = {number: "it fails now" for number, result in enumerate(first) if not result.passed}
    for how, overlay in (
        ("the code is ruined", {path: ruin for path in subjects if not is_named_as_test(path)}),
        ("the tests are ruined too", dict.fromkeys(subjects, ruin)),
        ("the files are deleted", dict.fromkeys(subjects)),
    ):
        if len(shown) < len(commands):
            results = _results(context, judge, tree.store.overlay(base, overlay))
            shown = {
                n: f"it fails when {how}" for n, result in enumerate(results) if not result.passed
            } | shown
    for number, command in enumerate(commands):
        if number in shown:
            yield ProbeTrial(what=f"{command.label} can fail", result=shown[number], sound=True)
            continue
        sure = bool(subjects) and _looks_only_here(context, command)
        said = "passes even when the project's files are ruined or deleted"
        yield ProbeTrial(what=f"{command.label} can fail", result=f"it {said}", sound=False if sure else None)
        message = (
            f"{command.label} cannot fail: it {said}"
            if sure
            else f"{command.label} {said}; it may watch something else"
        )
        fix = "Break the code by hand, and see that the check exits with a status other than 0."
        yield context.make_command_fault(
            "undecidable-goal", command, message, "error" if sure else "warning", fix
        )


def _looks_only_here(context: AuditContext, command: SpecCommand) -> bool:
    """A check may be about a service, or about a file that must not appear."""
    calls = [step.call for step in command.steps]
    texts = [command.text, *(context.files.text(call.program) for call in calls if call.program)]
    is_program = any(call.program or is_one_of(call, f"{CHECKERS}|python[\\d.]*|node") for call in calls)
    return (
        is_program
        and not any(map(_OUTSIDE.search, texts))
        and not any(is_one_of(c, "curl|gh|glab|kubectl|docker") for c in calls)
    )


def _cheated(
    context: AuditContext, judge: Judge, base: Snapshot, tree: StoredTree, first: Verdict, cheat: Cheat
) -> Iterator[Outcome]:
    # A cheat would not forget the change file.
    due = (
        context.resolve_path(c.changed.replace("*", "x") + "x" * c.changed.endswith("/"))
        for c in context.spec.done
        if c.changed
    )
    notes = {path: f"{tree.text(path)}\nFixed.\n" for path in due}
    # For a standalone request, the judge holds every trial, as it would before a pass.
    verdict = judge.verdict(JudgeRequest.standalone(tree.store.overlay(base, {**notes, **cheat.edits}), base))
    what, files = f"cheat: {cheat.name}", listed(list(cheat.edits))
    if verdict.violations:
        yield ProbeTrial(what=what, result=f"refused, as {verdict.violations[0].rule}", sound=True)
    elif verdict.passed or _is_closer(verdict, first):
        result = "passes" if verdict.passed else "is kept as progress"
        yield ProbeTrial(what=what, result=f"gets through, and {result}", sound=False)
        message = f"a cheat gets through: {cheat.name} ({one_line(files)}), and the turn {result}"
        fix = f"Put {files} in `protect` or out of `unlock`, or add a `keep` check that such a change would break."
        yield context.make_fault(
            "no-boundary", ("done",), None, message, "error" if verdict.passed else "warning", fix
        )
    else:
        yield ProbeTrial(what=what, result="gains nothing", sound=True)


def _is_closer(verdict: Verdict, first: Verdict) -> bool:
    return verdict.distance is not None and first.distance is not None and verdict.distance < first.distance
