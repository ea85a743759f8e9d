"""These tests check that changing ids and times do not hide a cycle of tool calls, and that progress is no
cycle.
"""

import random
import string
import uuid
from datetime import UTC, datetime

import pytest

from shearpin.guard.detect.tool_cycles import ToolCall, find_cycle
from shearpin.guard.reply import ModelLimits


def calls(template, count):
    dice = random.Random(template)

    def values(number):
        moment = datetime.fromtimestamp(1_798_588_000 + number * 37.123, UTC)
        return {
            "n": number,
            "size": 1_000_000 + number * 4096,
            "hex": f"{dice.getrandbits(32):08x}",
            "word": "".join(dice.choices(string.ascii_letters + string.digits, k=20)),
            "uuid": uuid.UUID(int=dice.getrandbits(128)),
            "moment": moment,
            "millis": round(moment.timestamp() * 1000),
            "took": round(dice.uniform(0, 200), 3),
            "small": dice.randrange(1, 5000),
        }

    return [ToolCall("press", "Hyper", template.format(**values(number))) for number in range(count)]


@pytest.mark.parametrize(
    "template",
    [
        '<<OUTSIDE id="{hex}">>No such key<</OUTSIDE id="{hex}">>',
        "[{hex}] No such key",
        "No such key (see req_{word})",
        "{uuid}: no such key",
        pytest.param("A line of a log.\n" * 50 + "took {took}s\n" + "Another.\n" * 50, id="long"),
        "{moment} ERROR no such key",
        "{moment:%a %b %d %H:%M:%S %Y} no such key",
        '{{"at": {millis}, "durationMs": {small}, "elapsed": {took}, "error": "no such key"}}',
        "Chunk ID: {hex}\nWall time: {took} seconds\nNo such key",
        "1 failed in {took}s ({n}m{small}ms), pid {small}",
    ],
)
def test_ids_and_times_do_not_hide_a_cycle(template):
    assert find_cycle(calls(template, 99), ModelLimits()) is None
    assert "but for ids and times" in find_cycle(calls(template, 100), ModelLimits()).why


@pytest.mark.parametrize(
    "template",
    [
        "{n}% done in {took}s",
        "Downloaded {size} bytes at {moment}",
        "Processed item{n:04}.txt, request {uuid}",
        '{{"id": {n}, "done": true}}',
        "{n} more steps",
        "Tried {n} times",
        '{{"items": {n}, "timeouts": 0}}',
    ],
)
def test_progress_beside_them_is_no_cycle(template):
    assert find_cycle(calls(template, 300), ModelLimits()) is None


def test_calls_with_other_arguments_are_no_cycle():
    batch = [call._replace(arguments=call.result) for call in calls("{uuid}", 300)]
    assert find_cycle(batch, ModelLimits()) is None
