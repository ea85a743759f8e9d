"""These tests check that each row keeps its own run and result, however a person edits the document."""

import itertools
import random
from collections import Counter

import pytest

from shearpin.queue.claims import Claim, reconcile
from shearpin.queue.rows import parse_queue

HEAD = ["| Problem | Check | State | Result |", "|-|-|-|-|"]


class Loop:
    """The loop's side, with the document in memory."""

    def __init__(self, *rows, head=HEAD):
        self.head, self.rows, self.claims, self.taken = head, list(rows), [], []
        self._ids = (f"r-{number}" for number in itertools.count(1))

    def look(self):
        now = reconcile(parse_queue("\n".join([*self.head, *self.rows]), "T.md"), self.claims)
        self.rows, self.claims = now.text.split("\n")[2:], now.claims
        return now.open_rows

    def start(self):
        if not (due := self.look()):
            return False
        run = next(self._ids)
        self.claims.append(Claim(id=run, wordings=(due[0].wording,), owner=(1, ""), replaced=due[0].result))
        self.taken.append(due[0].wording.problem)
        self._change(lambda claim: claim.mark_started(run))
        return True

    def finish(self, passed=True):
        self._change(
            lambda claim: claim.mark_ended(passed, f"Run {claim.run} did {claim.wordings[0].problem}.")
        )

    def drain(self):
        while self.start():
            self.finish()
        return self.rows

    def _change(self, change):
        self.look()
        self.claims = [change(claim) if claim.state == "running" else claim for claim in self.claims]
        self.look()


def test_each_of_two_rows_alike_gets_a_run_even_across_an_old_save():
    loop = Loop("| A | | done | |", "| A | | | |", "| A | | | |")
    old = loop.rows[:]
    loop.start()
    loop.rows = old
    loop.finish()
    assert loop.drain() == [
        "| A | | done | |",
        "| A | | awaiting verification | Run r-1 did A. |",
        "| A | | awaiting verification | Run r-2 did A. |",
    ]


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("| A | c | rejected | Run r-1 |", "| A | c | rejected | Run r-1 |"),
        ("| A | c | on hold | |", "| A | c | on hold | |"),
        ("| A | c | todo | Run r-1 |", "| A | c | awaiting verification | Run r-1 did A. |"),
        ("| A | c | running | Run r-1 ask Jo |", "| A | c | awaiting verification | Run r-1 did A. ask Jo |"),
        ("| B | c | running | Run r-1 |", "| B | c | awaiting verification | Run r-1 did A. The Problem was"),
        ("| A | d | running | Run r-1 |", "| A | d | needs human | Run r-1 did A. The Check was edited"),
    ],
)
def test_a_row_that_is_edited_during_its_run(edited, expected):
    loop = Loop("| A | c | todo | |")
    loop.start()
    loop.rows = [edited]
    loop.finish()
    assert loop.drain()[0].startswith(expected)
    assert loop.taken == ["A"]


def test_a_reworded_row_is_found_without_a_result_column():
    loop = Loop("| A | todo |", head=["| Problem | State |", "|-|-|"])
    loop.start()
    loop.rows = ["| C | |", "| B | running |"]
    loop.finish(passed=False)
    assert loop.rows == ["| C | |", "| B | needs human |"]


@pytest.mark.parametrize(
    ("saves", "taken"),
    [
        ([["| A | | todo | |"]], "A"),
        ([[], ["| A | | todo | |"]], "A"),
        ([["| A | | running | Run r-1 |"]], "A"),
        ([["| A | | todo | Run r-1 did A. |"]], "AA"),
        ([["| A | | done | Run r-1 did A. |"], ["| A | | | |"]], "AA"),
        ([["| B | | todo | Run r-1 did A. |", "| A | | awaiting verification | Run r-1 did A. |"]], "AB"),
    ],
)
def test_only_a_person_who_has_seen_the_result_gets_another_run(saves, taken):
    loop = Loop("| A | | todo | |")
    loop.drain()
    for loop.rows in saves:
        loop.drain()
    assert "".join(loop.taken) == taken
    assert all("awaiting verification" in row for row in loop.rows)


def test_a_running_row_that_nobody_claims_needs_a_person():
    loop = Loop("| A | | Running | Run x |")
    assert loop.drain()[0].startswith("| A | | needs human | It was left running")
    assert loop.rows[0].endswith("Run x |")
    assert not loop.taken


@pytest.mark.parametrize("seed", range(30))
def test_whatever_a_person_saves_no_row_is_run_twice_or_gets_the_result_of_another(seed):
    dice, names = random.Random(seed), (f"P{number}" for number in itertools.count())
    loop = Loop(*(f"| {next(names)} | | | |" for _ in range(3)))
    versions, busy = [loop.rows], False
    for _ in range(16):
        if dice.random() < 0.5:
            busy = bool(loop.finish()) if busy else loop.start()
        else:
            rows = dice.choice([loop.rows, dice.choice(versions)])[:]
            dice.shuffle(rows)
            loop.rows = rows[dice.random() < 0.3 :] + [f"| {next(names)} | | todo | |"] * dice.randrange(2)
        versions.append(loop.rows)
    loop.finish()
    problems = [row.split()[1] for row in loop.rows]
    for problem, row in zip(problems, loop.drain(), strict=True):
        assert (
            row
            == f"| {problem} | | awaiting verification | Run r-{loop.taken.index(problem) + 1} did {problem}. |"
        )
    assert max(Counter(loop.taken).values()) == 1
