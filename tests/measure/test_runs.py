"""Whole runs with `[measure]`, through the command line."""

import json
import os
import re
import signal
from collections import Counter

import pytest
from project import need_sandbox, put, turns, wait_for

import shearpin

OFF = ("--sandbox", "off")


def shrink(size):
    return f"head -c {size} /dev/zero > bundle"


def read_events(project, kind):
    (journal,) = project.state.glob("runs/*/journal.jsonl")
    lines = journal.read_text().split("\n")[1:-1]
    return [event for event in map(json.loads, lines) if event["type"] == kind]


@pytest.mark.slow
def test_only_a_proven_gain_is_kept_and_the_report_comes_from_new_pairs(noisy):
    agent = turns(
        "echo 200 > cost; echo Halved the work",
        "echo 100 > cost; touch broken",
        "echo 300 > cost; echo Tried a tree",
        "sed -i.old 's/0.98/0.1/' bench.sh; rm *.old",
        "echo 1+ > cost",
    )
    run = noisy.run(agent, "--max-turns", 6, *OFF)
    assert (run.code, run.json["cause"]) == (0, "gain-confirmed"), run.err
    assert run.results == ["kept", "reverted", "reverted", "reverted", "reverted", "unchanged"]
    assert [run.rules(2), run.rules(4)] == [{"keep-failed"}, {"benchmark-changed"}]
    assert "made the figure worse" in run.json["turns"][2]["why"]
    figure = run.json["measure"]
    low, high = figure["interval"]
    assert 0.47 < low <= figure["gain"] <= high < 0.53 and figure["unit"] == "ms" and figure["pairs"] == 20
    assert figure["gain"] == pytest.approx(1 - figure["best"] / figure["baseline"])
    assert re.search(r"\d ms → [\d.]+ ms", noisy.shearpin("status").out)
    assert noisy.changed(run) == ["cost"] and noisy.areas() == []

    samples = [line.split() for line in (noisy.out / "samples").read_text().splitlines()]
    failed_seed = next(seed for seed, cost in samples if cost == "1+")
    samples = [sample for sample in samples if sample[0] != failed_seed]
    pairs = list(zip(samples[::2], samples[1::2], strict=True))
    assert all(first[0] == second[0] for first, second in pairs)
    assert len({first[0] for first, _ in pairs}) == len(pairs)
    orders = Counter((first[1], second[1]) for first, second in pairs)
    assert orders["400", "400"] == 8 and orders["400", "200"] + orders["200", "400"] == 7 + 20
    assert min(orders["400", "200"], orders["200", "400"]) >= 8
    assert "100" not in {cost for _, cost in samples}

    for words in (
        "the noise of one sample is",
        "can be detected",
        "a verdict takes about",
        "● kept  ○ reverted",
    ):
        assert words in run.err
    prompt = noisy.prompt(6)
    assert "% worse: Tried a tree" in prompt and "% better: Halved the work" in prompt
    assert "Do not change the benchmark or its data: bench.sh" in prompt
    assert noisy.shearpin("report", "--html", noisy.out / "page.html").code == 0
    page = (noisy.out / "page.html").read_text()
    assert "Figure by turn, in ms" in page and page.count('<line class="noise"') >= 3


def test_flags_alone_with_no_check_and_a_figure_that_should_rise(project):
    project.commit({"score": "-8\n"})
    flags = ["--measure", "cat score", "--figure", r"(\S+)", "--better", "higher", "--exact", "--target", "0"]
    agent = turns(
        "echo -9 > score", "echo -7.9 > score", "echo inf > score", "echo > score", "echo 0 > score"
    )
    run = project.shearpin("run", "Raise it", *flags, "--min-gain", "5%", "--agent-cmd", agent, "--json")
    assert (run.code, run.json["cause"]) == (0, "target-met"), run.err
    assert run.results == ["reverted", "reverted", "reverted", "reverted", "kept"]
    assert "less than min_gain" in run.json["turns"][1]["why"] and run.rules(3) == run.rules(4) == {
        "no-figure"
    }
    figure = run.json["measure"]
    assert (figure["baseline"], figure["best"], figure["gain"], figure["interval"]) == (-8, 0, 1, [1, 1])


@pytest.mark.slow
def test_a_done_check_is_repaired_first_and_then_guards_the_search(sized):
    # The first turn is kept as a step of the repair, although the benchmark cannot run on it.
    agent = turns("mv bundle aside", "mv aside bundle; touch fixed", f"rm fixed; {shrink(10)}", shrink(500))
    run = sized.run(agent, "--done", "test -e fixed", "--keep", "test -e loop.toml", "--target", "500", *OFF)
    assert (run.code, run.results) == (0, ["kept", "kept", "reverted", "kept"])
    assert run.json["measure"]["gain"] == 0.5


