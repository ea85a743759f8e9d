"""This module gives the agent the work of its reverted turns and attempts, as patches to the files that it has now.

A patch cannot reveal the exam or the held-out tests. It is made from snapshots, which lack those files.
"""

from shearpin.core.state import RunState, Step
from shearpin.loop.prompt.history import RevertedPatch
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.tree_merge import carry_change
from shearpin.system.redactor import Redactor

_MAX_TURNS = 10
"""How many of the latest reverted turns and dropped attempts are considered. A larger `parallel` raises this."""
_MAX_PATHS = 500
"""How many files are compared to tell whether a later turn has reapplied a reverted turn's work."""
_PATCH_OPTIONS = ("--patch", "--binary", "--full-index")


def make_patches(state: RunState, store: SnapshotStore, redactor: Redactor) -> list[RevertedPatch]:
    """Return a patch for each reverted turn or dropped attempt that has something to add to `head`, the latest first."""
    head_snapshot = state.snapshot(state.head)
    head = head_snapshot.tree
    reverted = [step for step in state.list_work() if step.result == "reverted"]
    patches = []
    offered_trees = {head}
    for step in reversed(reverted[-max(_MAX_TURNS, state.spec.parallel) :]):
        old, new = _find_starting_tree(state, step), state.get_work_snapshot(step).tree
        # The tree may be missing. When a run moves to another worker of a fleet, a reverted turn that added a
        # secret is left behind.
        if store.git.text("cat-file", "--batch-check", stdin=new.encode()).endswith("missing"):
            continue
        merged = carry_change(store, old, new, onto=head_snapshot)
        if merged:
            old, new = head, merged
        elif _is_mostly_reapplied(store, state, step, head, old, new):
            continue
        if new in offered_trees or _is_only_what_was_refused(store, state, step, old, new):
            continue
        offered_trees.add(new)
        content = _redact_added_lines(store.diff(old, new, *_PATCH_OPTIONS), redactor)
        patches.append(RevertedPatch(step, content, has_conflicts=merged is None))
    return patches


def _find_starting_tree(state: RunState, step: Step) -> str:
    """Return the tree that a reverted turn's work began from. That work includes any held turns that led to it."""
    parent = state.steps[step.parent]
    while parent.result == "reverted":
        parent = state.steps[parent.parent]
    return state.find_snapshot_as_seen_by(parent.number, turn=step.number).tree


def _is_only_what_was_refused(store: SnapshotStore, state: RunState, step: Step, old: str, new: str) -> bool:
    """Return True if later turns have reapplied a turn's work, except for the files that broke a boundary."""
    assert step.verdict
    refused = {finding.path for finding in step.verdict.violations}
    remaining = {change.path for change in store.list_changes(old, new)}
    original = store.list_changes(_find_starting_tree(state, step), state.get_work_snapshot(step).tree)
    return remaining <= refused and len(remaining) < len(original)


def _is_mostly_reapplied(
    store: SnapshotStore, state: RunState, step: Step, head: str, old: str, new: str
) -> bool:
    """Return True if `head` already contains most of the line changes that a reverted turn made.

    The caller has found that the turn's patch conflicts with `head`. If most of its changes are there,
    the likely cause is that a later turn applied the patch and then corrected it.
    """
    assert step.verdict
    if step.attempt and step.number == len(state.turns):
        # No agent has been offered this attempt's patch yet. If `head` has the same lines, another attempt
        # wrote them independently.
        return False
    refused = {finding.path for finding in step.verdict.violations}
    paths = [change.path for change in store.list_changes(old, new) if change.path not in refused]
    work = _list_changed_lines(store, old, new, paths)
    missing = work & _list_changed_lines(store, head, new, paths)
    return len(missing) * 2 < len(work)


def _list_changed_lines(store: SnapshotStore, old: str, new: str, paths: list[str]) -> set[bytes]:
    """Return the lines that are added or removed, each with its sign. Without `paths`, all files count."""
    patch = store.git("--literal-pathspecs", "diff-tree", "-r", "-U0", old, new, "--", *paths[:_MAX_PATHS])
    lines = patch.split(b"\n")
    return {
        line for line in lines if line.startswith((b"+", b"-")) and not line.startswith((b"+++ ", b"--- "))
    }


def _redact_added_lines(patch: bytes, redactor: Redactor) -> bytes:
    """Redact only what the patch adds. Its other lines must match the agent's files, or it would not apply."""
    secrets = redactor.find(patch.decode(errors="replace"))
    if not secrets:
        return patch
    # A secret of several lines, such as a private key, is replaced line by line. The longest lines go first.
    parts = sorted({part.lstrip("+").encode() for secret in secrets for part in secret.splitlines()}, key=len)
    lines = patch.split(b"\n")
    for number, line in enumerate(lines):
        if line.startswith(b"+"):
            for part in filter(None, reversed(parts)):
                lines[number] = lines[number].replace(part, b"[redacted]")
    return b"\n".join(lines)
