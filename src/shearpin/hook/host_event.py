"""This module reads the JSON that the host (an interactive agent) sends, and finds the checkout that it is about."""

import json
import os
import select
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from shearpin.hook.hosts import EVENT_KINDS, EventKind, Host
from shearpin.hook.state import HookFolder

_STANDARD_INPUT = 0
_SECONDS_TO_WAIT = 2
_MAX_BYTES = 50_000_000
_CHUNK_BYTES = 1 << 20


class HostEvent(NamedTuple):
    kind: EventKind | None
    """It is None for an event that the hook does not listen to."""
    conversation: str
    folders: tuple[str, ...]
    """The folders that may lie in the checkout, the likeliest first."""
    project: str = ""
    """The folder in which the person started the host. Not every host names it."""
    prompt: str = ""
    transcript: str = ""
    settings_file: str = ""
    source: str = ""
    """The cause of the event, such as `compact` for a session's start or `project_settings` for a change of settings.
    """
    is_continuation: bool = False
    """True if the host says that a hook has already sent the agent back in this turn."""
    was_aborted: bool = False
    has_background_agents: bool = False


def read_input() -> bytes:
    """Read standard input until it ends, or until a host that never closes it has gone quiet."""
    data = bytearray()
    with suppress(OSError):
        while len(data) < _MAX_BYTES and select.select([_STANDARD_INPUT], [], [], _SECONDS_TO_WAIT)[0]:
            if not (chunk := os.read(_STANDARD_INPUT, _CHUNK_BYTES)):
                break
            data += chunk
    return bytes(data)


def parse_event(data: bytes, default_kind: EventKind) -> HostEvent:
    """Read an event. Unreadable input counts as an event with no details, so that the work is still judged."""
    fields: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        # Given bytes, `json` recognises a byte-order mark and UTF-16.
        parsed = json.loads(data)
        if isinstance(parsed, dict):
            fields = parsed

    def get_text(*names: str) -> str:
        return next((value for name in names if (value := fields.get(name)) and isinstance(value, str)), "")

    def get_list(name: str) -> list[Any]:
        value = fields.get(name)
        return value if isinstance(value, list) else []

    name = get_text("hook_event_name")
    project = os.environ.get("CLAUDE_PROJECT_DIR", "")
    folders = (get_text("cwd"), *get_list("workspace_roots"), project, ".")
    tasks = [task for task in get_list("background_tasks") if isinstance(task, dict)]
    return HostEvent(
        kind=EVENT_KINDS.get(name) if name else default_kind,
        conversation=get_text("conversation_id", "session_id", "sessionId"),
        folders=tuple(folder for folder in folders if isinstance(folder, str) and os.path.isdir(folder)),
        project=project,
        prompt=get_text("prompt"),
        transcript=get_text("transcript_path", "transcriptPath"),
        settings_file=get_text("file_path"),
        source=get_text("source"),
        is_continuation=bool(fields.get("stop_hook_active") or fields.get("loop_count")),
        was_aborted=get_text("status") in ("aborted", "error"),
        has_background_agents=any(task.get("type") not in ("shell", "monitor") for task in tasks),
    )


def find_checkout(event: HostEvent, host: Host) -> Path | None:
    """Return the root of the checkout to judge. The agent may have moved to a submodule, or out of the project."""
    roots = [root for folder in event.folders for root in _list_enclosing_checkouts(folder)]
    if event.project:
        # The agent may be in a stranger's repository that it has cloned, whose checks nobody has agreed to run.
        own = set(map(_locate_git_folder, _list_enclosing_checkouts(event.project)))
        roots = [root for root in roots if _locate_git_folder(root) in own or HookFolder(root).exists()]

    for root in roots:
        if (root / host.settings_file).exists() and root != Path.home():
            return root
        if HookFolder(root).exists() or _is_linked_worktree(root):
            return root
    return roots[0] if roots else None


def _list_enclosing_checkouts(folder: str) -> Iterator[Path]:
    start = Path(os.path.realpath(folder))
    for path in (start, *start.parents):
        if os.path.isfile(path / ".git") or os.path.isfile(path / ".git/HEAD"):
            yield path


def _is_linked_worktree(root: Path) -> bool:
    """Tell a worktree from a submodule, which has a `.git` file too."""
    return (root / ".git").is_file() and _follow_git_file(root).parent.name == "worktrees"


def _locate_git_folder(root: Path) -> Path:
    """Return the git folder that all the worktrees of a repository share."""
    folder = _follow_git_file(root)
    return folder.parents[1] if _is_linked_worktree(root) else folder


def _follow_git_file(root: Path) -> Path:
    """Return a checkout's own git folder. The `.git` of a worktree is a file, `gitdir: REPOSITORY/worktrees/NAME`."""
    path = root / ".git"
    if path.is_file():
        path = root / os.fsdecode(path.read_bytes()).removeprefix("gitdir:").strip()
    return path.resolve()
