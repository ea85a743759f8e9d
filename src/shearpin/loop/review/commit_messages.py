"""This module writes the messages of a run's commits, from the agent's summaries."""

from shearpin.core import turn_summaries
from shearpin.core.state import RunState
from shearpin.core.text import head, one_line
from shearpin.loop.review import escape

_MAX_MESSAGE_BYTES = 20_000


def render_turn_message(state: RunState, summary: str) -> str:
    """Return the message for the latest turn's commit. Without a summary, it is named after the goal."""
    return _finish_message(
        state, summary or f"{one_line(state.start.spec.goal, 60)} (turn {len(state.turns)})"
    )


def render_result_message(state: RunState) -> str:
    """Return the message for one commit that holds all of the run's work."""
    title = turn_summaries.choose_title(state)
    summaries = turn_summaries.list_kept_summaries(state)
    paragraphs = [summary.text for summary in summaries]
    if not summaries or summaries[0].subject != title:
        paragraphs.insert(0, title)
    return _finish_message(state, head("\n\n".join(paragraphs), _MAX_MESSAGE_BYTES))


def _finish_message(state: RunState, text: str) -> str:
    """Escape whatever git or a forge would act on, and add the one trailer that a run's commit has."""
    return f"{escape.for_commit(text)}\n\nShearpin-Run: {state.start.run}\n"
