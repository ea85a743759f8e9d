"""This package looks for plausible wrong fixes: changes that satisfy a failing test without doing what it stands for.

A finder is a function that looks for one kind of wrong fix. It reads a `Change` and yields a `Doubt` for
each suspect line. Honest fixes often look the same, so most doubts are only warnings. A finder attaches a
trial where nothing in the goal, the documents or the tests explains the line, and `boundary.py` refuses
the change if that trial confirms the doubt.

A trial runs a check on an edited copy of the files, and its edits are an overlay. A fixed test is one that failed at
the baseline and passes now.
"""
