"""This module divides a turn's budget, and the material for its prompt, among the turn's attempts.

An attempt is one of several calls of an agent in one turn. Its share is the failures that it is to work on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from shearpin.core.attempts.assignments import Share, assign_attempts
from shearpin.core.attempts.budgets import divide_budget
from shearpin.core.decisions.kinds import StartTurn
from shearpin.core.decisions.next_turn import compute_cost_left
from shearpin.core.events import AttemptsStarted
from shearpin.core.state import RunState
from shearpin.core.verdict import Verdict
from shearpin.loop.attempts import shares
from shearpin.loop.attempts.clusters import ClusterFinder
from shearpin.loop.exchange_folder import TurnMaterial
from shearpin.loop.prompt.attempt import AttemptBrief
from shearpin.loop.prompt.history import RevertedPatch
from shearpin.loop.run_folder import NOTES_LIMIT, RunFolder
from shearpin.system.files import read_untrusted
from shearpin.system.git.stored_tree import StoredTree


class PlannedAttempt(NamedTuple):
    decision: StartTurn
    """The turn's decision, with this attempt's agent and its part of the cost that is left."""
    material: TurnMaterial


def plan_attempts(
    state: RunState, decision: StartTurn, material: TurnMaterial, itemised: Verdict, tree: StoredTree
) -> tuple[AttemptsStarted, list[PlannedAttempt]]:
    """Return the event that starts the attempts, and the decision and the prompt's material for each
    attempt.

    `material` is what a single agent would get. `itemised` is the verdict on the snapshot that the turn
    starts from, with a finding for each failure. `tree` holds that snapshot's files.
    """
    by_place = shares.group_failures(itemised, state.start.folder)
    cluster_finder = ClusterFinder(itemised, tree, state.start.folder)
    assigned = assign_attempts(state, decision.agent, by_place, cluster_finder.cluster_failures)
    attempt_budget, planned = divide_budget(state, len(assigned)), []
    for number, share in enumerate(assigned, 1):
        assignment = share.assignment
        own = replace(
            material, attempt=AttemptBrief(number, len(assigned), assignment, attempt_budget.tokens)
        )
        if not assignment.approach:
            narrowed = shares.keep_only_failures(itemised, share.failures, with_unnamed=number == 1)
            own = replace(
                own, failures=share.failures, share=narrowed, patches=_sort_patches(own.patches, share)
            )
        # Pass on a cost limit only if one applies to this agent. The default `max_cost` does not apply to a
        # subscription, but an agent that is given a limit would enforce it all the same.
        has_own_limit = compute_cost_left(state.spec.budget, state, assignment.agent) is not None
        cost_left = attempt_budget.cost if has_own_limit else None
        own_decision = replace(decision, agent=assignment.agent, cost_left=cost_left)
        planned.append(PlannedAttempt(own_decision, own))
    assignments = tuple(share.assignment for share in assigned)
    return AttemptsStarted(turn=decision.turn, agent=decision.agent, assignments=assignments), planned


def _sort_patches(patches: Sequence[RevertedPatch], share: Share) -> list[RevertedPatch]:
    """Put first the patches that are about this share, because the prompt has room for only a few."""
    places = {*share.assignment.places, *(failure.path for failure in share.failures)}

    def is_unrelated(patch: RevertedPatch) -> bool:
        step = patch.step
        was_given = step.candidate.assignment.places if step.candidate else ()
        return places.isdisjoint((*was_given, *(step.end.changes if step.end else ())))

    return sorted(patches, key=is_unrelated)


def copy_starting_notes(folder: RunFolder, start: AttemptsStarted) -> None:
    """Save the notes that the attempts start from, and a copy for each. An attempt that writes none keeps its copy."""
    notes = read_untrusted(folder.notes, NOTES_LIMIT) or b""
    folder.locate_starting_notes(start.turn).write_bytes(notes)
    for number in range(1, len(start.assignments) + 1):
        folder.locate_notes(start.turn, number).write_bytes(notes)
