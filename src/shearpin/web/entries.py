"""This module turns a run, a standing loop or a guard into its entry in the page's list."""

from datetime import datetime
from typing import NamedTuple

from shearpin.core.errors import ShearpinError, UsageError
from shearpin.core.text import format_count, one_line
from shearpin.guard.folder import GuardFolder
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.status_row import build_status_row
from shearpin.standing.status import load_loop
from shearpin.standing.view import describe_day
from shearpin.system import home, status_cache
from shearpin.system.process import live_runs
from shearpin.system.status_cache import StatusRow
from shearpin.web.choices import can_accept_loop
from shearpin.web.followed_run import load_run

_MAX_REASON_BYTES = 240


class ListEntry(NamedTuple):
    name: str
    outcome: str
    title: str
    detail: str
    at: float = 0
    repo: str = ""
    facts: tuple[str, ...] = ()
    need: str = ""
    """What a person must do next, such as "review" or "answer". It is empty if nothing."""
    activity: str = ""


def load_entry(name: str) -> ListEntry | None:
    """Return None for a folder that holds nothing to show, such as that of `shearpin judge`."""
    loaders = {"run": _load_run_entry, "loop": _load_loop_entry, "guard": _load_guard_entry}
    load = loaders[home.classify_id(name)]
    try:
        return load(name)
    except (UsageError, FileNotFoundError):
        return None
    except (ShearpinError, OSError, ValueError) as error:
        return ListEntry(name, "error", "It cannot be read", one_line(str(error), 400))


def _load_run_entry(name: str) -> ListEntry:
    folder = RunFolder(name)
    if not live_runs.is_running(name):
        return _make_run_entry(name, status_cache.read(name) or folder.make_status_row())
    state, run, _ = load_run(name)
    entry = _make_run_entry(name, build_status_row(state, run))
    return entry._replace(activity="".join(ActivityFile(folder).read()[-1:]))


def _make_run_entry(name: str, row: StatusRow) -> ListEntry:
    # The cells are the columns of `shearpin status`, which shows an unknown spend as "?".
    _, outcome, review, turns, _, spend, _ = row.cells
    outcome = review if review in ("accepted", "rejected") else outcome.partition(" ")[0]
    facts = row.progress, format_count(int(turns), "turn"), "" if spend == "?" else spend
    return ListEntry(name, outcome, row.goal, row.reason, row.at, row.repo, facts, row.need)


def _load_loop_entry(name: str) -> ListEntry:
    loop = load_loop(name)
    standing, need = loop.standing, ""
    if can_accept_loop(name):
        need = "review"
    elif standing.state in ("halted", "interrupted"):
        need = "decide"
    outcome = "running" if loop.outcome == "running" else standing.state
    facts = format_count(standing.ticks, "tick"), f"today {describe_day(standing.today)}"
    at = datetime.fromisoformat(loop.started).timestamp()
    return ListEntry(
        name,
        outcome,
        one_line(loop.goal),
        one_line(loop.reason, _MAX_REASON_BYTES),
        at,
        loop.repo,
        facts,
        need,
    )


def _load_guard_entry(name: str) -> ListEntry:
    guard, need = GuardFolder(name).load_status(), ""
    if guard.latched:
        need = "release"
    elif guard.outcome in ("interrupted", "error"):
        need = "decide"
    # The guard counts the chat messages that it sent or withheld, and the model's replies that it cut short.
    counts = guard.total_counts
    facts = (
        f"{counts['sent']:,} sent",
        f"{counts['withheld']:,} withheld",
        format_count(counts["cuts"], "cut"),
    )
    title, at = one_line(guard.command or guard.url), datetime.fromisoformat(guard.started).timestamp()
    return ListEntry(
        name,
        guard.outcome,
        title,
        one_line(guard.reason, _MAX_REASON_BYTES),
        at,
        guard.repo or "",
        facts,
        need,
    )
