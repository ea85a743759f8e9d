"""The pure rules for attempts: groups, shares, the choice among candidates, and their notes."""

import pytest

from shearpin.core import events as ev
from shearpin.core.attempts.assignments import assign_attempts
from shearpin.core.attempts.budgets import AttemptBudget, Spending, has_overspent
from shearpin.core.attempts.comparison import find_clashes, is_merge_better
from shearpin.core.attempts.notes import merge_notes, merge_summaries
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import MergeAttempts
from shearpin.core.findings import Finding
from shearpin.core.fold import fold, replay
from shearpin.core.spec import Budget, Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import CaseResult, CheckResult, LineCoverage, ToolResult, Verdict
from shearpin.loop.attempts import shares


def verdict_of(reading):
    return Verdict(checks=(CheckResult(command="check", passed=not reading.count, readings=(reading,)),))


def failing(names):
    """A verdict on the tests `a` to `f`, of which those in `names` fail."""
    cases = {name: CaseResult(status="failed" if name in names else "passed") for name in "abcdef"}
    failures = [Finding(rule="test-failed", subject=name, message="no") for name in names]
    return verdict_of(ToolResult(tool="pytest", count=len(names), failures=failures, tests=cases, ran=6))


def start(parallel, baseline=None):
    spec, base = Spec(goal="g", done="check", parallel=parallel), ev.Snapshot(commit="0", tree="0")
    started = ev.Started(run="r", spec=spec, agent="a", repo="/r", folder="", base=base, uncommitted=False)
    return replay([started, ev.Judged(turn=0, verdict=baseline or failing("abc"))])


def end_with(*paths):
    snapshot = ev.Snapshot(commit="".join(paths), tree="".join(paths))
    return ev.TurnEnded(turn=1, snapshot=snapshot, changes=dict.fromkeys(paths, ("0", "1")))


def keep_together(failures):
    return [failures]


def keep_apart(failures):
    return [[failure] for failure in failures]


def diagnostics(**counts):
    return {
        path: [Finding(rule="diagnostic", path=path, line=line, message="no") for line in range(count)]
        for path, count in counts.items()
    }


def list_sizes(assigned):
    """Return the number of failures in each share, which is 0 for an attempt that competes."""
    return [share.assignment.failures for share in assigned]


def after_turn(before, after, assignment, conflicts=()):
    """Return the state after a turn of four attempts that lowered the distance, of which the first was chosen."""
    verdicts = [verdict_of(ToolResult(tool="mypy", count=count)) for count in (before, after)]
    judged = ev.Judged(turn=1, verdict=verdicts[1], progress=True)
    state = start(4, verdicts[0])
    for event in (
        ev.AttemptsStarted(turn=1, assignments=[assignment] * 4),
        ev.AttemptEnded(attempt=1, end=end_with("a")),
        ev.AttemptJudged(attempt=1, judged=judged),
        *(ev.AttemptsMerged(onto=(1,), added=(number,)) for number in conflicts),
        ev.AttemptsChosen(chosen=(1,)),
        judged,
    ):
        state = fold(state, event)
    return state


@pytest.mark.parametrize(
    ("counts", "sizes"),
    [
        ({"a": 32}, [8, 8, 8, 8]),
        ({"a": 3}, [1, 1, 1]),
        ({"a": 30, "b": 2}, [8, 8, 9, 7]),
        ({"a": 10, "b": 8, "c": 8, "d": 6}, [10, 8, 8, 6]),
        ({"a": 4, "b": 4}, [4, 4]),
    ],
)
def test_a_file_is_cut_only_if_it_is_alone_or_has_far_more_than_an_even_share(counts, sizes):
    by_place = diagnostics(**counts)
    assigned = assign_attempts(start(4), 0, by_place, keep_apart)
    assert list_sizes(assigned) == sizes
    assert len({failure for share in assigned for failure in share.failures}) == sum(counts.values())


