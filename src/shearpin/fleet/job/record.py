"""A run's record on its repository's remote: all that another worker needs to go on, under one hidden ref.

Each version is a commit whose parents are the version before and the new snapshots. Nothing is forced, so of
two attempts that start from one version, only one can ever add the next. That is the fence.
"""

import re
import time
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import Field

from shearpin.core.record import Record
from shearpin.core.standing import Memory
from shearpin.core.summary import Run
from shearpin.fleet.job.remote import PAUSES, Remote
from shearpin.system import versioned

VERSION = 1
_NOTE = "note.json"
_FILE = re.compile(r"journal\.jsonl|notes\.md|verdicts/[\w-]+\.(json|log)")


class Note(Record):
    execution: str = ""
    """The batch or tick that wrote it."""
    run: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{4}-[a-z0-9]{4}$")] | None = None
    """The run whose files are beside it."""
    result: Run | None = None
    """Once that batch or tick has finished with the repository."""
    stop: str | None = None
    """A stop that a person asked that batch or tick for, which no later attempt may undo."""
    unpushed: bool = False
    """The run has ended, and the remote did not take its branch."""
    branches: dict[str, str] = {}
    """The branch that was pushed for each run."""
    memory: Memory | None = None
    """A standing loop's."""
    acceptance: str | None = None


class RemoteRecord:
    def __init__(self, remote: Remote, series: str) -> None:
        self._remote, self._git, self.ref = remote, remote.repo.git, f"refs/shearpin/{series}"
        self._tip = remote.fetch(self.ref)
        self._parents: set[str] = set()
        self.note = self._note(self._tip) if self._tip else Note()

    @property
    def exists(self) -> bool:
        return self._tip is not None

    def files(self) -> dict[str, bytes]:
        """Those of the run. Anyone who can push may have written them, so no other name is taken."""
        assert self._tip
        names = filter(_FILE.fullmatch, self._git.fields("ls-tree", "-r", "-z", "--name-only", self._tip))
        return {name: self._git("cat-file", "blob", f"{self._tip}:{name}") for name in names}

    def latest(self) -> Note:
        """What the remote has now, after this attempt was overtaken."""
        return self._note(tip) if (tip := self._remote.fetch(self.ref)) else Note()

    def write(
        self, note: Note, files: Mapping[str, bytes], snapshots: Iterable[str], env: Mapping[str, str]
    ) -> None:
        """`env` tells git where the snapshots are. Raises `Overtaken` or `Unreachable`."""
        fresh = [commit for commit in dict.fromkeys(snapshots) if commit not in self._parents]
        parents = [*filter(None, [self._tip]), *fresh]
        text = versioned.dump(note, "fleet", VERSION)
        script = [
            f"reset {self.ref}\ncommit {self.ref}\nmark :1\n".encode(),
            f"committer Shearpin <shearpin@localhost> {int(time.time())} +0000\n".encode(),
            _data(f"The record of {note.run or 'a standing loop'}\n".encode()),
            *(f"{'merge' if n else 'from'} {commit}\n".encode() for n, commit in enumerate(parents)),
            b"deleteall\n",
            *(
                f"M 100644 inline {name}\n".encode() + _data(data)
                for name, data in {**files, _NOTE: text}.items()
            ),
            b"\nget-mark :1\n",
        ]
        commit = self._git.using(**env).text("fast-import", "--quiet", "--force", stdin=b"".join(script))
        self._remote.push(commit, self.ref, env, PAUSES if self.exists else ())
        self._tip, self.note = commit, note
        self._parents.update(fresh)

    def _note(self, tip: str) -> Note:
        data = self._git("cat-file", "blob", f"{tip}:{_NOTE}", ok=(0, 128))
        return versioned.load(
            Note, data, "fleet", VERSION, self.ref, "delete that ref, and the run starts afresh"
        )


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