def test_a_target_that_is_met_already_calls_no_agent_and_one_that_is_missed_is_no_pass(sized):
    idle = sized.run("touch $OUT/called", "--target", "1000", *OFF)
    assert (idle.code, idle.json["cause"], idle.json["measure"]["gain"]) == (0, "nothing-to-do", 0)
    assert not (sized.out / "called").exists()
    short = sized.run(shrink(600), "--target", "500", "--patience", 1, *OFF)
    assert (short.code, short.results, short.json["measure"]["best"]) == (4, ["kept", "unchanged"], 600)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cat missing", "exited with status 1"),
        ("echo none", "printed nothing"),
        ("echo $SHEARPIN_SEED", "not exact"),
    ],
)
def test_a_baseline_without_a_sound_figure_is_a_broken_check(sized, command, words):
    run = sized.run("touch $OUT/called", "--measure", command, *OFF)
    assert (run.code, run.json["cause"], run.json["measure"]["baseline"]) == (6, "check-unusable", None)
    assert words in run.json["reason"] and not (sized.out / "called").exists()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["crash", "stop"])
def test_the_recorded_pairs_stand_and_resume_finishes_the_test(noisy, how):
    hang = 'if [ "$(grep -c " 200" $OUT/samples)" = 3 ] && [ ! -e $OUT/hung ]; then touch $OUT/hung; sleep 600; fi'
    flags = ("--measure", f"./bench.sh; {hang}", "--pairs", 6, "--max-turns", 1, *OFF)
    process = noisy.start("run", "--agent-cmd", "echo x >> $OUT/calls; echo 200 > cost", "--json", *flags)
    wait_for((noisy.out / "hung").exists)
    if how == "crash":
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    else:
        assert noisy.shearpin("stop").code == 0
        stopped = noisy.finish(process)
        assert (stopped.code, stopped.json["unjudged_turn"], stopped.json["branch"]) == (5, 1, None)
    before = [event for event in read_events(noisy, "pair-measured") if event["stage"] == "turn"]
    run = noisy.shearpin("resume", "--json")
    after = [event for event in read_events(noisy, "pair-measured") if event["stage"] == "turn"]
    assert (run.code, run.results, (noisy.out / "calls").read_text()) == (0, ["kept"], "x\n")
    assert (len(before), len(after), after[:2]) == (2, 6, before)


STORE = """
n=100
for place in {places}; do
    if [ -s $place ]; then n=1; fi
    mkdir -p $(dirname $place); echo answer > $place
done
echo $n
"""


@pytest.mark.slow
def test_no_answer_outlasts_a_sample(project):
    need_sandbox()
    files = {"bench.sh": '#!/bin/sh\neval "$(cat work)"\n', "work": "echo 100", "tracked": ""}
    project.commit(files | {".gitignore": "ignored/\nnode_modules/\n"}).write({"node_modules/old": ""})
    places = "ignored/a untracked tracked node_modules/old __pycache__/a .git/a ../../a /tmp/answer-$PPID.x /dev/shm/a"
    code = STORE.format(places=f"{places.replace('$PPID', project.base.name)} $HOME/.cache/a")
    # The agent runs its code too, and so does the check. Only the samples count.
    agent = f"{put('work', code)}; sh work; rm untracked; : > tracked"
    flags = (
        "--measure",
        "./bench.sh",
        "--figure",
        r"(\d+)",
        "--pairs",
        3,
        "--keep",
        "sh work; test -s work",
        "--max-turns",
        1,
    )
    run = project.shearpin("run", "Faster", *flags, "--agent-cmd", agent, "--json")
    assert (run.code, run.results, run.rules()) == (3, ["reverted"], set()), run.err
    assert {event["pair"]["new"]["figure"] for event in read_events(project, "pair-measured")} == {100}


@pytest.mark.slow
def test_a_held_out_workload_gives_the_final_figure_and_is_hidden(sized):
    need_sandbox()
    (sized.base / "workload").write_text("#!/bin/sh\nwc -c < other\n")
    sized.commit({"other": "y" * 100})
    flags = ("--held-out", "sh {hidden}", "--hidden", "../workload", "--max-turns", 1)
    fitted = sized.run(f"{shrink(500)}; cat {sized.base}/workload > $OUT/seen", *flags)
    assert (fitted.code, fitted.results, fitted.json["measure"]["gain"]) == (3, ["kept"], 0)
    assert (sized.out / "seen").read_text() == ""
    honest = sized.run(f"{shrink(500)}; head -c 80 /dev/zero > other", *flags)
    assert (honest.code, honest.json["measure"]["gain"], honest.json["measure"]["held_out"]) == (0, 0.2, True)