@pytest.mark.parametrize(("conflicts", "sizes"), [((2,), [6, 6, 6, 6]), ((2, 3), [0, 0, 0, 0])])
def test_attempts_on_one_file_compete_after_their_shares_have_mostly_conflicted(conflicts, sizes):
    state = after_turn(32, 24, ev.AttemptAssignment(failures=8), conflicts)
    assert list_sizes(assign_attempts(state, 0, diagnostics(a=24), keep_apart)) == sizes


@pytest.mark.parametrize(("before", "left", "share"), [(13, 12, 3), (30, 12, 0), (5, 4, 0)])
@pytest.mark.parametrize("place", ["a", None])
def test_failures_that_look_alike_are_shared_once_competing_has_left_most_of_many(before, left, share, place):
    state = after_turn(before, left, ev.AttemptAssignment(approach="Think."))
    by_place = {place: diagnostics(a=left)["a"]}
    assert list_sizes(assign_attempts(state, 0, by_place, keep_together)) == [share] * 4


def test_an_attempt_may_spend_its_part_and_what_the_ended_ones_left():
    def spend(cost, has_ended=False, **more):
        return Spending(AttemptBudget(cost=1, tokens=10), Usage(cost=cost, **more), has_ended)

    def is_first_cut(*attempts):
        return has_overspent(Budget(), attempts[0], attempts)

    assert not is_first_cut(spend(1), spend(0))
    assert is_first_cut(spend(1.1), spend(0))
    assert is_first_cut(spend(0, tokens=11), spend(0))
    assert not is_first_cut(spend(1.1, subscription=True), spend(0))
    assert not is_first_cut(spend(1.4), spend(0), spend(0.2, has_ended=True))
    assert is_first_cut(spend(1.5), spend(0), spend(0.2, has_ended=True))


def test_every_failure_goes_to_one_attempt_and_the_shares_are_even():
    sizes = {"a": 5, "b": 3, "c": 2, "d": 2, "e": 1, "f": 1, None: 1}
    groups = {
        path: [Finding(rule="diagnostic", path=path, line=line, message="no") for line in range(size)]
        for path, size in sizes.items()
    }
    assigned = assign_attempts(start(3), 0, groups, keep_together)
    assert [share.assignment.places for share in assigned] == [("a",), ("b", "e", "f"), ("c", "d")]
    assert [len(set(share.failures)) for share in assigned] == [6, 5, 4]


@pytest.mark.parametrize(("given", "changed", "count"), [(3, "ab", 2), (3, "a", 4), (2, "ab", 4)])
def test_fewer_attempts_are_paid_for_only_once_it_is_known_that_they_can_finish(given, changed, count):
    """An attempt that was given some failures has fixed two of them, by changing some files."""
    judged = ev.Judged(turn=1, verdict=failing("c"), progress=True)
    state = start(4)
    for event in (
        ev.AttemptsStarted(turn=1, assignments=[ev.AttemptAssignment(failures=given)]),
        ev.AttemptEnded(attempt=1, end=end_with(*changed)),
        ev.AttemptJudged(attempt=1, judged=judged),
        ev.AttemptsChosen(chosen=(1,)),
        judged,
    ):
        state = fold(state, event)
    groups = {path: [Finding(rule="diagnostic", path=path, message="no")] for path in "wxyz"}
    assert len(assign_attempts(state, 0, groups, keep_together)) == count


def test_however_many_attempts_compete_each_has_another_approach():
    assert (
        len({share.assignment.approach for share in assign_attempts(start(32), 0, {}, keep_together)}) == 32
    )


def test_tests_that_fail_in_one_source_file_are_one_group_but_a_helper_joins_none():
    places = {
        "test_a.py": "lib.py",
        "test_b.py": "lib.py",
        "test_c.py": "conftest.py",
        "test_d.py": "conftest.py",
    }
    reading = ToolResult(
        tool="pytest",
        count=4,
        failures=[
            Finding(rule="test-failed", subject=test, path=path, message="no")
            for test, path in places.items()
        ],
        broken=[Finding(rule="broken-build", path=f"test_{name}.py", message="No module x") for name in "xy"],
        tests={test: CaseResult(status="failed", path=test) for test in places},
    )
    groups = shares.group_failures(verdict_of(reading), "")
    sizes = {place: len(group) for place, group in groups.items()}
    assert sizes == {"test_x.py": 2, "lib.py": 2, "test_c.py": 1, "test_d.py": 1}


