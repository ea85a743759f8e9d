"""The repositories that the measures run in, and where Shearpin keeps its state meanwhile."""

import os
import subprocess

GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]


def keep_state_in(scratch, logs=None):
    (scratch / "work").mkdir()
    os.environ.update(SHEARPIN_HOME=str(scratch / "state"), SHEARPIN_WORK=str(scratch / "work"))
    # The agents and the checks write their logs there.
    os.environ["SHEARPIN_WRITABLE"] = str(logs or scratch)


def repository(root, files=0):
    """One packed commit, of so many small files, a hundred to a folder, and of a file `n` for the agent."""
    texts = {f"src/{number // 100}/{number}.txt": f"file {number}\n" * 20 for number in range(files)}
    stream = ["commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 5\nStart\n"]
    stream += (
        f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in (texts | {"n": "0\n"}).items()
    )
    subprocess.run([*GIT, "init", "-q", "-b", "main", root], check=True)
    subprocess.run(
        [*GIT, "fast-import", "--quiet", "--depth=0"], cwd=root, input="".join(stream).encode(), check=True
    )
    subprocess.run([*GIT, "reset", "-q", "--hard"], cwd=root, check=True)
    return root


def commit_all(root):
    for step in (["add", "-A"], ["commit", "-qm", "More"]):
        subprocess.run([*GIT, *step], cwd=root, check=True)
