"""This module has the parts of the view of one run, standing loop or guard, and says when each has changed.

Each part comes with a stamp: a value that is quick to get, and that changes whenever the part's markup would.
"""

import time
from functools import lru_cache, partial
from pathlib import Path

from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.run_descriptions import describe_phase, name_result
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.status_row import build_status_row
from shearpin.standing.status import load_loop
from shearpin.standing.view import describe_day
from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.web.choices import can_accept_loop, explain_unconfined, read_loop_revision
from shearpin.web.followed_run import load_run, stamp_file, stamp_run
from shearpin.web.rendering import Part, render
from shearpin.web.report_process import ReportProcess


def load_report(reports: ReportProcess, name: str) -> Part:
    kind = home.classify_id(name)
    if kind == "loop":
        return _load_loop_report(name)
    if kind == "guard":
        files = [
            stamp_file(Path(home.locate_run_folder(name), file))
            for file in ("guard.json", "log.jsonl", "stop")
        ]
        return Part((files, live_runs.is_running(name)), partial(reports.render, "guard", name))
    if live_runs.is_running(name):
        reports.keep_ready()
    stamp = _stamp_report(name, stamp_run(name)), explain_unconfined()
    return Part(stamp, partial(reports.render, "run", name))


@lru_cache(16)
def _stamp_report(name: str, _files: object) -> object:
    """Return the stamp of a run's report.

    `_files` is used only as part of the cache's key, so the run is loaded again only when its files
    change.
    """
    _, run, revision = load_run(name)
    return revision, run.outcome, len(run.steers)


def load_activity(name: str) -> Part:
    """Return the part that says what a live run is doing, and what it has spent. It is quick to render."""
    if not live_runs.is_running(name):
        return Part(None, lambda: "")
    # The time that has passed is on show, so the part changes each second.
    return Part((stamp_run(name), int(time.time())), partial(_render_present, RunFolder(name)))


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


def _load_loop_report(name: str) -> Part:
    revision, refusal = read_loop_revision(name), explain_unconfined()
    runs = stamp_file(Path(home.locate_state_folder(), "runs"))
    stamp = revision, refusal, runs, live_runs.is_running(name)
    return Part(stamp, partial(_render_loop, name, revision, refusal))


def _render_loop(name: str, revision: str, refusal: str) -> str:
    loop = load_loop(name)
    today, can_accept = describe_day(loop.standing.today), can_accept_loop(name)
    return render(
        "live_loop.html",
        loop_run=loop,
        today=today,
        can_accept=can_accept,
        revision=revision,
        refusal=refusal,
    )
