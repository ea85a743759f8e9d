"""This module renders a run's view: its report with the forms that act on it, and what it is doing now.

The diff of a turn is rendered only when a person opens that turn, so a long run costs little more than a short one.
"""

import time
from functools import lru_cache, partial

from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.errors import UsageError
from shearpin.core.run_descriptions import describe_phase, name_result
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.report_inputs import make_report_redactor, read_notes
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.status_row import build_status_row
from shearpin.system.process import live_runs
from shearpin.views.file_groups import FileGroups
from shearpin.views.html.diffs import DiffRenderer
from shearpin.views.html.run import gather_run_values
from shearpin.web.actions import explain_unconfined
from shearpin.web.choices import list_choices
from shearpin.web.followed_run import RunStatus, load_run, stamp_run
from shearpin.web.rendering import Part, render


def load_report(name: str) -> Part:
    status = _load_status(name, stamp_run(name)[:-1])
    unconfined = live_runs.list_unconfined() if list_choices(status.state, status.run).is_open else []
    stamp = status.revision, status.run.outcome, len(status.run.steers), unconfined
    return Part(stamp, partial(_render_report, RunFolder(name), status, unconfined))


@lru_cache(4)
def _load_status(name: str, _stamp: object) -> RunStatus:
    return load_run(name)


def _render_report(folder: RunFolder, status: RunStatus, unconfined: list[str]) -> str:
    state, run, revision = status
    redact, notes = make_report_redactor(folder, state).redact, read_notes(folder)
    values = gather_run_values(
        state, run, folder.store, folder.verdicts, notes, redact, with_turn_diffs=False
    )
    if run.outcome == "running":
        # A live run's only remark is its phase, which `load_present` shows sooner.
        values["remarks"] = []
    refusal = explain_unconfined(unconfined) if unconfined else ""
    return render(
        "live_run.html",
        redact,
        **values,
        choices=list_choices(state, run),
        revision=revision,
        refusal=refusal,
    )


def load_present(name: str) -> Part:
    """Return the part that says what a live run is doing, and what it has spent. It is quick to render."""
    # The time that has passed is on show, so a live run's part changes each second.
    second = int(time.time()) if live_runs.is_running(name) else 0
    return Part((stamp_run(name), second), partial(_render_present, RunFolder(name)))


def _render_present(folder: RunFolder) -> str:
    state, run, _ = load_run(folder.id)
    if run.outcome != "running":
        return ""
    _, phase = describe_phase(state)
    return render(
        "present.html",
        state=state,
        run=run,
        phase=phase,
        activity=ActivityFile(folder).read(),
        progress=build_status_row(state, run).progress,
        last_turn=next((step for step in reversed(state.turns) if step.result), None),
        limited_cost=get_cost_against_limit(state.spec.budget, state),
        name_result=name_result,
    )


def render_diff(name: str, kind: str, turn: int) -> str:
    """Render a turn's own diff or, if `kind` is "consent", the changes that a consent to the turn would cover."""
    folder, state = RunFolder(name), load_run(name).state
    step = state.steps[turn] if 0 < turn < len(state.steps) else None
    if step is None or step.end is None:
        raise UsageError(f"Turn {turn} has not ended, so it has no diff yet.")
    trees = state.snapshot(step.parent).tree, step.end.snapshot.tree
    if kind == "consent" and step.proposal:
        trees = step.proposal.old_tree, step.proposal.new_tree
    redact = make_report_redactor(folder, state).redact
    (diff,) = DiffRenderer(folder.store, redact, FileGroups(state).rank).render_diffs([trees])
    return render("one_diff.html", redact, diff=diff, store=str(folder.store.path))
