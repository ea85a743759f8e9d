"""This module tells the commits that an agent may have made from those that were pulled or were already there.

The hook judges only the first kind. The others join its reference, the tree that the agent's work is compared with.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shearpin.core.errors import UsageError
from shearpin.system.git.runner import Git, GitError

_NEW_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b(?! \(initial\))"
    r"|.* \((pick|reword|edit|squash|fixup|continue|merge)\): "
    r"|.*: Merge made by "
)
"""This matches the reflog's message for a commit made here, as in `commit (amend): Fix` or `rebase (pick): Fix`."""
_MAX_REFLOG_ENTRIES = 5000
_MAX_PULLS = 20


class GitPosition(NamedTuple):
    """Where a repository's HEAD and branches were at one moment."""

    head: str
    branch: str
    tips: tuple[str, ...]
    """The commits of the branches, local and remote."""
    agent_tips: tuple[str, ...] = ()
    """The commits that the agent left on other branches. They were never judged, so `tips` omits them."""


def read_position(root: Path) -> GitPosition:
    arguments = ("HEAD", "--branches", "--remotes", "--symbolic-full-name", "HEAD", "--")
    try:
        # Git prints one line for each commit, then the branch's name, and then the `--`.
        head, *tips, branch, _ = Git.for_user_repository(root).text("rev-parse", *arguments).split("\n")
    except GitError as error:
        if "bad revision" not in str(error):
            raise
        raise UsageError(
            "this repository has no commits; make one with `git add -A && git commit -m Start`"
        ) from None
    return GitPosition(head, branch, tuple(sorted({head, *tips})))


def accept_position(old: GitPosition, now: GitPosition, *, saw_turn_start: bool = False) -> GitPosition:
    """Return the position to save, after the reference has been brought up to date with the files at `now`.

    `saw_turn_start` is True if `old` was read at the start of the turn that has just ended. Any branch
    tip that is new since then is taken to be the agent's work.
    """
    agent_tips = set(old.agent_tips)
    if saw_turn_start:
        agent_tips |= set(now.tips) - set(old.tips)
    agent_tips = agent_tips.intersection(now.tips) - {now.head}
    tips = set(now.tips) - agent_tips
    if agent_tips:
        # Keep the old tips too, because a branch that the agent has moved no longer shows where it was.
        tips.update(old.tips)
    return now._replace(tips=tuple(sorted(tips)), agent_tips=tuple(sorted(agent_tips)))


def list_outside_changes(root: Path, old: GitPosition, now: GitPosition) -> list[tuple[str, str]]:
    """Return the pulls and the switch of branch that lead from `old` to `now`, each as its old and new commit."""
    git = Git.for_user_repository(root)
    if old.head == now.head or not git.text(
        "rev-parse", "-q", "--verify", f"{old.head}^{{commit}}", ok=(0, 1)
    ):
        return []
    changes: list[tuple[str, str]] = []
    was_built_on = is_ancestor(git, old.head, now.head)
    has_switched = now.branch != old.branch and not was_built_on
    for commit in _list_trusted_commits(git, old, now.head):
        if is_ancestor(git, commit, old.head):
            # A move to an older commit could drop a test, so it counts only as a switch to a branch that
            # already existed.
            if has_switched and commit in old.tips:
                changes.append((old.head, commit))
        elif not changes and (has_switched or commit == now.head):
            changes.append((old.head, commit))
        else:
            # A merge or a rebase has kept the commits of `old`. So the outside change is only what `commit`
            # added since the two histories parted.
            changes.append((git.text("merge-base", old.head, commit, ok=(0, 1)) or old.head, commit))
    return changes


def find_start_of_work(root: Path, head: str, since: float) -> str:
    """Return the commit that was checked out before the commits that have been made here since a time."""
    git = Git.for_user_repository(root)
    # Git prints `%gd` as `HEAD@{SECONDS}`, with the time of the reflog's entry.
    entries = git.text(
        "log", "-g", f"-{_MAX_REFLOG_ENTRIES}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"
    )
    for entry in entries.splitlines():
        head, selector, message = entry.split(" ", 2)
        if not _NEW_COMMIT.match(message) or int(selector.strip("HEAD@{}")) < int(since):
            break
    return head


def is_ancestor(git: Git, commit: str, descendant: str) -> bool:
    """Return True if the history of `descendant` holds `commit`, or if `commit` no longer exists."""
    return not _list_commits(git, commit, [descendant], "-1")


def _list_trusted_commits(git: Git, old: GitPosition, head: str) -> list[str]:
    """Return the latest commits in the history of `head` that cannot contain the agent's work.

    A commit may contain that work if it was made in this repository since `old`, or descends from one
    that was.
    """
    known = (old.head, *old.tips)
    new_commits = _list_commits(git, head, known, "--parents", "--topo-order", "--reverse")
    if not new_commits:
        return [head]
    unfetched = set(_list_commits(git, head, [*known, *_list_fetched_commits(git)]))
    # A commit that the agent has pushed is on a remote's branch too, so only the reflogs show that it was made here.
    reflogs = git.text("log", "-g", f"-{_MAX_REFLOG_ENTRIES}", "--format=%H %gs", "HEAD", "--branches", "--")
    entries = (line.partition(" ") for line in reflogs.split("\n"))
    made_here = unfetched | {commit for commit, _, message in entries if _NEW_COMMIT.match(message)}
    with_local_work: set[str] = set()
    trusted: list[str] = []
    for commit, *parents in map(str.split, new_commits):
        if commit in made_here or with_local_work.intersection(parents):
            with_local_work.add(commit)
            trusted += [parent for parent in parents if parent not in with_local_work]
    if not with_local_work:
        return [head]
    if not trusted:
        return []
    latest = git.text("merge-base", "--independent", *trusted[-_MAX_PULLS:]).split()
    return [commit for commit in dict.fromkeys(trusted) if commit in latest]


def _list_fetched_commits(git: Git) -> list[str]:
    commits = git.text("rev-parse", "--remotes").split()
    fetch_head = Path(git.text("rev-parse", "--path-format=absolute", "--git-path", "FETCH_HEAD"))
    if fetch_head.is_file():
        # Each line starts with a commit's hash and a tab.
        commits += re.findall(r"^[0-9a-f]+(?=\t)", fetch_head.read_text(errors="replace"), re.MULTILINE)
    return commits


def _list_commits(git: Git, head: str, without: Iterable[str], *options: str) -> list[str]:
    """Run `git rev-list`. A commit in `without` may have been removed by `git gc`."""
    revisions = "".join([f"{head}\n", *(f"^{commit}\n" for commit in without)])
    return git.text(
        "rev-list", "--ignore-missing", *options, "--stdin", stdin=revisions.encode()
    ).splitlines()
