"""This module keeps what the hook knows of a checkout and its conversations, in the state folder.

A host is an interactive agent that runs the hook, and a boundary is a rule that its work must not break. The records
are named tuples, since an unchanged tree must be answered sooner than pydantic can be imported.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.errors import MachineError, NewerFormatError
from shearpin.hook.command_line import HookChecks
from shearpin.hook.history import GitPosition
from shearpin.system import folders, home

VERSION = 1
_VERSION_KEY = "shearpin-hook"
_SECONDS_BETWEEN_TRIES = 0.02


class HookResult(NamedTuple):
    """What the judge said of a tree. Each finding is one line of redacted text."""

    reference: str
    tree: str
    boundaries: tuple[str, ...] = ()
    """The rules that the work breaks, such as the rule against removing a test."""
    failures: tuple[str, ...] = ()
    """The tests and checks that passed at the reference, and fail now."""
    warnings: tuple[str, ...] = ()
    not_judged: str = ""
    """Why the checks gave no answer."""
    is_partial: bool = False
    """True if the next stop should judge this tree again."""

    @property
    def objections(self) -> tuple[str, ...]:
        return (*self.boundaries, *self.failures)


class RefusedFile(NamedTuple):
    """A version of a file that broke a boundary. It stays refused if a stash or a branch brings it back."""

    path: str
    blob: str
    """It is empty for a file that was deleted."""
    commit: str
    """The commit that the refused work began from.

    The refusal applies only on branches that contain this commit. On any other branch, the same version
    of the file must have come from elsewhere.
    """


class HookState(NamedTuple):
    root: str
    reference: str
    """The tree that the agent's work is compared with."""
    seen: str
    """The tree of the user's files in the hook's latest snapshot."""
    position: GitPosition
    """Where HEAD and the branches were when the reference was last brought up to date."""
    unconsented: str = ""
    """The reference as it was without the changes that a person has consented to. It is emptied once a tree passes."""
    checks: Mapping[str, HookChecks] = {}
    """The checks of each host, for when the reference has no settings file that gives them."""
    found_empty: Mapping[str, list[list[str]]] = {}
    """For each host, the key paths of the objects and lists in its settings that were empty before `install`.

    `uninstall` removes what it leaves empty, except for these.
    """
    refused: tuple[RefusedFile, ...] = ()
    result: HookResult | None = None
    told: HookResult | None = None
    """The refusal that the person was told of when the agent could not be sent back again."""
    has_said_no_checks: bool = False

    @property
    def current_result(self) -> HookResult | None:
        """The result on the files that were last seen, or None if they have yet to be judged."""
        if self.result and (self.result.reference, self.result.tree) == (self.reference, self.seen):
            return self.result
        if self.seen == self.reference and not self.unconsented:
            return HookResult(self.reference, self.seen)
        return None

    def edit_references(self, edit: Callable[[str], str]) -> "HookState":
        """Return the state with the same edit made to the tree `reference` and, if there is one, to `unconsented`."""
        edited = self._replace(reference=edit(self.reference))
        if self.unconsented:
            return edited._replace(unconsented=edit(self.unconsented))
        return edited


class HookConversation(NamedTuple):
    is_open: bool = False
    """True from a prompt until the agent has stopped. An interrupted turn stays open, since no host reports it."""
    start_tree: str = ""
    """The user's files at the prompt, if the hook saw them."""
    blocks: int = 0
    """The number of times that the agent has been sent back in this turn."""
    has_run_out: bool = False
    """True if the turn ended while still refused, because the agent could not be sent back again."""
    answered_at: float = 0
    transcript: str = ""


def locate_hooks_folder() -> Path:
    return Path(home.locate_state_folder(), "hooks")


class HookFolder:
    """The folder in which the hook keeps the state, snapshots and verdicts of one checkout."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = locate_hooks_folder() / digest(os.fsencode(root), length=16)
        self.state_file = self.path / "state.json"
        self.store = self.path / "store.git"
        self.index = self.path / "seen.index"
        """A git index of the tree that was last seen."""
        self.verdicts = self.path / "verdicts"
        self._conversations = self.path / "conversations"

    def exists(self) -> bool:
        return self.state_file.exists()

    @contextmanager
    def lock(self, find_deadline: Callable[[], float] = lambda: float("inf")) -> Iterator[None]:
        """Hold the lock on the state and the store. Raise `TimeoutError` if it is not free by the deadline."""
        with open(folders.make_private(self.path) / "lock", "a") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.time() > find_deadline():
                    raise TimeoutError("another call of the hook is still judging this checkout")
                time.sleep(_SECONDS_BETWEEN_TRIES)
            yield

    def load(self) -> HookState | None:
        return read_state(self.state_file)

    def save(self, state: HookState) -> None:
        _write(self.state_file, state)

    def load_conversation(self, name: str) -> HookConversation:
        return _read_conversation(self._locate_conversation(name))

    def save_conversation(self, name: str, conversation: HookConversation) -> None:
        """Each conversation has a file of its own, so that a prompt need not wait for the lock."""
        folders.make_private(self.path)
        self._conversations.mkdir(exist_ok=True)
        _write(self._locate_conversation(name), conversation)

    def list_conversations(self) -> dict[Path, HookConversation]:
        return {path: _read_conversation(path) for path in self._conversations.glob("*.json")}

    def has_open_turn(self) -> bool:
        return any(conversation.is_open for conversation in self.list_conversations().values())

    def _locate_conversation(self, name: str) -> Path:
        return self._conversations / f"{digest(name, length=16)}.json"


def read_state(path: Path) -> HookState | None:
    try:
        fields = _read(path)
        if fields is None:
            return None
        fields["position"] = GitPosition(**_lists_to_tuples(fields["position"]))
        fields["checks"] = {
            host: HookChecks(**_lists_to_tuples(checks)) for host, checks in fields["checks"].items()
        }
        fields["refused"] = tuple(RefusedFile(**file) for file in fields["refused"])
        for key in ("result", "told"):
            fields[key] = fields[key] and HookResult(**_lists_to_tuples(fields[key]))
        return HookState(**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MachineError(
            f"{path} is damaged; delete its folder to start from the files as they are"
        ) from None


def _read_conversation(path: Path) -> HookConversation:
    try:
        return HookConversation(**_read(path) or {})
    except (ValueError, KeyError, TypeError):
        # The turn counts as open, so that nothing is taken for the person's work by mistake.
        return HookConversation(is_open=True)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        fields = dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    version = fields.pop(_VERSION_KEY)
    if version > VERSION:
        raise NewerFormatError(f"{path} has format {version}, and this reads {VERSION}; upgrade Shearpin")
    return fields


def _lists_to_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def _write(path: Path, record: HookState | HookConversation) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps({_VERSION_KEY: VERSION} | _to_plain(record)))
    partial.replace(path)


def _to_plain(value: Any) -> Any:
    """Turn each named tuple into an object, which `json` would write as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _to_plain(inner) for key, inner in value.items()}
    if isinstance(value, tuple | list):
        return [_to_plain(inner) for inner in value]
    return value
