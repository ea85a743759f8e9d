"""This module lets a person allow a change that the hook refuses.

A consent puts that change into the reference, which is the tree that the agent's work is compared with.
`state.seen` is the tree of the user's files now.
"""

from dataclasses import dataclass

from shearpin.core.errors import UsageError
from shearpin.hook import slow_work
from shearpin.hook.command_line import HookCall
from shearpin.hook.hook_judge import open_judge
from shearpin.hook.reference import WatchedCheckout
from shearpin.hook.state import HookFolder, HookResult, HookState


@dataclass(frozen=True)
class HookOffer:
    checkout: WatchedCheckout
    state: HookState
    host: str
    result: HookResult
    new_reference: str
    """The reference as it would be after the consent. It is unchanged if there is nothing to consent to."""


def make_offer(folder: HookFolder, *, covers_all: bool) -> HookOffer:
    """Judge the user's files, and work out what a consent would cover.

    A consent covers changes to tests and checks, as in a run. It also covers the files that a run may
    never change, because a person may well ask their agent to edit its own instructions. With
    `covers_all`, it covers every change, and the files are not judged.
    """
    state = folder.load()
    if state is None or not state.checks:
        raise UsageError("the hook has not judged this checkout; set it up with `shearpin hook install HOST`")
    # Judge by the checks of the interactive agent that was set up last.
    host = list(state.checks)[-1]
    checkout, state = slow_work.take_snapshot(folder, HookCall(host), is_persons_work=False)
    result = state.current_result
    if covers_all:
        return HookOffer(checkout, state, host, result or HookResult(state.reference, state.seen), state.seen)
    if result is None or result.is_partial:
        state = slow_work.judge(checkout, state, host)
    assert state.current_result
    reference = state.reference
    if state.current_result.boundaries:
        spec, subfolder = slow_work.load_spec(checkout, state, host), state.checks[host].folder
        with open_judge(checkout, state, spec, subfolder) as judge:
            reference = judge.propose_reference()
        paths = [
            finding.path or "" for finding in slow_work.find_changed_rules(checkout, state, spec, subfolder)
        ]
        reference = checkout.copy_files(paths, state.seen, reference)
    return HookOffer(checkout, state, host, state.current_result, reference)


def grant(offer: HookOffer) -> HookResult:
    """Move the reference, and return the result of judging the user's files against it."""
    folder, state = offer.checkout.folder, offer.state
    changes = offer.checkout.store.list_changes(state.reference, offer.new_reference)
    allowed = {(change.path, change.new) for change in changes}
    # After a consent to only part of the work, the new reference may contain tests but not the code that they
    # need. So also keep the reference from before any consent. The checks' results are compared with that
    # one.
    unconsented = ""
    if offer.new_reference != state.seen:
        unconsented = state.unconsented or state.reference
    state = state._replace(
        reference=offer.new_reference,
        unconsented=unconsented,
        refused=tuple(file for file in state.refused if (file.path, file.blob) not in allowed),
        told=None,
    )
    offer.checkout.save(state)
    # The person has reviewed the work, so a turn that they interrupted is over.
    for path, conversation in folder.list_conversations().items():
        if conversation.blocks or conversation.has_run_out:
            path.unlink()
    checkout, state = slow_work.take_snapshot(folder, HookCall(offer.host), is_persons_work=False)
    if state.current_result is None:
        state = slow_work.judge(checkout, state, offer.host)
    assert state.current_result
    return state.current_result
