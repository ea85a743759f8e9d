"""This module does the hook's slow work: it takes a snapshot of a checkout whose files have changed, and has it judged.

The host is the interactive agent. The reference is the tree that its work is compared with, and
`state.seen` is the tree of the latest snapshot.
"""

from contextlib import suppress

from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.hook.checks import build_spec, find_checks
from shearpin.hook.command_line import HookCall, HookChecks
from shearpin.hook.hook_judge import open_judge
from shearpin.hook.hosts import HOSTS
from shearpin.hook.objections import format_finding
from shearpin.hook.reference import WatchedCheckout
from shearpin.hook.settings_file import find_entry
from shearpin.hook.state import HookFolder, HookResult, HookState
from shearpin.judging.boundaries.config import load_boundary_config
from shearpin.judging.boundaries.paths import find_forbidden_paths
from shearpin.judging.diff import Diff
from shearpin.judging.verdict_store import VerdictStore, forget_verdicts
from shearpin.system.git.stored_tree import StoredTree


def examine_start(folder: HookFolder, call: HookCall) -> None:
    checkout, state = take_snapshot(folder, call, is_persons_work=True)
    checkout.save(state)


def examine_stop(folder: HookFolder, call: HookCall) -> None:
    checkout, state = take_snapshot(folder, call, is_persons_work=False)
    if state.current_result and not (state.current_result.is_partial or state.current_result.failures):
        checkout.save(state)
    else:
        judge(checkout, state, call.host)


def take_snapshot(
    folder: HookFolder, call: HookCall, *, is_persons_work: bool
) -> tuple[WatchedCheckout, HookState]:
    """Take a snapshot, bring the reference up to date, and settle which checks the host's work is judged by."""
    state = folder.load()
    known_checks = state.checks.get(call.host) if state else None
    checkout = WatchedCheckout(folder, (known_checks or call.checks).folder)
    state = checkout.update(state, is_persons_work=is_persons_work)
    # Take the checks from the host's settings file as the reference has it. The hook's own arguments name
    # checks too, but an agent can edit those, so they are used only if no checks are known yet.
    host = HOSTS[call.host]
    entry = find_entry(StoredTree(checkout.store, state.reference).text(host.settings_file), host, "stop")
    checks = entry.call.checks if entry else known_checks
    if checks is None and call.checks != HookChecks():
        checks = call.checks
    if checks is None:
        with suppress(UsageError):
            checks = find_checks(folder.root, "")
    if checks:
        state = state._replace(checks={**state.checks, call.host: checks})
    return checkout, state


def judge(checkout: WatchedCheckout, state: HookState, host: str) -> HookState:
    """Judge the files that were last seen. Save the state with the result, and return it."""
    if host not in state.checks:
        return _pass_without_checks(checkout, state, host)
    subfolder = state.checks[host].folder
    unjudged = HookResult(state.reference, state.seen, is_partial=True)
    checkout.save(state._replace(result=unjudged))
    # Forget old verdicts, because these files may have failed only for lack of a package
    # that is now installed.
    forget_verdicts(checkout.folder.verdicts, trees_to_keep=(state.unconsented or state.reference,))
    spec = load_spec(checkout, state, host)
    # Save the findings that need no check first, in case the checks miss the deadline.
    boundaries = tuple(map(format_finding, find_changed_rules(checkout, state, spec, subfolder)))
    state = state._replace(result=unjudged._replace(boundaries=boundaries))
    checkout.folder.save(state)
    with open_judge(checkout, state, spec, subfolder) as hook_judge:
        state = hook_judge.judge()
        checkout.folder.save(state)
    return state


def load_spec(checkout: WatchedCheckout, state: HookState, host: str) -> Spec:
    return build_spec(checkout.repo.root, StoredTree(checkout.store, state.reference), state.checks[host])


def find_changed_rules(
    checkout: WatchedCheckout, state: HookState, spec: Spec, subfolder: str
) -> list[Finding]:
    """Return a finding for each file that has changed and may not, such as the spec or the hook's settings."""
    diff = Diff(StoredTree(checkout.store, state.reference), StoredTree(checkout.store, state.seen))
    config = load_boundary_config(spec, checkout.repo.root, subfolder, copy_folder=None)
    return list(find_forbidden_paths(diff, config, VerdictStore(checkout.folder.verdicts).read_by_products()))


def _pass_without_checks(checkout: WatchedCheckout, state: HookState, host: str) -> HookState:
    """Accept the files of a repository that has no checks.

    Say so only once, because as a plugin of Claude Code the hook runs in every repository.
    """
    result = HookResult(state.seen, state.seen)
    if not state.has_said_no_checks:
        advice = f'name one, as in `shearpin hook install {host} --done "make test"`'
        result = result._replace(not_judged=f"no check was found here; {advice}")
    state = state._replace(reference=state.seen, result=result, has_said_no_checks=True)
    checkout.save(state)
    return state
