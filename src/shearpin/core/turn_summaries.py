"""This module handles the summaries in which the agent says what a turn did and why.

A summary has the form of a commit message: a subject line, a blank line and a body. It is the agent's own
account, and never evidence.
"""

import re
import textwrap
from typing import NamedTuple

from shearpin.core.state import RunState
from shearpin.core.text import head

SUMMARY_LIMIT = 4000
"""The most bytes of a summary that are kept."""
SUBJECT_LIMIT = 72
"""The most characters in a commit's subject or a draft's title."""
_HEADING_MARK = re.compile(r"^#{1,6} +")
# This matches a text that is one code block from start to end, and captures what is inside.
_WHOLE_CODE_BLOCK = re.compile(r"```\w*\n((?:(?!\n```).)*)\n```", re.DOTALL)
# This matches a line that vouches for a commit, such as `Signed-off-by: Ann` or `Shearpin-Run: ID`.
_ATTRIBUTION = re.compile(r"^[ \t]*(?:[\w-]+-by|shearpin-\w+)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE)
# This matches the gap between two sentences, but not the one after an abbreviation such as "e.g.".
_SENTENCE_GAP = re.compile(r"(?<=[^\s.]{2}[.!?]) +(?=[A-Z])")


class AgentSummary(NamedTuple):
    turn: int
    text: str

    @property
    def subject(self) -> str:
        return self.text.partition("\n")[0]


def tidy_summary(text: str) -> str:
    """Give a text the form of a commit message. Return an empty string if it has no words."""
    text = text.strip()
    if block := _WHOLE_CODE_BLOCK.fullmatch(text):
        text = block[1].strip()
    # Remove each attribution, which would mislead a reader even if no program acted on it.
    text = _ATTRIBUTION.sub("", text).strip()
    if not any(map(str.isalnum, text)):
        return ""
    first_line, _, body = text.partition("\n")
    first_line = _HEADING_MARK.sub("", " ".join(first_line.split()))
    subject = shorten_to_subject(first_line)
    paragraphs = [subject, body.strip("\n")]
    if subject != first_line:
        # The subject is only the start of the first line, so repeat that whole line in the body.
        paragraphs.insert(1, first_line)
    return head("\n\n".join(filter(None, paragraphs)), SUMMARY_LIMIT)


def shorten_to_subject(line: str) -> str:
    """Return the line if it fits in a subject. If not, return its first sentence, cut to fit if need be."""
    if len(line) <= SUBJECT_LIMIT:
        return line
    sentence = _SENTENCE_GAP.split(line, maxsplit=1)[0].removesuffix(".")
    if len(sentence) <= SUBJECT_LIMIT:
        return sentence
    return textwrap.wrap(sentence[: SUBJECT_LIMIT * 2], SUBJECT_LIMIT - 1, break_on_hyphens=False)[0] + "…"


def list_kept_summaries(state: RunState) -> list[AgentSummary]:
    """Return the summaries of the turns whose work the run delivers, the earliest first."""
    return [
        AgentSummary(step.number, step.end.summary)
        for step in state.turns
        if step.result == "kept" and step.end and step.end.summary
    ]


def shorten_goal_to_subject(state: RunState) -> str:
    first_line = state.start.spec.goal.strip().partition("\n")[0]
    return shorten_to_subject(_HEADING_MARK.sub("", " ".join(first_line.split()))).removesuffix(".")


def choose_title(state: RunState) -> str:
    """Return one line for all of a run's work.

    A summary covers only its own turn. So work of several turns is named after the goal, unless the goal
    would have to be cut.
    """
    goal, summaries = shorten_goal_to_subject(state), list_kept_summaries(state)
    is_one_turn = sum(step.result == "kept" for step in state.turns) == 1
    if summaries and (is_one_turn or goal.endswith("…")):
        return summaries[0].subject
    return goal