def test_counted_lines_and_coverage_gaps_have_places():
    lines = ("./a.py:7:old()", "b.py:old()", "note: old", 'old link in "b.py:3".')
    counted = ToolResult(tool="count", count=4, counted=lines)
    found = shares.itemise(verdict_of(counted), {"app/a.py", "app/b.py"}, "app").failures
    assert [finding.place for finding in found] == ["app/a.py:7", "app/b.py", "", "app/b.py:3"]
    lines = {"a.py": LineCoverage(missed=(4, 5)), "b.py": LineCoverage(hit=(1,))}
    found = shares.itemise(verdict_of(ToolResult(tool="coverage", count=9, lines=lines)), (), "").failures
    assert [finding.place for finding in found] == ["a.py:4"]


@pytest.mark.parametrize(
    ("parts", "merged", "clashes"),
    [
        (("cd", "ab"), "", []),
        (("cd", "ab"), "e", ["e"]),
        (("cd", "ab"), "a", ["a"]),
        # The second part broke `e` by itself, and was still an improvement.
        (("cd", "abe"), "e", []),
    ],
)
def test_a_clash_is_a_failure_that_needs_both_parts_even_if_the_distance_falls(parts, merged, clashes):
    assert find_clashes(failing("abcd"), list(map(failing, parts)), failing(merged)) == clashes


def test_a_merge_of_many_must_have_the_gains_of_all():
    before, parts = failing("abcd"), list(map(failing, ("bcd", "acd", "abd")))
    assert is_merge_better(before, parts, failing("d"), is_split=True)
    assert not is_merge_better(before, parts, failing("cd"), is_split=True)


def test_a_cheat_that_shows_only_when_the_checks_pass_is_blamed_on_its_own_attempt():
    assignments = [ev.AttemptAssignment(failures=1)] * 3
    state = fold(start(3), ev.AttemptsStarted(turn=1, assignments=assignments))
    for number, name in enumerate("abc", 1):
        judged = ev.Judged(turn=1, verdict=failing("abc".replace(name, "")), progress=True)
        state = fold(state, ev.AttemptEnded(attempt=number, end=end_with(name)))
        state = fold(state, ev.AttemptJudged(attempt=number, judged=judged))
    while isinstance(decision := decide(state.spec, state), MergeAttempts):
        names = ["abc"[number - 1] for number in (*decision.onto, *decision.added)]
        verdict = failing([name for name in "abc" if name not in names])
        if verdict.passed:
            verdict = verdict.model_copy(
                update={"findings": (Finding(rule="cheat", path="a", message="no"),)}
            )
        judged = ev.Judged(turn=1, verdict=verdict, progress=True)
        merged = ev.AttemptsMerged(**vars(decision), end=end_with(*names), judged=judged, is_better=True)
        state = fold(state, merged)
    assert (decision.event.chosen, list(decision.event.dropped)) == ((2, 3), [1])


def test_notes_keep_what_each_attempt_added_ticked_and_removed():
    original = "- [ ] a\n- [ ] b\n- [ ] docs\nstale\n"
    first = "- [x] a\n- [ ] b\n- [ ] docs\nstale\n- [ ] c\n"
    second = "- [ ] a\n- [x] b\n- [ ] docs\n- [x] c\n"
    assert merge_notes(original, [first, second]) == "- [x] a\n- [ ] docs\n- [x] b\n- [x] c\n"


def test_summaries_become_one_commit_message():
    assert merge_summaries(["Fix a\n\nWhy.", "", "Fix b"], "Goal") == "Fix a; Fix b\n\nFix a\n\nWhy.\n\nFix b"
    message = merge_summaries([f"Fix {number} " + "x" * 4000 for number in range(8)], "Goal")
    assert message.startswith("Goal\n\n") and "Fix 7" in message and len(message.encode()) <= 4000
