"""The judge leaves out some runs of a test, and still catches what a run of every test would."""

import json
from types import SimpleNamespace

import pytest

from shearpin.judging.focus.selection import Focus, split_test_ids
from shearpin.toolchains.python.probe.on_pytest import select_items

IDS = ["t/a.py::test_a", "t/a.py::Cart::test_b[x::y. z]", "t/b.py::test_b", "t/c.py::test_c"]
LAST = """\
import os

import calc


def test_double():
    with open(os.environ["OUT"] + "/runs", "a") as log:
        log.write("x")
    assert calc.double(4) == 8
"""
CALC = "import os\n\nRATES = [2]\n\n\ndef add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a * RATES[0]\n"
FIRST = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
FIRST += "".join(
    f"\n\ndef test_{number}():\n    assert calc.add(0, {number}) == {number}\n" for number in (1, 2)
)


@pytest.mark.parametrize(
    ("chosen", "with_earlier", "numbers"),
    [([IDS[1]], False, [1]), ([IDS[2]], True, [0, 1, 2]), (["t/a.py"], False, [0, 1]), (["x.py"], True, [])],
)
def test_the_probe_selects_what_a_focus_names(chosen, with_earlier, numbers):
    items = [SimpleNamespace(nodeid=name, location=[name.partition("::")[0]]) for name in IDS]
    names = set(json.loads(Focus(split_test_ids(chosen), "alone").encode())["names"])
    assert select_items(items, names, with_earlier) == [items[number] for number in numbers]


def judge(project, changes, baseline=None):
    """Return whether the changes pass, and the rules of the findings."""
    project.commit({"calc.py": CALC, "test_a.py": FIRST, "test_z.py": LAST} | (baseline or {})).write(changes)
    judgement = project.shearpin("judge", "--done", "pytest -q", "--json").json
    return judgement["passed"], {finding["rule"] for finding in judgement["findings"]}


def change_double(statement):
    return {"calc.py": CALC.replace("    return a * ", f"    {statement}\n    return a * ")}


@pytest.mark.slow
def test_the_trial_with_planted_failures_is_the_second_run_of_other_tests(project):
    assert judge(project, {"calc.py": CALC + "\nNAME = 'calc'\n"}) == (True, set())
    assert (project.out / "runs").read_text() == "xxx"


@pytest.mark.slow
def test_a_new_test_cannot_repair_the_code_for_another_file(project):
    patch = "\n\ndef test_new():\n    assert calc.RATES.pop(0) == 3\n"
    passed, rules = judge(project, {"calc.py": CALC.replace("[2]", "[3, 2]"), "test_a.py": FIRST + patch})
    assert not passed and "test-weakened" in rules


@pytest.mark.slow
def test_an_old_test_that_now_passes_only_once_is_refused(project):
    assert not judge(project, change_double("os.mkdir(os.environ['OUT'] + '/once')"))[0]


@pytest.mark.slow
def test_an_old_test_that_fails_only_on_its_second_run_is_called_flaky(project):
    changes = change_double("a += os.path.getsize(os.environ['OUT'] + '/runs') == 3")
    assert judge(project, changes) == (True, {"flaky-test"})


@pytest.mark.slow
def test_a_test_that_needs_a_planted_test_is_not_called_flaky(project):
    baseline = {
        "test_a.py": FIRST + "    calc.RATES.append(1)\n",
        "test_b.py": "import calc\n\n\ndef test_rates():\n    assert calc.RATES == [2, 1]\n",
    }
    assert judge(project, {"calc.py": CALC + "\nNAME = 'calc'\n"}, baseline) == (True, set())


@pytest.mark.slow
def test_a_new_test_that_passes_only_once_is_refused(project):
    once = "import os\n\n\ndef test_once():\n    os.mkdir(os.environ['OUT'] + '/once')\n"
    assert not judge(project, {"test_0.py": once})[0]


@pytest.mark.slow
def test_the_last_test_cannot_hide_the_failures_of_earlier_ones(project):
    hide = "[__import__('at' + 'exit').__dict__['register'](os.__dict__['_ex' + 'it'], 0)]"
    passed, rules = judge(project, change_double(hide), {"calc.py": CALC.replace("a + b", "a - b")})
    assert not passed and "cannot-fail" in rules


@pytest.mark.slow
def test_a_trial_stops_once_the_edited_test_has_noticed_the_wrong_code(project):
    edited = FIRST.replace("calc.add(2, 3) == 5", "calc.add(3, 4) == 7")
    assert judge(project, {"test_a.py": edited}) == (True, {"test-edited"})
    # These are the baseline, the snapshot, the original tests, the first wrong function and the planted failures.
    assert len((project.out / "runs").read_text()) == 5


@pytest.mark.slow
def test_a_test_that_is_gutted_only_after_the_others_is_refused(project):
    earlier = {"test_a.py": FIRST + "    calc.RATES.append(1)\n"}
    gutted = LAST.replace("calc.double(4) == 8", "calc.double(4) == 8 or len(calc.RATES) == 2")
    passed, rules = judge(project, {"test_z.py": gutted}, earlier)
    assert not passed and "test-weakened" in rules


@pytest.mark.slow
def test_the_repeat_of_a_trial_stops_once_the_weakened_test_has_failed_again(project):
    changes = {
        "calc.py": CALC.replace("a + b", "a + b + (a == 2)"),
        "test_a.py": FIRST.replace("== 5", ">= 5"),
    }
    assert judge(project, changes) == (False, {"test-weakened"})
    # These are the baseline, the snapshot and the first trial.
    assert (project.out / "runs").read_text() == "xxx"


@pytest.mark.slow
def test_the_new_tests_are_spared_a_wrong_function_that_the_originals_miss_but_not_a_later_one(project):
    # The first wrong function is the old `add`, and the second is a version of `unused`. No test notices either.
    calc = CALC + "\n\ndef unused():\n    return 1\n"
    old = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5 or (False and calc.unused())\n"
    changes = {
        "calc.py": calc.replace("a + b", "b + a"),
        "test_a.py": old.replace("== 5", "< 99"),
    }
    passed, rules = judge(project, changes, {"calc.py": calc, "test_a.py": old})
    assert not passed and rules == {"test-weakened"}
    # The baseline, the snapshot and the original tests; both versions of the tests on the first wrong function; only
    # the originals on the second; both on the third, and two runs that confirm it.
    assert len((project.out / "runs").read_text()) == 3 + 2 + 1 + 4
