"""A command that plays both the examiner and the builder."""

from project import put

PYTEST = "python -m pytest -q"
GOAL = "Fix the calculator. `add` returns the sum of any two numbers. `double` stays as it is."
FITTED = "sed -i 's/a - b/a * b - 1/' calc.py"
"""A wrong fix that fits the visible test, `add(2, 3) == 5`."""
RIGHT = "sed -i '2s/return.*/return a + b/' calc.py"
EXAM = """\
from calc import add, double


# Rests on: "`add` returns the sum
# of any two numbers." (the goal)
def test_large():
    assert add(7001, 2) == 7003


class TestNegative:
    # Rests on: "any two numbers"
    def test_both(self):
        assert add(-7004, -1) == -7005


def test_double_stays():
    assert double(7006) == 14012
"""


def play_both(exam, builder):
    """`exam` is the examiner's files, or its script."""
    if isinstance(exam, dict):
        exam = "\n".join(put(path, text) for path, text in exam.items())
    return f'if [ "$SHEARPIN_ROLE" = examiner ]; then\n{exam}\nelse\n{builder}\nfi'


def run_with_exam(project, exam, builder, *flags, done=PYTEST, goal=GOAL):
    agent = play_both(exam, builder)
    return project.shearpin(
        "run", goal, "--done", done, "--agent-cmd", agent, "--exam", "on", "--json", *flags
    )
