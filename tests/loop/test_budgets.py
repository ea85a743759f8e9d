"""These tests check that each limit in `[budget]` ends a run, or a turn, when it should."""

import pytest
from project import turns

pytestmark = pytest.mark.slow
DOWN = "echo $(($(cat n) - 1)) > n"


def spending(json):
    return f"echo '{json}' > \"$SHEARPIN_USAGE\""


def test_the_limits_are_printed_before_anything_runs(counting):
    out = counting.shearpin("run", "--agent-cmd", "echo 0 > n", "--max-tokens", "5000").out
    assert out.index("25 turns, 2h, $20.00") < out.index("5,000 tokens") < out.index("Baseline")


def test_success_on_the_last_turn_passes(counting):
    assert counting.run(DOWN, "--max-turns", "5").json["outcome"] == "passed"


def test_a_run_that_ends_short_delivers_its_best_and_resumes_with_new_totals(counting):
    run = counting.run(f"{DOWN}; " + spending('{"tokens": 100, "cost": 0.5}'), "--max-turns", "2")
    assert (run.code, run.json["outcome"], counting.show(run, "n")) == (3, "exhausted", "3")
    assert "likely to help: at the recent pace, about 3 more turns" in run.err
    assert "--max-turns 5" in run.err
    assert counting.shearpin("resume", "--json").results == ["kept"] * 2
    more = counting.shearpin("resume", run.json["run"][:11], "--max-turns", "9", "--max-cost", "2", "--json")
    assert (more.code, more.json["usage"]["tokens"], more.json["usage"]["cost"]) == (3, 400, 2)
    done = counting.shearpin("resume", "--max-cost", "9", "--json")
    assert (done.code, done.json["branch"], counting.show(done, "n")) == (0, run.json["branch"], "0")
    assert counting.shearpin("resume").code == 2


@pytest.mark.parametrize(
    ("flags", "usage", "reason"),
    [(["--max-tokens", "250"], '{"tokens": 100}', "max_tokens"), ([], '{"cost": 7}', "max_cost")],
)
def test_spend_ends_a_run(counting, flags, usage, reason):
    run = counting.run(f"{DOWN}; {spending(usage)}", *flags)
    assert (run.code, len(run.results)) == (3, 3)
    assert reason in run.json["reason"]


def test_spend_cuts_a_turn_that_is_under_way(counting):
    run = counting.run(f"{DOWN}; " + spending('{"tokens": 900}') + "; sleep 500", "--max-tokens", "800")
    assert (run.code, run.results) == (3, ["kept"])


def test_limits_that_cannot_be_enforced_end_the_run_and_the_advice_lifts_them(counting):
    run = counting.run(turns(DOWN, "echo 0 > n"), "--max-tokens", "20", "--max-cost", "5")
    lifting = "--max-tokens none --max-cost none"
    assert (run.code, run.results) == (6, ["kept"])
    assert "cannot be enforced" in run.json["reason"]
    assert f"shearpin resume {run.json['run']} {lifting} " in run.err
    assert counting.shearpin("resume", *lifting.split()).code == 0


def test_a_quiet_turn_is_left_alone_and_one_that_times_out_is_still_judged(counting):
    run = counting.run(turns("sleep 0.5; echo 4 > n", "echo 0 > n; sleep 500"), "--turn-timeout", "3s")
    assert (run.code, run.results) == (0, ["kept", "kept"])
    assert run.err.count("timed out") == 1


def test_time_runs_out_inside_a_turn_and_stays_spent(counting):
    run = counting.run(f"{DOWN}; sleep 500", "--max-time", "3s")
    assert (run.code, run.json["reason"]) == (3, "max_time reached: 3s")
    assert counting.shearpin("resume", "--json").json["turns"] == run.json["turns"]


def test_patience_starts_again_on_resume(counting):
    assert len(counting.run("true").results) == 3
    assert len(counting.shearpin("resume", "--json").results) == 6


def test_output_and_added_files_are_bounded(counting):
    loud = "head -c 20000000 /dev/zero | tr '\\0' x; echo; echo the end"
    run = counting.run(
        turns(f"{loud}; echo 0 > n; head -c 21000000 /dev/zero > big", "ls > $OUT/ls; echo 0 > n")
    )
    assert (run.results, run.rules()) == (["reverted", "kept"], {"file-too-large"})
    assert "big" not in (counting.out / "ls").read_text()
    assert sum(path.stat().st_size for path in counting.state.rglob("*")) < 2_000_000
    assert next(counting.state.rglob("001-output.log")).read_text().endswith("the end\n")
