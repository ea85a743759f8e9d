import pytest
from click.testing import CliRunner
from views.histories import NOON, guard

from shearpin.cli.report import command
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_start import find_flood_start
from shearpin.guard.folder import GuardFolder
from shearpin.views.html.rate_chart import build_rate_charts


def chat(kind, *seconds, **more):
    return [GuardEvent(kind, NOON + second, "discord", "1", **more) for second in seconds]


def test_a_post_mortem_has_the_cause_the_trips_the_timeline_and_what_was_withheld(page):
    log = [*chat("sent", 0, 1, 2), *chat("breaker", 3), *chat("withheld", 3, 4, text="Bye\u202e!")]
    made = page(guard([*log, GuardEvent("stop", NOON + 5, why="too many")], outcome="stopped"))
    assert (made.text("h1"), made.texts("figure", "header")) == ("Stopped", ["3", "2", "0 of 0", "0"])
    assert "The bot posted in a loop of its own" in made.text("next")
    assert [trip["class"] for trip in made.find("trip")] == ["trip breaker", "trip stop"]
    assert made.texts("b", "timeline") == ["breaker", "withheld", "stop"]
    assert made.texts("words", "withheld") == ["ByeU+202E!"] * 2
    assert "discord no traffic" in made.text("footer")


def test_a_quiet_guard_has_no_chart(page):
    made = page(guard([GuardEvent("started", NOON)]))
    assert made.texts("h2") == ["Likely cause", "Timeline", "Safeguards"]


def test_a_long_log_shows_its_latest_entries_and_says_so(page, monkeypatch):
    monkeypatch.setattr("shearpin.views.html.guard._MAX_ENTRIES", 2)
    made = page(run := guard([chat("withheld", n, text=str(n))[0] for n in range(4)]))
    assert made.texts("words", "withheld") == ["2", "3"]
    assert (
        made.text("notice") == f"2 earlier messages not shown. All of them: shearpin report {run} --withheld"
    )


def test_the_rate_is_over_any_minute_and_a_burst_in_a_long_log_keeps_its_height():
    burst = [*chat("sent", 58, 59, 60), *chat("failed", 60.5), *chat("sent", 61), *chat("breaker", 62)]
    log = [*chat("sent", -3_000_000), *burst, *chat("withheld", 62), *chat("sent", 200)]
    close, whole = build_rate_charts(log)
    assert (close.peak, whole.peak) == (4, 4)
    # On a scale of four, three that were sent reach a quarter from the top.
    assert ("V25" in close.sent, "V0" in close.sent, "V0" in close.tried) == (True, False, True)
    assert close.trips["breaker"][0] < 75 < whole.trips["breaker"][0]


def test_after_a_restart_all_counts_cover_the_whole_log_and_the_flood_has_its_start(page):
    flood = [*chat("sent", 100, 101, 102, 103), *chat("breaker", 104), *chat("withheld", *range(104, 110))]
    log = [GuardEvent("started", NOON), *chat("sent", 20, 70), *flood, GuardEvent("started", NOON + 900)]
    folder = GuardFolder(run := guard(log))
    folder.save(folder.load_status().with_counts_of([]))
    made = page(run)
    assert (made.texts("figure", "header")[:2], made.texts("a", "nav")[2]) == (["6", "6"], "Withheld 6")
    assert made.find("time", "header")[0]["datetime"] == "2027-01-15T12:01:40+00:00"
    terminal = CliRunner().invoke(command, [run]).output
    for expected in ("6 messages sent, 6 withheld", "in 2 starts since", "The flood began on"):
        assert expected in terminal


@pytest.mark.parametrize(
    ("log", "second"),
    [
        ([*chat("sent", 0, 1)], None),
        ([*chat("sent", 0), *chat("breaker", 1), *chat("sent", 500, 501), *chat("breaker", 502)], 500),
        ([*chat("sent", *range(0, 100, 10)), *chat("breaker", 100), *chat("withheld", 100, 150)], 0),
        ([*chat("sent", 5), *chat("withheld", 6, 7), GuardEvent("stop", NOON + 7, cause="flood")], 5),
    ],
    ids=["no flood", "the latest of two", "a slow one", "duplicates"],
)
def test_a_flood_begins_with_its_first_message(log, second):
    start = find_flood_start(log)
    assert (start and start.at - NOON) == second
