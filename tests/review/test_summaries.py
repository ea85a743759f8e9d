"""The agent's summary, on its way into a commit's message and a draft's title."""

import re
import subprocess

import pytest
from project import put, turns, wait_for

from shearpin.core import events as ev
from shearpin.core.fold import replay
from shearpin.core.spec import Spec
from shearpin.core.turn_summaries import SUMMARY_LIMIT, choose_title, tidy_summary
from shearpin.loop.review.commit_messages import render_result_message, render_turn_message

LONG = "Split keywords.py into one module per dialect under sqlparse/dialects and keep the old imports"
HOSTILE = """fixup! Thank @ann and close #12 [skip ci]

Fixes GH-3, resolves ABC-9, closes https://github.com/acme/shop/issues/4

Co-authored-by: Ann <ann@example.com>
  signed-off-by : Bob
Shearpin-Run: another
Release-As: 9.0.0
Bug: 7
---
# ------------------------ >8 ------------------------
"""


def make_state(goal, *summaries):
    snapshot = ev.Snapshot(commit="c", tree="t")
    spec = Spec(goal=goal, done="true")
    events = [
        ev.Started(run="r", spec=spec, agent="a", repo="/r", folder="", base=snapshot, uncommitted=False)
    ]
    for turn, summary in enumerate(summaries, 1):
        events += [
            ev.TurnStarted(turn=turn),
            ev.TurnEnded(turn=turn, snapshot=snapshot, summary=summary),
            ev.Settled(turn=turn, result="reverted" if summary == "Cheat" else "kept"),
        ]
    return replay(events)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" \n\t\n", ""),
        ("---\nSigned-off-by: Ann", ""),
        ("\n\n## Add it\nWhy: asked.\n", "Add it\n\nWhy: asked."),
        ("```text\nfix: add it\n\n    code\n```", "fix: add it\n\n    code"),
        (f"Add it, e.g. CSV. {LONG}", f"Add it, e.g. CSV\n\nAdd it, e.g. CSV. {LONG}"),
        (LONG, f"Split keywords.py into one module per dialect under sqlparse/dialects…\n\n{LONG}"),
    ],
)
def test_a_summary_gets_the_form_of_a_commit_message(written, kept):
    assert tidy_summary(written) == kept


def test_a_huge_summary_is_cut():
    summary = tidy_summary("é" * 60_000)
    assert len(summary.partition("\n")[0]) == 72 and len(summary.encode()) <= SUMMARY_LIMIT


def test_a_summary_cannot_forge_a_trailer_close_an_issue_or_mention_anyone():
    summary = tidy_summary(HOSTILE)
    state = make_state("Goal", summary)
    for message in (render_turn_message(state, summary), render_result_message(state)):
        parsed = subprocess.run(
            ["git", "interpret-trailers", "--parse"], input=message, capture_output=True, text=True, cwd="/"
        )
        assert parsed.stdout == "Shearpin-Run: r\n"
        active = r"@\w|#\d|GH-3|resolves ABC|/issues/|\[skip ci|^fixup!|-by|^Release-As|another"
        assert not re.search(active, message, re.MULTILINE)
        assert "Thank @ann and close #12" in message.replace("\u200b", "")


@pytest.mark.parametrize(
    ("goal", "summaries", "title"),
    [
        ("Make the tests pass", ["Cheat", "Round the tax\n\nWhy."], "Round the tax"),
        ("# Add an export.\n\nDetails", ["Add a writer", "Document it"], "Add an export"),
        (LONG, ["Split the keywords", "Document it"], "Split the keywords"),
        (f"Add an export. {LONG}", [""], "Add an export"),
    ],
)
def test_the_title_covers_the_whole_work(goal, summaries, title):
    state = make_state(goal, *summaries)
    assert choose_title(state) == title
    message = render_result_message(state)
    assert message.startswith(f"{title}\n\n") and message.count(title) == 1 and "Cheat" not in message


def test_each_commit_has_its_own_turns_summary_redacted(counting):
    first = r'printf "\357\273\277Count to 3\r\n\r\nWith $MY_API_KEY in $PWD/n\r\n" > $SHEARPIN_SUMMARY'
    agent = turns(f"echo 3 > n; {first}", "echo 0 > n; mkfifo $SHEARPIN_SUMMARY")
    run = counting.run(agent, env={"MY_API_KEY": "k3y-0f-mine-123456"})
    log = counting.git("log", "--format=%s|%b", f"main..{run.json['branch']}")
    assert log.startswith("Count down (turn 2)|Shearpin-Run")
    assert re.search(r"^Count to 3\|With \[redacted.*\] in n$", log, re.MULTILINE)
    assert "Turn 1: Count to 3" in run.err and "summary.md" in counting.prompt(1)


@pytest.mark.slow
def test_a_summary_survives_a_crashed_supervisor(counting):
    agent = f"echo 0 > n; {put('$SHEARPIN_SUMMARY', 'Reach zero')}; touch $OUT/written; sleep 1000"
    process = counting.start("run", "--agent-cmd", agent)
    wait_for((counting.out / "written").exists)
    process.kill()
    process.wait()
    run = counting.shearpin("resume", "--json")
    assert counting.git("log", "-1", "--format=%s", run.json["branch"]) == "Reach zero"
