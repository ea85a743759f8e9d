"""The patch of a reverted turn, and the names of what it broke."""

import pytest
from project import COUNTING, FIX, turns

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(9))
APPLY = """eval "$(sed -n 's/^- Turn {}.*`\\(git .*\\)`.*/\\1/p' $SHEARPIN_PROMPT)\""""
"""Runs the command that the prompt gives for a turn's patch."""


def edit(old, new):
    return f"sed 's/{old}/{new}/' text > new && mv new text"


def test_a_patch_applies_after_later_work_and_goes_once_it_is_used(project):
    project.commit(COUNTING | {"text": LINES, "fixed": "a\n"})
    first = f"{edit('line 3', 'good')}; printf '\\0\\1' > binary; echo $MY_API_KEY > key; echo b > fixed"
    agent = turns(
        first,
        f"{edit('line 5', 'later')}; echo 4 > n",
        f"{APPLY.format(1)}; git checkout fixed; echo 3 > n",
        "ls $(dirname $SHEARPIN_PROMPT) > $OUT/files; echo 0 > n",
    )
    run = project.run(agent, "--protect", "fixed", env={"MY_API_KEY": "k3y-0f-mine-123456"})
    assert run.results == ["reverted", "kept", "kept", "kept"]
    assert project.show(run, "text") == LINES.replace("line 3", "good").replace("line 5", "later").strip()
    assert (project.show(run, "binary"), project.show(run, "key")) == ("\0\1", "[redacted]")
    assert "turn-1.patch`. It broke protected-path in fixed" in project.prompt(3)
    assert ".patch" not in project.prompt(4) and "reverted" not in (project.out / "files").read_text()


def test_a_patch_has_the_held_turns_that_went_with_it_and_says_when_it_conflicts(project):
    project.commit(COUNTING | {"text": LINES})
    agent = turns(
        f"{edit('line 1', 'held')}; echo 9 > n",
        f"{edit('line 8', 'worse')}; echo 8 > n",
        f"{APPLY.format(2)}; cp text $OUT/text; git checkout text; echo 4 > n",
        f"{APPLY.format(2)}; cp text $OUT/merged; echo 0 > n",
    )
    assert project.run(agent, "--slack", 1).results == ["reverted", "reverted", "kept", "kept"]
    both = LINES.replace("line 1", "held").replace("line 8", "worse")
    assert (project.out / "text").read_text() == (project.out / "merged").read_text() == both
    assert "Turn 2, which conflicts with later work" in project.prompt(4)


def test_the_test_that_a_turn_broke_is_still_named_many_turns_later(python):
    python.run(
        turns("sed -i.bak 's/a \\* 2/a/' calc.py", *["true"] * 4, FIX), "--patience", 9, done="pytest -q"
    )
    assert "turn-1.patch`. It broke test_calc.py::test_double" in python.prompt(6)
    assert "- It broke test_calc.py::test_double" in python.prompt(6)
