"""This module does the driver's part of a consent: it proposes one, retries the turn, and picks its reference.

A consent allows a refused turn's proposal, which is its exact changes to tests and checks. Those then
join the reference, the snapshot whose tests no turn may weaken.
"""

from shearpin.core.consent.given import list_unused_consents
from shearpin.core.consent.proposal import Proposal
from shearpin.core.events import Consented, Snapshot, TurnRetried
from shearpin.core.state import RunState
from shearpin.core.verdict import Verdict
from shearpin.judging.consent.inline_tests import take_inline_tests
from shearpin.judging.consent.listing import FOR_REPORT, list_changed_expectations
from shearpin.judging.diff import Diff
from shearpin.judging.judge import Judge
from shearpin.loop.agent_turn import shorten_hashes
from shearpin.loop.recorder import RunRecorder
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.git.tree_merge import carry_change

_MAX_REFUSED_NAMES = 50


def propose_consent(
    recorder: RunRecorder, judge: Judge, snapshot: Snapshot, verdict: Verdict
) -> Proposal | None:
    """Return what a person could consent to, if the turn was refused for a change to tests or checks."""
    state, redact = recorder.state, recorder.redactor.redact
    # A plan only adds tests, and a fleet's refused snapshots stay on its worker.
    if state.spec.is_planning or state.start.origin.batch:
        return None
    proposed = judge.propose_reference(snapshot, state.reference, verdict)
    if proposed is None:
        return None
    reference, covered_findings = proposed
    if any(consent.reference.tree == reference.tree for consent in list_unused_consents(state)):
        # A person has allowed these very files, so the cause of the refusal lies elsewhere.
        return None
    names = dict.fromkeys(finding.subject or finding.path or "the tests" for finding in covered_findings)
    trees = state.reference.tree, reference.tree
    return Proposal(
        old_tree=state.reference.tree,
        new_tree=reference.tree,
        refused=tuple(map(redact, list(names)[:_MAX_REFUSED_NAMES])),
        other_rules=tuple(
            dict.fromkeys(finding.rule for finding in verdict.violations if finding not in covered_findings)
        ),
        listing=list_changed_expectations(recorder.folder.store, *trees, FOR_REPORT, redact),
    )


def retry_turn(recorder: RunRecorder, turn: int) -> None:
    """Offer a reverted turn's work again, as a new turn on top of the work that was kept since."""
    state, store = recorder.state, recorder.folder.store
    attempt = state.attempt_to_retry
    head, work = state.snapshot(state.head), state.get_work_snapshot(state.get_work(turn, attempt))
    fork, snapshot = store.resolve_snapshot(store.git.text("merge-base", head.commit, work.commit)), work
    if fork != head:
        tree = carry_change(store, fork.tree, work.tree, onto=head)
        if tree is None:
            recorder.record(TurnRetried(original=turn, attempt=attempt, snapshot=None))
            return
        snapshot = store.commit(
            tree, head.commit, store.git.text("log", "-1", "--format=%B", work.commit) + "\n"
        )
    changes = shorten_hashes(store.list_changes(head.tree, snapshot.tree))
    recorder.record(TurnRetried(original=turn, attempt=attempt, snapshot=snapshot, changes=changes))


def find_consented_reference(state: RunState, store: SnapshotStore, turn: int) -> Snapshot | None:
    """Return the reference of an unused consent that applies to a turn, if one does."""
    original, attempt = state.steps[turn].retry_of, state.steps[turn].retried_attempt
    for consent in list_unused_consents(state):
        is_retry = original is not None and (
            (original, attempt) == (consent.turn, consent.attempt)
            or state.get_work(original, attempt).reference == consent.reference
        )
        if is_retry or _has_consented_content(store, state.snapshot(turn), consent):
            return consent.reference
    return None


def _has_consented_content(store: SnapshotStore, snapshot: Snapshot, consent: Consented) -> bool:
    """Return True if the snapshot has the tests and checks that a person consented to."""
    diff = Diff(StoredTree(store, consent.reference.tree), StoredTree(store, snapshot.tree))
    for path in consent.files.keys() & diff.changes.keys():
        # A source file may differ, as long as it has the consented inline tests.
        consented = diff.before.get(path)
        if consented is None or not consented.language.find_inline_tests(consented.root):
            return False
        if take_inline_tests(consented, diff.after.get(path)) != consented.text:
            return False
    return True
