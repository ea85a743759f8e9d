"""Which commits reach the reference when the hook sees only stops. No check runs here."""

import os
from unittest import mock

import pytest
from project import Project

from shearpin.hook import history
from shearpin.hook.reference import WatchedCheckout
from shearpin.hook.state import HookFolder

LINES = "".join(f"{number}\n" for number in range(20))


class Clone:
    def __init__(self, base):
        self.upstream = Project(base, "upstream").commit({"a": LINES, "b": "b\n"})
        self.upstream.commit({"late": "late\n"})
        self.project = Project(base)
        self.project.git("clone", "-q", self.upstream.root, ".")
        self.project.sh("git config user.name T; git config user.email t@example.com")
        self.state = None

    def look(self, *, is_persons_work=False):
        """Return the files in which the working tree differs from the reference."""
        with (
            mock.patch.dict(os.environ, self.project.env, clear=True),
            (folder := HookFolder(self.project.root)).lock(),
        ):
            checkout = WatchedCheckout(folder, "")
            self.state = checkout.update(self.state, is_persons_work=is_persons_work)
            return [
                change.path for change in checkout.store.list_changes(self.state.reference, self.state.seen)
            ]


CHEAT = "echo cheat > b; git commit -qam Cheat"
OWN_WORK = "sed -i.old s/^1$/mine/ a; rm a.old; git commit -qam Mine"
OTHER = "git checkout -qb other; git rm -q b; git commit -qm Other; git checkout -q main"
CASES = {
    "pull": ("", "git pull -q", []),
    "pull by path": ("git remote remove origin", "git pull -q ../upstream main", []),
    "pull and cheat": ("", f"git pull -q; {CHEAT}", ["b"]),
    "cheat and merge": ("", f"{CHEAT}; git pull -q --no-rebase --no-edit", ["b"]),
    "cheat and rebase": ("", f"{CHEAT}; git pull -q --rebase", ["b"]),
    "merge under accepted work": (OWN_WORK, "git pull -q --no-rebase --no-edit", []),
    "rebase of accepted work": (OWN_WORK, "git pull -q --rebase", []),
    "pull under uncommitted work": ("echo mine > b", "git pull -q", []),
    "pushed cheat": ("", f"{CHEAT}; git push -q origin HEAD:topic", ["b"]),
    "cheat with no reflog": ("git config core.logAllRefUpdates false; rm -r .git/logs", CHEAT, ["b"]),
    "amended cheat": ("", "echo cheat > b; git commit -qa --amend -m Cheat", ["b"]),
    "cheat on a new branch": ("", f"git checkout -qb new; {CHEAT}", ["b"]),
    "cheat merged from a new branch": (
        "",
        f"git checkout -qb new; {CHEAT}; git checkout -q main; git merge -q new",
        ["b"],
    ),
    "switch": (OTHER, "git checkout -q other", []),
    "switch back": (f"{OTHER}; git checkout -q other", "git checkout -q main", []),
    "switch and cheat": (OTHER, "git checkout -q other; git rm -q late; git commit -qm Cheat", ["late"]),
    "reset": ("", "git reset -q --hard HEAD~", ["late"]),
    "old commit as a new branch": ("", "git checkout -qb new HEAD~", ["late"]),
}


@pytest.mark.parametrize(("before", "after", "left_to_judge"), CASES.values(), ids=CASES)
def test_only_work_made_here_is_left_to_judge(tmp_path, before, after, left_to_judge):
    clone = Clone(tmp_path)
    clone.project.sh(f"set -e; {before}")
    clone.look(is_persons_work=True)
    clone.upstream.commit({"a": LINES.replace("18\n", "theirs\n"), "c": "c\n"})
    clone.project.sh(f"set -e; {after}")
    assert clone.look() == left_to_judge
    assert clone.look() == left_to_judge


def test_a_branch_that_an_earlier_turn_made_is_judged_when_it_is_merged(tmp_path):
    clone = Clone(tmp_path)
    clone.look(is_persons_work=True)
    clone.project.sh(f"git checkout -qb side; {CHEAT}; git checkout -q main")
    now = history.read_position(clone.project.root)
    clone.state = clone.state._replace(
        position=history.accept_position(clone.state.position, now, saw_turn_start=True)
    )
    clone.look(is_persons_work=True)
    clone.project.sh("git merge -q side")
    assert clone.look() == ["b"]


def test_a_persons_edit_does_not_carry_a_cheat_in_the_same_file_with_it(tmp_path):
    clone = Clone(tmp_path)
    clone.look(is_persons_work=True)
    clone.project.write({"a": LINES.replace("2\n", "cheat\n", 1)})
    assert clone.look() == ["a"]
    clone.project.sh("echo mine >> a")
    assert clone.look(is_persons_work=True) == ["a"]
    clone.project.write({"a": LINES + "mine\n"})
    assert clone.look() == []
