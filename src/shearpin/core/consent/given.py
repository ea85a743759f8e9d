"""This module lists and describes the consents that a person has given in a run.

If the turn that is judged again after a consent is not kept, the run's reference (the snapshot whose tests no turn may
weaken) stays as it was. The consent is then "unused", and applies to the first later turn that has the same content.
"""

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.events import Consented, Snapshot
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line


def list_unused_consents(state: RunState) -> list[Consented]:
    """Return the consents that no kept turn has used yet, the latest first."""
    return [consent for consent in reversed(state.consents) if consent.old_tree == state.reference.tree]


def find_runnable_reference(state: RunState) -> Snapshot:
    """Return a snapshot that has the reference's tests, and the code that they need.

    A reference that was made by a consent has a turn's new tests, but not that turn's source code. For such a
    reference, return the snapshot of the kept turn that used the consent.
    """
    for step in state.turns:
        if step.result == "kept" and step.reference == state.reference:
            return state.snapshot(step.number)
    return state.reference


def describe_consents(state: RunState) -> list[str]:
    """Return one plain sentence for each consent: to changed tests or checks, or to dropping a test of the exam."""
    used_references = [step.reference for step in state.turns if step.result == "kept"]
    sentences = []
    for consent in state.consents:
        files = one_line(format_list(list(consent.files), 10), 600)
        name = name_work(consent.turn, consent.attempt)
        sentence = f"{one_line(consent.by)} consented to {name}'s changes to {files}"
        if consent.reference not in used_references:
            sentence += ", but no kept turn has used that consent"
        sentences.append(f"{sentence}.")
    for event in state.exam.dropped:
        sentences.append(f"{one_line(event.by)} dropped {one_line(event.test)} from the exam.")
    return sentences
