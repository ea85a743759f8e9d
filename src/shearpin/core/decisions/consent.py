"""This module decides when a run needs a person's consent, and how it ends after one.

A consent allows a refused turn's proposal, which is its exact changes to tests and to the checks' settings.
"""

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.consent.given import list_unused_consents
from shearpin.core.consent.offers import list_standing_refusals
from shearpin.core.consent.proposal import SETTINGS_RULES
from shearpin.core.decisions.kinds import EndRun
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line


def end_if_refused_twice(state: RunState) -> EndRun | None:
    """Call a person if the latest turn and an earlier turn were both refused for changing the same test.

    A settings file may be changed for many unrelated reasons. So two refusals for changing settings call
    a person only if both turns made the very same change.
    """
    last = state.steps[-1]
    if not state.recent_turns or not last.proposal or not last.verdict or last.retry_of is not None:
        return None
    is_about_settings = any(finding.rule in SETTINGS_RULES for finding in last.verdict.violations)
    refused_before: set[str] = set()
    for step in list_standing_refusals(state):
        if step.number == last.number or step.proposal is None:
            continue
        if not is_about_settings or step.proposal.new_tree == last.proposal.new_tree:
            refused_before.update(step.proposal.refused)
    if names := [name for name in last.proposal.refused if name in refused_before]:
        reason = (
            f"a change to {one_line(format_list(names, 1), 240)} was refused twice, and only you can allow it"
        )
        return EndRun("escalated", "needs-consent", reason)
    return None


def end_after_consent(state: RunState) -> EndRun:
    """End a run whose goal is still not met after a consent. It cannot go on, because `consent` calls no
    agent.
    """
    last, unused = state.steps[-1], list_unused_consents(state)
    retried_now = last.retry_of is not None and bool(state.recent_turns)
    if retried_now and last.result == "reverted":
        assert last.retry_of
        name = name_work(last.retry_of, last.retried_attempt)
        reason = f"your consent is recorded, but {name} was reverted again, because it {last.why}"
    elif not retried_now and unused and unused[0].latest_turn == last.number:
        name = name_work(unused[0].turn, unused[0].attempt)
        reason = f"your consent is recorded, but {name} conflicts with the work that was kept after it"
    else:
        reason = "your consent is recorded, but the goal is not met yet"
    return EndRun("escalated", "consented", reason)
