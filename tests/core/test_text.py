"""These tests cover durations, and the cleaning and shortening of text."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shearpin.core.durations import format_duration, parse_duration
from shearpin.core.text import head, strip_controls, tail


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("20m", 1200), ("1h30m", 5400), ("1h 30m", 5400), ("1.5h", 5400), ("2d", 172800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    "text", ["5mm", "5", "", "m", "-5m", "0s", "5ms", "1m1h", "1e3s", "nans", "400d", "5M"]
)
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_duration(text)


@given(st.text(st.one_of(st.sampled_from("\x1b[]0;m\x07\r\x9b"), st.characters())))
def test_plain_text_has_no_control_codes(text):
    assert not [
        c for c in strip_controls(text) if unicodedata.category(c) in ("Cc", "Cs") and c not in "\t\n"
    ]


def test_escape_sequences_go_whole():
    assert strip_controls("\x1b[31mred\x1b[0m \x1b]0;title\x07[bold]") == "red [bold]"


@given(st.text(), st.integers(3, 40))
def test_trimming_counts_bytes(text, limit):
    for trimmed in (head(text, limit), tail(text, limit)):
        assert len(trimmed.encode()) <= limit
        assert (trimmed == text) == (len(text.encode()) <= limit)