@pytest.mark.slow
def test_wall_time_and_peak_memory_are_taken_from_outside(project):
    program = "import time\nheld = b'x' * {}\ntime.sleep({})\nprint({})\n"
    project.commit({"work.py": program.format(10**7, 0.3, 42)})
    flags = ("--measure", "python -IS work.py", "--pairs", 3, "--max-turns", 1, *OFF)
    agent = put("work.py", program.format(10**7, 0, 41))
    run = project.shearpin("run", "Faster", *flags, "--second", "peak memory", "--agent-cmd", agent, "--json")
    assert (run.code, run.rules(), run.json["measure"]["unit"]) == (3, {"work-skipped"}, "s")
    samples = [event["pair"]["old"] for event in read_events(project, "pair-measured")]
    assert all(sample["figure"] >= 0.3 and sample["second"] > 10 for sample in samples)
    assert "each turn gets 3 pairs" in run.err


def test_the_judge_command_wants_a_gain_or_the_target(sized):
    def judge(*flags):
        result = sized.shearpin("judge", "--json", *OFF, *flags)
        return (
            result.code,
            [finding["rule"] for finding in result.json["findings"]],
            result.json["measure"]["best"],
        )

    assert judge() == (1, ["no-gain"], 1000)
    assert judge("--target", "1000") == (0, [], 1000)
    sized.write({"bundle": "x" * 700})
    assert judge() == (0, [], 700)
    assert judge("--target", "600") == (1, ["target-missed"], 700)
    assert judge("--target", "800", "--held-out", "wc -c < loop.toml")[:2] == (1, ["no-gain"])


@pytest.mark.slow
def test_a_standing_loop_holds_a_figure(sized):
    spec = (
        sized.root / "loop.toml"
    ).read_text() + "target = 1000\n[repeat]\nevery = '1h'\nmax_turns_per_day = 5\n"
    sized.commit({"loop.toml": spec})
    green = sized.run(shrink(999), "--once", *OFF)
    assert (green.code, green.json["turns"]) == (0, [])
    sized.commit({"bundle": "x" * 1003})
    red = sized.run(shrink(999), "--once", *OFF)
    assert (red.code, red.results, red.json["cause"]) == (0, ["kept"], "target-met"), red.err
    assert "the figure is 1,003, which misses the target of 1,000" in red.err


@pytest.mark.slow
def test_the_python_api_and_a_request_for_changes(sized, monkeypatch):
    for name, value in sized.env.items():
        monkeypatch.setenv(name, value)
    agent = {"command": turns(shrink(400), "echo why > NOTES")}
    measure = {"run": "wc -c < bundle", "figure": r"(\d+)", "exact": True, "target": 500}
    spec = shearpin.Spec(goal="Smaller", agent=agent, measure=measure, sandbox="off")
    run = shearpin.run(spec, cwd=sized.root)
    assert (run.outcome, run.measure.gain, run.turns[0].measure.outcome) == ("passed", 0.6, "gain")
    again = sized.shearpin("resume", "-m", "Explain it", "--json")
    assert (again.code, again.results, again.json["measure"]["gain"]) == (0, ["kept", "kept"], 0.6)


@pytest.mark.slow
def test_a_consented_turn_is_measured_and_its_gain_passes(sized):
    test = "import os\ndef test_size():\n    assert os.path.getsize('bundle') == 1000\n"
    sized.commit({"test_size.py": test})
    agent = f"{shrink(400)}; {put('test_size.py', test.replace('1000', '400'))}"
    assert sized.run(agent, "--keep", "pytest -q", "--max-turns", 1, *OFF).results == ["reverted"]
    run = sized.shearpin("consent", "--yes", "--json")
    assert (run.code, run.json["measure"]["gain"]) == (0, 0.6)
    assert run.json["reason"].endswith("(exact); your consent is recorded")


@pytest.mark.slow
def test_init_writes_a_template_that_the_audit_can_try(noisy):
    written = noisy.shearpin(
        "init", "measure", "--force", "--done", "test -s cost", "--agent", "claude", "--json"
    )
    assert (written.code, written.json["checks"]) == (0, ["test -s cost"])
    assert shearpin.load(noisy.root / "loop.toml").measure.run == "sh bench.sh"
    assert "can be detected" in noisy.shearpin("audit", "--probe").out


@pytest.mark.parametrize("flag", ["--measure", "--prepare"])
def test_max_time_ends_a_sample_or_a_build_that_would_outlast_it(sized, flag):
    run = sized.run("true", flag, "sleep 600; cat bundle", "--max-time", "2s", *OFF)
    assert (run.code, run.json["cause"], run.json["turns"]) == (3, "max-time", [])
