"""This module says what a person can consent to in a run. The report and the `consent` command both ask it.

That is either a refused turn's proposal, which is its exact changes to tests and checks, or dropping one
of the exam's hidden tests. An attempt is one of several calls of an agent in one turn.
"""

from dataclasses import dataclass

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.consent.proposal import ChangeListing, Proposal
from shearpin.core.exam.result import ShownTest
from shearpin.core.goal.status import get_task_list, is_goal_met
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import NO_VERDICT, Verdict

_MAX_OFFERS = 4


@dataclass(frozen=True)
class Offer:
    """One thing to consent to: either a turn's proposal, or dropping the exam's test that the turn fails."""

    turn: int
    proposal: Proposal | None = None
    exam_test: ShownTest | None = None
    attempt: int | None = None
    """The dropped attempt that made the proposal, or None if the turn's own work made it."""

    @property
    def name(self) -> str:
        return name_work(self.turn, self.attempt)


class PendingConsent(Record):
    """A refused change to tests or checks that awaits a person, as scripts see it."""

    turn: int
    attempt: int | None = omitted_by_default(None)
    """The dropped attempt that made the change. The JSON omits this if the turn's own work made it."""
    command: str
    refused: tuple[str, ...]
    """What the turn was refused for changing. Each item is a test's id or, failing that, a path."""
    listing: ChangeListing

    @property
    def name(self) -> str:
        return name_work(self.turn, self.attempt)


def list_offers(state: RunState) -> list[Offer]:
    """Return what awaits a person's consent. The first offer is the one that `consent` takes without `--turn`."""
    if state.review or state.start.origin.batch:
        return []
    steps: list[Step] = []
    for step in reversed(list_standing_refusals(state)):
        # A later refusal for the same tests takes the place of an earlier one.
        if not any(_get_refused(step) <= _get_refused(later) for later in steps):
            steps.append(step)
    if disputed := _find_disputed_turn(state):
        steps.append(disputed)
    steps.sort(key=lambda step: step.number, reverse=True)
    works = [(step.number, step.attempt) for step in steps[:_MAX_OFFERS]]
    # Also offer to drop an exam test that the best step fails. Skip this if the best step is still the
    # baseline (step 0) and there are other offers. A feature's exam is meant to fail at the baseline, so that
    # failure is no reason to doubt the test.
    if state.best or not works:
        works.append((state.best, None))
    return list(filter(None, (find_offer(state, turn, attempt) for turn, attempt in works)))


def find_offer(state: RunState, turn: int, attempt: int | None = None) -> Offer | None:
    """Return what a person could consent to in one turn or dropped attempt, even if the run has moved on since."""
    step = state.get_work(turn, attempt)
    if step.result == "reverted" and step.proposal:
        if any((consent.turn, consent.attempt) == (turn, attempt) for consent in state.consents):
            return None
        return Offer(turn, proposal=step.proposal, attempt=attempt)
    if attempt is not None:
        return None
    # A verdict has an exam result only if everything else in it passes.
    test = step.verdict.exam.shown if step.verdict and step.verdict.exam else None
    if test is None or test.id_to_drop in state.exam.dropped_ids:
        return None
    if turn == state.best or step.result in ("reverted", "held"):
        return Offer(turn, exam_test=test)
    return None


def format_command(state: RunState, offer: Offer) -> str:
    command = f"shearpin consent {state.start.run}"
    if list_offers(state)[:1] == [offer]:
        return command
    if offer.attempt:
        return f"{command} --turn {offer.turn} --attempt {offer.attempt}"
    return f"{command} --turn {offer.turn}"


def find_pending_consent(state: RunState) -> PendingConsent | None:
    """Return the latest refusal that a person could still lift with a consent, if there is one."""
    for offer in list_offers(state):
        if offer.proposal:
            return PendingConsent(
                turn=offer.turn,
                attempt=offer.attempt,
                command=format_command(state, offer),
                refused=offer.proposal.refused,
                listing=offer.proposal.listing,
            )
    return None


def list_standing_refusals(state: RunState) -> list[Step]:
    """Return the turns and attempts that were refused for a change to tests or checks, and that the run may still need."""
    refusals = (step for step in state.list_work() if step.proposal and step.result == "reverted")
    return [step for step in refusals if not _is_answered(state, step) and not _is_overtaken(state, step)]


def _is_answered(state: RunState, step: Step) -> bool:
    """Return whether a person has since consented to a change of the same tests."""
    return any(
        step.number <= consent.latest_turn
        and _get_refused(step) <= _get_refused(state.get_work(consent.turn, consent.attempt))
        for consent in state.consents
    )


def _is_overtaken(state: RunState, step: Step) -> bool:
    """Return whether a refused change is no longer needed.

    That is so if a later turn, without the change, met the goal or made the refused tests pass. It is
    also so if a later turn became the best, and a person has asked for changes since the refusal.
    """
    best = state.steps[state.best].verdict
    if state.best < step.number or best is None:
        return False
    is_finished = is_goal_met(state) and not get_task_list(state).open_count
    if is_finished or step.number <= state.turns_before_request:
        return True
    fixed = _list_failing(state.steps[step.parent].verdict or NO_VERDICT) - _list_failing(best)
    return _get_refused(step) <= fixed


def _find_disputed_turn(state: RunState) -> Step | None:
    """Return the turn whose exam result the builder may be disputing, if there is one.

    That is the latest turn that changed a file, provided that it was reverted or held, made no proposal,
    and the builder has an open question. `find_offer` then checks that the turn failed a test of the
    exam.
    """
    step = next((step for step in reversed(state.turns) if step.result != "unchanged"), None)
    if state.question and step and step.result in ("reverted", "held") and not step.proposal:
        return step
    return None


def _get_refused(step: Step) -> set[str]:
    if step.proposal is None:
        return set()
    return set(step.proposal.refused)


def _list_failing(verdict: Verdict) -> set[str | None]:
    return {finding.subject for check in verdict.results for finding in check.failures}
