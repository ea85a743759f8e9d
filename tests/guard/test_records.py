"""What a guard's record says of its command and of its messages."""

import pytest

from shearpin.guard.events import GuardEvent
from shearpin.guard.names import outline_command
from shearpin.guard.post_mortem import build_post_mortem


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["Bot", "run", "--token", "hunter", "S3cret", "--port", "80"], "Bot run --token … --port 80"),
        (["bot", "--prefix", "", "S3cret"], "bot --prefix …"),
        ([], ""),
    ],
)
def test_only_the_plain_words_of_a_command_are_kept(command, shown):
    assert outline_command(command) == shown


def test_a_failure_that_is_told_in_the_next_minute_hides_nothing_that_was_withheld_then():
    log = [GuardEvent("sent", 59), GuardEvent("failed", 61), GuardEvent("withheld", 62)]
    assert [rate.withheld for rate in build_post_mortem(log).rates] == [0, 1]
