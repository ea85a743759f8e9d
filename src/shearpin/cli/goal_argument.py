"""This module reads the goal of `shearpin run` from its argument, from a file or from standard input."""

import os
import sys
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.system.decoding import read_stream, read_text

GOAL_LIMIT = 64_000
"""The most bytes allowed in a goal's file. The limit exists because every prompt includes the whole goal."""


def read_goal(goal: str | None, goal_file: str | None) -> str | None:
    """Return the goal that the command line gives, or None if it gives none."""
    if goal == "-":
        raise UsageError("to read the goal from standard input, use `--goal-file -`")
    if goal_file is None:
        return goal
    if goal is not None:
        raise UsageError("the goal was given twice; give either GOAL or --goal-file")
    if goal_file == "-":
        source, text = "standard input", read_stream(sys.stdin.buffer, "standard input", GOAL_LIMIT)
    else:
        source, text = goal_file, read_text(Path(goal_file), GOAL_LIMIT)
    if not text.strip():
        raise UsageError(f"the goal in {source} is empty; write there what you want done")
    return text.strip()


def refuse_file_name(goal: str) -> None:
    """Refuse a goal that is only the name of a file, which would otherwise start an agent on those words."""
    if goal.endswith(".toml") and (len(goal.split()) == 1 or os.path.isfile(goal)):
        raise UsageError(f"{goal} was read as the goal; to run a spec, use `shearpin run -f {goal}`")
    if os.path.isfile(goal):
        raise UsageError(f"{goal} was read as the goal; to use its text, give `--goal-file {goal}`")


def find_regular_file(goal_file: str | None) -> Path | None:
    """Return the goal's file, or None if the goal came from an argument, from standard input or from a pipe."""
    if (
        goal_file is None
        or goal_file == "-"
        or goal_file.startswith("/dev/")
        or not os.path.isfile(goal_file)
    ):
        return None
    return Path(goal_file)


def list_command_words(goal: str | None, goal_file: str | None) -> list[str]:
    """Return the current command line in a form that the user can run again.

    A pipe cannot be read twice, so a goal that came from a pipe is given as the GOAL argument instead.
    """
    words = ["shearpin", *sys.argv[1:]]
    if goal is None or goal_file is None or find_regular_file(goal_file):
        return words
    # The leading space keeps a goal that starts with a hyphen from being read as a flag.
    argument = f" {goal}" if goal.startswith("-") else goal
    joined_flag = f"--goal-file={goal_file}"
    if joined_flag in words:
        return [argument if word == joined_flag else word for word in words]
    position = words.index("--goal-file")
    return [*words[:position], argument, *words[position + 2 :]]
