"""This module writes a stub `.git` folder, for the tools that run in a workspace.

Shearpin never reads the folder or runs git in it. The stub borrows its objects and has no remote, so
nothing that is done in it reaches the user's repository or the store.
"""

import os
import shutil
from pathlib import Path

from shearpin.system.files import remove

BRANCH = "refs/heads/shearpin-workspace"
_SHA1_LENGTH = 40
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


def write_stub_git(checkout: Path, source: Path, commit: str, index: Path) -> None:
    """Replace the checkout's `.git` with a stub whose HEAD is `commit`.

    The stub borrows the objects of the git directory `source`. If that is a run's store, its file
    `user-refs` lists the user's branches and tags, and the stub gets those too.
    """
    folder = checkout / ".git"
    remove(folder)
    for part in ("objects/info", "refs/heads", "info"):
        (folder / part).mkdir(parents=True)
    config = _CONFIG.format(version=0)
    if len(commit) > _SHA1_LENGTH:
        config = _CONFIG.format(version=1) + "[extensions]\n\tobjectformat = sha256\n"
    (folder / "config").write_text(config)
    (folder / "objects/info/alternates").write_bytes(os.fsencode(source / "objects") + b"\n")
    (folder / "HEAD").write_text(f"ref: {BRANCH}\n")
    (folder / BRANCH).write_text(f"{commit}\n")
    copies = {index: "index", source / "user-refs": "packed-refs", source / "shallow": "shallow"}
    for original, name in (copies | {source / "info/exclude": "info/exclude"}).items():
        if original.exists():
            # The copy keeps the file's time, from which git knows which entries of an index it may trust.
            shutil.copy2(original, folder / name)
