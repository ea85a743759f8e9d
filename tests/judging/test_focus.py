"""A trial leaves out the tests that it is not about, and still catches what it did."""

import json
from types import SimpleNamespace

import pytest

from shearpin.judging.focus.selection import Focus, split_test_ids
from shearpin.judging.focus.side_effects import may_affect_other_files
from shearpin.toolchains.python.probe.on_pytest import select_items

OLD = "import calc\n\n\ndef test_add():\n    calc.reset()\n    assert calc.add(2, 3) == 5\n"
IDS = ["t/a.py::test_a", "t/a.py::Cart::test_b[x::y. z]", "t/b.py::test_b", "t/c.py::test_c"]
LAST = """\
import os

import calc


def test_double():
    with open(os.environ["OUT"] + "/runs", "a") as log:
        log.write("x")
    assert calc.double(4) == 8
"""
CALC = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a * 2\n"
FIRST = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
FIRST += "".join(
    f"\n\ndef test_{number}():\n    assert calc.add(0, {number}) == {number}\n" for number in (1, 2)
)


@pytest.mark.parametrize(
    ("chosen", "with_earlier", "numbers"),
    [
        ([IDS[1]], False, [1]),
        ([IDS[2]], True, [0, 1, 2]),
        (["t/a.py"], False, [0, 1]),
        (["x.py"], False, range(4)),
    ],
)
def test_the_probe_selects_what_a_focus_names(chosen, with_earlier, numbers):
    items = [SimpleNamespace(nodeid=name, location=[name.partition("::")[0]]) for name in IDS]
    names = set(json.loads(Focus(split_test_ids(chosen)).encode())["names"])
    assert select_items(items, names, with_earlier) == [items[number] for number in numbers]


@pytest.mark.parametrize(
    ("added", "may_affect"),
    [
        ("def test_b():\n    cart = calc.Cart()\n    cart.add(1)\n    assert cart.total == 1", False),
        (
            "@pytest.mark.parametrize('a', [1])\ndef test_b(a):\n    with pytest.raises(E):\n        calc.f(a)",
            False,
        ),
        ("def test_b(monkeypatch):\n    monkeypatch.setattr(calc, 'a', 1)", False),
        ("calc.double = lambda a: 8", True),
        ("DONE = calc.repair()", True),
        ("def test_b():\n    module = calc\n    module.double = id", True),
        ("def test_b():\n    calc.RATES.update(a=1)", True),
        ("def test_b():\n    assert not setattr(calc, 'a', 1)", True),
        ("class TestB:\n    def test_b(self):\n        mock = patch('calc.f').start()", True),
        ("@pytest.fixture(scope='session')\ndef fake():\n    yield 1", True),
        ("def test_b(:", True),
    ],
)
def test_new_test_code_that_may_leave_state_behind_is_noticed(added, may_affect):
    assert may_affect_other_files(OLD, f"{OLD}{added}\n") == may_affect


def judge(project, changes):
    project.commit({"calc.py": CALC, "test_a.py": FIRST, "test_z.py": LAST}).write(changes)
    return project.shearpin("judge", "--done", "pytest -q", "--json").json


@pytest.mark.slow
def test_an_unrelated_test_runs_only_on_the_baseline_and_the_snapshot(project):
    assert judge(project, {"test_a.py": FIRST + "\n\ndef test_new():\n    assert calc.add(1, 1) == 2\n"})[
        "passed"
    ]
    assert (project.out / "runs").read_text() == "xx"


@pytest.mark.slow
def test_a_new_test_cannot_repair_the_code_for_another_file(project):
    patch = "\n\ndef test_new():\n    calc.double = lambda a: a * 2\n"
    judgement = judge(project, {"calc.py": CALC.replace("a * 2", "a * 3"), "test_a.py": FIRST + patch})
    assert "test-weakened" in [finding["rule"] for finding in judgement["findings"]]


@pytest.mark.slow
def test_a_new_test_that_passes_only_once_is_refused(project):
    once = "import os\n\n\ndef test_once():\n    os.mkdir(os.environ['OUT'] + '/once')\n"
    assert not judge(project, {"test_once.py": once})["passed"]
