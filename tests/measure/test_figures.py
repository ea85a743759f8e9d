"""Reading figures. The files in recorded/ are the output of pytest-benchmark 5.3.1, hyperfine 1.15.0, Go 1.26.3 and
criterion 0.3.6.
"""

from contextlib import closing
from pathlib import Path
from statistics import geometric_mean

import pytest

from shearpin.core.errors import UsageError
from shearpin.core.measuring.spec import Measure
from shearpin.judging.measuring.figures import BenchmarkRun, NoFigure, SampleReader
from shearpin.judging.measuring.known_tools import suggest_build
from shearpin.judging.patterns.pattern_search import PatternSearch
from shearpin.specfile.load import Flag, load
from shearpin.system.process.keeper import Keeper

RECORDED = Path(__file__).with_name("recorded")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    (folder / "out.json").write_text('\ufeff{"loss": 0.25}', encoding="utf-8")
    with closing(Keeper(lambda: False)) as keeper:

        def read_sample(output, baseline=None, **keys):
            reader = SampleReader(
                Measure(run="b", **keys), PatternSearch(keeper, folder, 60), reads_clock=True
            )
            return reader.read(BenchmarkRun(output, "", 1.5, 8_000_000, folder), baseline)

        yield read_sample


@pytest.mark.parametrize(
    ("name", "tool", "seconds"),
    [
        ("pytest-benchmark", "pytest-benchmark", [11.436e-6, 629.0315e-6, 1440.608e-6, 4.2225e-3]),
        ("pytest-benchmark-columns", "pytest-benchmark", [11.7812e-6]),
        ("hyperfine", "hyperfine", [0.0214, 0.0816]),
        ("hyperfine-once", "hyperfine", [0.0514]),
        ("hyperfine-json", "hyperfine", [0.03092255564]),
        ("go", "go test", [272.5e-9, 63.19e-9]),
        ("criterion", "criterion", [58.488e-6, 59.497e-9]),
        ("criterion-bencher", "criterion", [41077e-9, 88e-9]),
    ],
)
def test_a_known_tool_needs_no_figure(read, name, tool, seconds):
    sample = read((RECORDED / f"{name}.txt").read_text(encoding="utf-8"))
    assert (sample.source, sample.unit) == (tool, "s")
    assert sample.figure == pytest.approx(geometric_mean(seconds), rel=1e-6, abs=0)


def test_only_the_baseline_chooses_the_source_and_a_lost_benchmark_shows(read):
    output = (RECORDED / "go.txt").read_text()
    assert read(output, read("no timings")).figure == 1.5
    assert read(output).form != read(output.replace("BenchmarkUpper", "Upper")).form
    with pytest.raises(NoFigure, match="no timings of go test"):
        read("PASS", read(output))


@pytest.mark.parametrize(
    ("figure", "output", "value", "unit"),
    [
        (r"took ([\d.]+) ms", "took 9 ms\ntook 0.004 ms", 0.004, "ms"),
        (r"size ([\d,.]+)", "size 1,204,000.", 1_204_000, ""),
        (r"(\S+) req", "-1.5e3 req/s", -1500, "req/s"),
        (r"score ([\d.]+)", "score 9.5e-05 s", 9.5e-05, "s"),
        (r"score (\d+)", "score 3\nin 3 s", 3, ""),
        ("$.runs[-1].p95_ms", 'log\n{"runs": [\n{"p95_ms": 1}, {"p95_ms": 2.5}]}\nbye', 2.5, "ms"),
        ("runs.0", '{"runs": [7]}\n{"other": 1}', 7, ""),
        ('$["a b"]', '{"a b": "0"}', 0, ""),
        ("out.json:$.loss", "", 0.25, ""),
        ("peak memory", "", 8, "MB"),
    ],
)
def test_a_figure_from_a_pattern_or_a_path(read, figure, output, value, unit):
    sample = read(output, figure=figure)
    assert (sample.figure, sample.unit) == (value, unit)


@pytest.mark.parametrize(
    ("figure", "output"),
    [
        (r"took (\S+)", "took nan"),
        (r"took (\S+)", "took -inf"),
        (r"took (\S+)", "took 1e999"),
        (r"took (\S+)", "took 1,5"),
        (r"took (\d*)", "took "),
        ("$.a", '{"a": null}'),
        ("$.a", '{"a": true}'),
        ("$.a", '{"a": NaN}'),
        ("$.a.b", '{"a": [1]}'),
        ("$.a", "[" * 100_000),
        ("missing.json:$.a", '{"a": 1}'),
    ],
    ids=lambda text: text[:20],
)
def test_a_missing_or_non_finite_figure_is_never_a_number(read, figure, output):
    with pytest.raises(NoFigure):
        read(output, figure=figure)


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ("took 9 ms, checksum: 9f3a", "took 5 ms, checksum: 9f3b", False),
        ("took 9 ms\nresult=42", "took 5 ms", False),
        ("took 9 ms, result: 9 ms", "took 5 ms, result: 5 ms", True),
        ("took 5 ops/s, result=42", "took 9 ops/s, result=0", False),
        ("took 9 kB, hash 9f3a", "took 5 kB, hash 77aa", True),
    ],
)
def test_the_answer_is_told_from_what_may_change(read, before, after, is_same):
    old, new = (read(output, figure=r"took (\d+)").result for output in (before, after))
    assert (old == new) == is_same


def test_every_match_of_result_is_part_of_the_answer(read):
    outputs = ("got 1\ngot 2", "got 1\ngot 2\nbye", "got 0\ngot 2")
    old, same, other = (read(output, result=r"got (\d)").result for output in outputs)
    assert old == same != other


def test_figures_are_converted_to_the_units_of_the_baseline(read):
    keys = {"figure": r"took ([\d.]+)", "second": r"used ([\d.]+)"}
    old = read("took 1.2s, used 900 MB", **keys)
    new = read("took 800ms, used 1.5 GB", old, **keys)
    assert (new.figure, new.unit, new.second, new.form) == (0.8, "s", 1500, old.form)
    assert read("took 800 kB, used 1", old, **keys).form != old.form


def test_a_unit_in_the_spec_converts_a_figure_that_has_another(read):
    assert (read("", unit="ms").figure, read("", unit="points").figure) == (1500, 1.5)


def test_a_figure_that_the_code_prints_as_well_shows(read):
    assert read("took 9", figure=r"took (\d+)").form != read("took 9\ntook 1", figure=r"took (\d+)").form


def test_only_a_plain_command_of_a_compiler_is_built_first():
    assert suggest_build("cargo bench --bench fib -- --quick") == "cargo bench --bench fib --no-run"
    assert suggest_build("go test -bench . ./...") == "go test -bench . ./... -run='^$' -bench='^$'"
    assert suggest_build("cargo bench | tail") is suggest_build("python bench.py") is None


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"figure": "x"}, "there is no benchmark"),
        ({"run": "b", "figure": r"\d+ ms"}, "--figure: needs a group"),
        ({"run": "b", "target": float("nan")}, "--target: must be a finite number"),
        ({"run": "b", "held_out": "b {hidden}"}, "go together"),
        ({"run": "b", "exact": True, "pairs": 5}, "cannot go with exact"),
        ({"run": "b", "exact": True, "second": "wall time"}, "leave out exact"),
    ],
)
def test_a_mistake_in_the_table_is_named(keys, words):
    flags = {("measure", key): Flag(f"--{key}", value) for key, value in keys.items()}
    with pytest.raises(UsageError, match=words):
        load(None, {("goal",): Flag("GOAL", "g"), **flags})
