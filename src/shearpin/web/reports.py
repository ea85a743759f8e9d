"""This module renders the report of a run or a guard, with the forms that act on it. `report_process.py` runs it.

The diff of a turn is rendered only when a person opens that turn, so a long run costs little more than a short one.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.errors import ShearpinError, UsageError
from shearpin.guard.folder import GuardFolder
from shearpin.loop.review.run_secrets import make_run_redactor
from shearpin.loop.run_folder import RunFolder
from shearpin.system.redactor import Redactor
from shearpin.views.file_groups import FileGroups
from shearpin.views.html.diffs import DiffRenderer
from shearpin.views.html.guard import gather_guard_values
from shearpin.views.html.run import gather_run_values
from shearpin.web.access import hide_memory
from shearpin.web.choices import explain_unconfined, list_choices
from shearpin.web.followed_run import load_run
from shearpin.web.rendering import render


def render_run(name: str) -> str:
    folder, (state, run, revision) = RunFolder(name), load_run(name)
    redact, notes = make_run_redactor(state, folder.store).freeze(), folder.read_notes()
    values = gather_run_values(
        state, run, folder.store, folder.verdicts, notes, redact, with_turn_diffs=False
    )
    if run.outcome == "running":
        # A live run's only remark is its phase, which `present.html` shows sooner.
        values["remarks"] = []
    values |= {"choices": list_choices(state, run), "revision": revision, "refusal": explain_unconfined()}
    return render("live_run.html", redact, **values)


def render_diff(name: str, kind: str, turn: int, attempt: int | None = None) -> str:
    """Render a turn's or an attempt's own diff or, if `kind` is "consent", what a consent to it would cover."""
    folder, state = RunFolder(name), load_run(name).state
    step = state.steps[turn] if 0 < turn < len(state.steps) else None
    if step and attempt is not None:
        step = next((each for each in step.attempts if each.attempt == attempt), None)
    if step is None or step.end is None:
        raise UsageError(f"{name_work(turn, attempt).capitalize()} has not ended, so it has no diff yet.")
    trees = state.find_snapshot_as_seen_by(step.parent, turn=turn).tree, step.end.snapshot.tree
    if kind == "consent" and step.proposal:
        trees = step.proposal.old_tree, step.proposal.new_tree
    redact = make_run_redactor(state, folder.store).freeze()
    (diff,) = DiffRenderer(folder.store, redact, FileGroups(state).rank).render_diffs([trees])
    return render("one_diff.html", redact, diff=diff, store=str(folder.store.path))


def render_guard(name: str) -> str:
    folder = GuardFolder(name)
    guard = folder.load_status()
    redact = Redactor(os.environ, Path(guard.repo or ".")).freeze()
    return render("live_guard.html", redact, **gather_guard_values(guard, list(folder.read_log())))


_FUNCTIONS: dict[str, Callable[..., str]] = {"run": render_run, "diff": render_diff, "guard": render_guard}


def main() -> None:
    """Answer each line of JSON on standard input with one on standard output."""
    hide_memory()
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            reply = {"html": _FUNCTIONS[function](*arguments)}
        except (ShearpinError, OSError) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
