"""This module picks what a person is asked to consent to, and turns their yes into an event.

A consent allows a refused turn's proposal, which is its exact changes to tests and checks. Those then
join the reference, the snapshot whose tests no turn may weaken.
"""

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.consent.offers import Offer, find_offer, list_offers
from shearpin.core.consent.proposal import Proposal
from shearpin.core.errors import UsageError
from shearpin.core.events import Consented, ExamTestDropped
from shearpin.core.state import RunState
from shearpin.core.text import format_count
from shearpin.loop.review.branch import open_repository
from shearpin.loop.review.decisions import identify_user
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.tree_merge import carry_change


def choose_offer(state: RunState, turn: int | None, attempt: int | None = None) -> Offer:
    """Return what the person can consent to (an offer) in the given turn. Without a turn, return the run's
    first offer.

    Raise `UsageError` if there is none.
    """
    run = state.start.run
    if state.start.origin.batch:
        raise UsageError(
            f"run {run} belongs to a fleet, which takes no consent; review its branch, or submit again with --unlock"
        )
    if state.review:
        raise UsageError(f"run {run} was {state.review.review}; start a new run instead")
    if turn is not None and turn > len(state.turns):
        raise UsageError(f"run {run} has no turn {turn}; it has {format_count(len(state.turns), 'turn')}")
    if attempt is not None and turn is None:
        raise UsageError("--attempt needs --turn; add `--turn N` for the turn that the attempt belongs to")
    offer = (
        next(iter(list_offers(state)), None) if turn is None else _find_offer_in_turn(state, turn, attempt)
    )
    if offer is None:
        raise UsageError(f"run {run} has nothing to consent to: {_explain_no_offer(state, turn, attempt)}")
    return offer


def _find_offer_in_turn(state: RunState, turn: int, attempt: int | None) -> Offer | None:
    """Return the offer of one attempt of a turn.

    Without `attempt`, return the turn's own offer. If it has none, return the first offer of an attempt
    whose work was not chosen.
    """
    step = state.steps[turn]
    if attempt is not None and attempt > len(step.calls):
        count = format_count(len(step.calls), "attempt")
        raise UsageError(f"turn {turn} has no attempt {attempt}; it has {count}")
    if attempt is None:
        attempts = [None, *(dropped.attempt for dropped in step.dropped_attempts)]
    elif attempt in step.chosen or not step.attempts:
        # This attempt's work became the turn's work, so ask for the turn's own offer, which None stands for.
        attempts = [None]
    else:
        attempts = [attempt]
    return next(filter(None, (find_offer(state, turn, each) for each in attempts)), None)


def _explain_no_offer(state: RunState, turn: int | None, attempt: int | None) -> str:
    run, last = state.start.run, state.steps[-1]
    if state.turn_to_retry is not None or (last.retry_of is not None and last.result is None):
        return f"your consent is recorded already, and `shearpin resume {run}` applies it"
    step = last if turn is None else state.steps[turn]
    if attempt and step.attempts:
        step = step.list_attempts()[attempt - 1]
    name = name_work(step.number, step.attempt)
    has_consent = any(
        consent.turn == step.retry_of or (consent.turn == step.number and attempt in (None, consent.attempt))
        for consent in state.consents
    )
    if has_consent:
        problem = "your consent is recorded already"
    elif state.spec.is_planning:
        problem = "a plan may only add tests, and the run that builds it can get consent to change others"
    elif step.result == "reverted" and step.verdict and step.verdict.violations:
        rules = ", ".join(dict.fromkeys(finding.rule for finding in step.verdict.violations))
        problem = (
            f"{name} broke {rules}, but not by a change that consent can cover, which is one to "
            "unprotected tests, check settings or CI files"
        )
    elif turn is None:
        problem = "no change to a test or a check is waiting for consent, and no test of an exam is failing"
    else:
        problem = f"{name} was not reverted for a change to a test or a check, or for a test of the exam"
    return f"{problem}. `shearpin report {run}` shows the run's state"


def make_new_reference_tree(state: RunState, store: SnapshotStore, turn: int, proposal: Proposal) -> str:
    """Apply a proposal's changes to the run's current reference, and return the resulting tree.

    Another consent may have changed the reference since the proposal was made.
    """
    tree = carry_change(store, proposal.old_tree, proposal.new_tree, onto=state.reference)
    if tree is None or tree == state.reference.tree:
        raise UsageError(
            f"the tests that turn {turn} changed have changed since, with your consent; "
            f"`shearpin resume {state.start.run}` goes on from those"
        )
    return tree


def make_consent(state: RunState, store: SnapshotStore, offer: Offer) -> Consented | ExamTestDropped:
    person = identify_user(open_repository(state))
    if offer.exam_test:
        retry = None if offer.turn == state.best else offer.turn
        return ExamTestDropped(test=offer.exam_test.id_to_drop, by=person, retry=retry)
    assert offer.proposal
    old, tree = state.reference, make_new_reference_tree(state, store, offer.turn, offer.proposal)
    return Consented(
        turn=offer.turn,
        attempt=offer.attempt,
        latest_turn=len(state.turns),
        by=person,
        files={change.path: change.new for change in store.list_changes(old.tree, tree)},
        old_tree=old.tree,
        reference=store.commit(tree, old.commit, f"The tests and checks of {offer.name}, with consent\n"),
    )
