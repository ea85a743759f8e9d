"""A `.git` folder for a checkout's own tools. Shearpin writes it, and never reads it or runs git in it.

It borrows its objects and has no remote, so nothing done in it reaches the user or the store.
"""

import os
import shutil
from pathlib import Path

from shearpin.system.files import remove

BRANCH = "refs/heads/shearpin-workspace"
_CONFIG = """\
[core]
\trepositoryformatversion = {version}
\tbare = false
[commit]
\tgpgSign = false
[gc]
\tauto = 0
[user]
\tname = Shearpin workspace
\temail = shearpin@localhost
"""


def write_facade(checkout: Path, source: Path, commit: str, index: Path) -> None:
    """Replace the checkout's `.git` with one at `commit`, on the objects of the git directory `source`."""
    folder = checkout / ".git"
    remove(folder)
    for part in ("objects/info", "refs/heads", "info"):
        (folder / part).mkdir(parents=True)
    sha256 = len(commit) > 40
    extensions = "[extensions]\n\tobjectformat = sha256\n" if sha256 else ""
    (folder / "config").write_text(_CONFIG.format(version=int(sha256)) + extensions)
    (folder / "objects/info/alternates").write_bytes(os.fsencode(source / "objects") + b"\n")
    (folder / "HEAD").write_text(f"ref: {BRANCH}\n")
    (folder / BRANCH).write_text(f"{commit}\n")
    copies = {index: "index", source / "user-refs": "packed-refs", source / "shallow": "shallow"}
    for original, name in (copies | {source / "info/exclude": "info/exclude"}).items():
        if original.exists():
            # With its time, by which git knows which entries of an index it may trust.
            shutil.copy2(original, folder / name)
