"""This module renders the list of every run, standing loop and guard.

The entries that wait for a person come first.
"""

import time
from functools import lru_cache
from typing import NamedTuple

from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.web.catalogue import Catalogue
from shearpin.web.entries import ListEntry
from shearpin.web.rendering import Part, render

INITIAL_ENTRIES_PER_GROUP = 10
"""How many entries a group shows until a person asks for more. What is live is always shown."""
_BLOCKING_NEEDS = ("answer", "consent")
_GROUP_BY_KIND = {"run": "earlier", "loop": "loops", "guard": "guards"}
_TITLES = {
    "waiting": "Waiting for you",
    "running": "Running",
    "loops": "Standing loops",
    "guards": "Guards",
    "earlier": "Earlier runs",
}


class EntryGroup(NamedTuple):
    id: str
    title: str
    total: int
    shown: list[ListEntry]


def load_overview(catalogue: Catalogue, limit: int = INITIAL_ENTRIES_PER_GROUP, seconds: float = 0.2) -> Part:
    stamp = (*catalogue.refresh(seconds), live_runs.is_latched(), limit)
    return Part(stamp, lambda: _render(catalogue, *stamp))


@lru_cache(2)
def _render(catalogue: Catalogue, _revision: int, unread: int, is_latched: bool, limit: int) -> str:
    """Render the list.

    `_revision` is used only as part of the cache's key. `is_latched` means that `stop --all` is in force.
    """
    members: dict[str, list[ListEntry]] = {group: [] for group in _TITLES}
    for entry in catalogue.list_entries():
        members[_choose_group(entry)].append(entry)
    # A run that is blocked on a person comes before those that only await a review.
    members["waiting"].sort(key=lambda entry: entry.need not in _BLOCKING_NEEDS)
    groups = []
    for group, entries in members.items():
        shown = [entry for index, entry in enumerate(entries) if index < limit or entry.outcome == "running"]
        if entries:
            groups.append(EntryGroup(group, _TITLES[group], len(entries), shown))
    return render(
        "overview.html",
        groups=groups,
        waiting=len(members["waiting"]),
        unread=unread,
        is_latched=is_latched,
        next_limit=limit * 10,
        format_time=lambda at: time.strftime("%d %b, %H:%M", time.localtime(at)),
    )


def _choose_group(entry: ListEntry) -> str:
    kind = home.classify_id(entry.name)
    if entry.need:
        return "waiting"
    if kind == "run" and entry.outcome == "running":
        return "running"
    return _GROUP_BY_KIND[kind]
