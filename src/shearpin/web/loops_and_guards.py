"""This module renders the view of a standing loop, and that of a guard."""

import os
from functools import partial
from pathlib import Path

from shearpin.guard.folder import GuardFolder
from shearpin.standing.status import load_loop
from shearpin.standing.view import describe_day
from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.system.redactor import Redactor
from shearpin.views.html.guard import gather_guard_values
from shearpin.web.actions import explain_unconfined, read_loop_revision
from shearpin.web.entries import can_accept_loop
from shearpin.web.followed_run import stamp_file
from shearpin.web.rendering import Part, render


def load_loop_view(name: str) -> Part:
    revision, unconfined = read_loop_revision(name), live_runs.list_unconfined()
    runs = stamp_file(Path(home.locate_state_folder(), "runs"))
    live = [run.run for run in live_runs.list_live_runs() if live_runs.is_running(run.run)]
    return Part((revision, unconfined, runs, live), partial(_render_loop, name, revision, unconfined))


def _render_loop(name: str, revision: str, unconfined: list[str]) -> str:
    loop = load_loop(name)
    return render(
        "live_loop.html",
        loop_run=loop,
        today=describe_day(loop.standing.today),
        can_accept=can_accept_loop(name),
        revision=revision,
        refusal=explain_unconfined(unconfined) if unconfined else "",
    )


def load_guard_view(name: str) -> Part:
    folder = GuardFolder(name)
    files = [stamp_file(folder.path / file) for file in ("guard.json", "log.jsonl", "stop")]
    return Part((files, live_runs.is_running(name)), partial(_render_guard, folder))


def _render_guard(folder: GuardFolder) -> str:
    guard = folder.load_status()
    redact = Redactor(os.environ, Path(guard.repo or ".")).redact
    return render("live_guard.html", redact, **gather_guard_values(guard, list(folder.read_log())))
