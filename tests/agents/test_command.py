import os
import subprocess

import pytest

from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Turn
from shearpin.core.usage import Usage


@pytest.fixture
def turn(tmp_path):
    return Turn("run", 1, tmp_path / "workspace", tmp_path, {"WORD": "hello"})


@pytest.fixture
def transcript(turn):
    return CommandAgent("true").transcript(turn)


def test_it_runs_through_the_shell(turn):
    launch = CommandAgent('read who && echo "$WORD $who"').launch(turn)
    assert subprocess.check_output(launch.argv, env=launch.env, input=b"you\n") == b"hello you\n"


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (b'{"tokens": 12, "cost": 0.5}', Usage(tokens=12, cost=0.5)),
        (b'{"tokens": 12.0}', Usage(tokens=12)),
        (b'{"cost": 0}', Usage(cost=0)),
        (b'\xef\xbb\xbf{"tokens": 12}\r\n', Usage(tokens=12)),
        ('{"tokens": 12}'.encode("utf-16"), Usage(tokens=12)),
        (b'{"tokens": -1, "cost": 2}', Usage(cost=2)),
        (b'{"tokens": true, "cost": NaN}', Usage()),
        (b'{"tokens": 1e30, "cost": Infinity}', Usage()),
        (b'{"tokens": "12", "cost": null}', Usage()),
        (b'{"tokens": 12, "co', Usage()),
        (b"[12]", Usage()),
        (b"\xff\x00\xfe", Usage()),
        (b"", Usage()),
        pytest.param(b'{"tokens": %s}' % (b"9" * 5000), Usage(), id="long number"),
        pytest.param(b"[" * 50_000, Usage(), id="deep"),
    ],
)
def test_the_usage_file(report, expected, turn, transcript):
    turn.usage.write_bytes(report)
    transcript.finish(None)
    assert transcript.usage() == expected


def test_a_pipe_in_place_of_the_usage_file_does_not_block(turn, transcript):
    os.mkfifo(turn.usage)
    assert transcript.usage() == Usage()


def test_a_figure_once_seen_never_goes_down(turn, transcript):
    for report in ('{"tokens": 50, "cost": 1}', "{", '{"tokens": 0, "cost": 2}'):
        turn.usage.write_text(report)
        transcript.usage()
    turn.usage.unlink()
    assert transcript.usage() == Usage(tokens=50, cost=2)


def test_its_words_are_made_safe_and_decide_nothing(transcript):
    transcript.feed(b"\x1b[31mNot logged in\x1b[0m\ncaf\xc3", stderr=False)
    transcript.feed(b"\xa9 \x1b]0;title\x07closed\n\n", stderr=True)
    transcript.finish(1)
    assert transcript.activity == "café closed"
    assert transcript.last_words == "Not logged in\ncafé closed"
    assert transcript.fatal is None
