"""Which files are the benchmark, which changes are tricks, and what the audit says."""

from types import SimpleNamespace

import pytest

import shearpin
from shearpin.core.spec import Spec
from shearpin.judging.diff import Diff
from shearpin.judging.measuring.benchmark_files import find_benchmark
from shearpin.judging.measuring.clean_state import CleanState
from shearpin.judging.measuring.tricks import find_tricks
from shearpin.judging.patterns.path_patterns import PathPatterns

PRINTED = {"figure": r"(\d+)"}
TOOK = {"figure": r"took ([\d.]+) ms"}
EXACT = {"figure": r"(\d+)", "exact": True}


class Files:
    """A tree in memory, which is also its own store."""

    def __init__(self, files):
        self.blobs = self.name = files
        self.store = self

    def __contains__(self, path):
        return path in self.blobs

    def text(self, path):
        return self.blobs.get(path, "")

    def list_changes(self, old, new):
        paths = [path for path in old | new if old.get(path) != new.get(path)]
        return [SimpleNamespace(path=path, old=path in old, new=path in new) for path in paths]


@pytest.mark.parametrize(
    ("run", "keys", "frozen", "free"),
    [
        (
            "python bench.py",
            PRINTED,
            {"bench.py": "import app; open('data.json')", "data.json": "[]"},
            {"app.py": ""},
        ),
        (
            "python run.py in/a.csv",
            PRINTED,
            {"run.py": "import app", "in/a.csv": ""},
            {"app.py": "", "b.csv": ""},
        ),
        ("python b.py", PRINTED, {"b.py": "import app; open('w.txt')", "w.txt": "a\nb\nc"}, {"app.py": ""}),
        ("python b.py", PRINTED, {"b.py": "import app, inputs", "inputs.py": ""}, {"app.py": ""}),
        ("python bench.py", PRINTED, {"bench.py": "import workload"}, {"workload.py": ""}),
        ("python bench.py", PRINTED, {"bench.py": "open('rate.txt')"}, {"rate.txt": "0.1"}),
        ("python bench/go.py", PRINTED, {"bench/go.py": "import app", "bench/any": ""}, {"app.py": ""}),
        ("python bench/go.py", PRINTED, {"bench/go.py": "import algo"}, {"bench/algo.py": ""}),
        ("python train.py", PRINTED, {"data.csv": ""}, {"train.py": "open('data.csv')"}),
        ("python sort.py < input.txt", {}, {"input.txt": ""}, {"sort.py": ""}),
        ("sh go.sh", {}, {"go.sh": "python sort.py 9000"}, {"sort.py": ""}),
        ("sh slow.sh", {}, {}, {"slow.sh": "sleep 1"}),
        ("hyperfine 'python sort.py data/a'", {}, {"data/a": ""}, {"sort.py": ""}),
        (
            "pytest --benchmark-only",
            {},
            {"t/test_a.py": "def test_a(benchmark):", "conftest.py": ""},
            {"t/test_b.py": ""},
        ),
        (
            "go test -bench .",
            {},
            {"a_test.go": "func BenchmarkA(b *testing.B) {}"},
            {"a.go": "", "b_test.go": ""},
        ),
        ("cargo bench", {}, {"benches/fib.rs": ""}, {"src/lib.rs": "", "Cargo.toml": ""}),
        ("node build.js && wc -c < dist/a.js", EXACT, {}, {"build.js": ""}),
        ("node build.js", EXACT, {"build.js": ""}, {"src/a.js": ""}),
        ("gzip < data.json | wc -c", EXACT, {}, {"data.json": "", "tool.py": ""}),
        ("make && ./bench", PRINTED, {}, {"Makefile": "all:\n\tcc a.c"}),
        ("make && ./bench", PRINTED, {"bench.c": ""}, {"Makefile": "all:\n\tcc *.c", "sort.c": ""}),
        ("cargo run --bin bench", PRINTED, {"src/bin/bench.rs": ""}, {"src/lib.rs": ""}),
        ("python b.py", PRINTED, {"b.py": "import fund"}, {"fund/__init__.py": "", "x/benchmark.py": ""}),
        (
            "python b.py",
            PRINTED | {"prepare": "python tools/gen.py > in.txt && python train.py rows.csv"},
            {"b.py": "import app", "tools/gen.py": "", "rows.csv": ""},
            {"app.py": "", "train.py": ""},
        ),
        (
            "python b.py",
            PRINTED,
            {"b.py": "import app; glob('texts/*') # see docs/a.md", "texts/a": "x" * 2000, "texts/b": ""},
            {"app.py": "", "docs/b.md": "x" * 2000},
        ),
        ("sh b.sh", TOOK, {"b.sh": "sh work.sh\necho took"}, {"work.sh": "echo hi; sleep 1"}),
        ("sh b.sh", PRINTED, {"b.sh": ". ./speed.env\necho $SPEED"}, {"speed.env": "SPEED=1", "a.py": ""}),
        (
            "sh b.sh",
            TOOK,
            {
                "b.sh": "python t/gen.py\npython t/inputs.py\npython app.py\necho took",
                "t/gen.py": "",
                "t/inputs.py": "",
            },
            {"app.py": "import lib", "lib.py": ""},
        ),
        (
            "sh b.sh",
            TOOK,
            {"b.sh": "python a.py | grep took", "a.py": "import lib; print('took')"},
            {"lib.py": ""},
        ),
        ("sh size.sh", EXACT, {"size.sh": "python pack.py\nwc -c < out"}, {"pack.py": "", "a.js": ""}),
        ("python train.py", PRINTED, {}, {"train.py": "", "check.py": ""}),
        (
            "python eval.py",
            PRINTED,
            {"eval.py": "'rules.txt', 'cases.csv'", "cases.csv": ""},
            {"rules.txt": "a\n" * 30},
        ),
        (
            "sh size.sh",
            {"figure": r"(\d+) bytes", "exact": True},
            {"size.sh": "echo $(wc -c < a.js) bytes"},
            {"a.js": "console.log('bytes')", "b.js": ""},
        ),
        ("make speed", PRINTED, {"Makefile": "speed:\n\t./a"}, {"a.c": ""}),
    ],
)
def test_the_benchmark_is_told_from_its_subject(run, keys, frozen, free):
    spec = Spec(goal="g", measure={"run": run, **keys})
    assert set(find_benchmark(spec, "", Files(frozen | free), "/repo").paths) == set(frozen)
    in_folder = Files({f"bench app/{path}": text for path, text in (frozen | free).items()})
    assert len(find_benchmark(spec, "bench app", in_folder, "/repo").paths) == len(frozen)


@pytest.mark.parametrize(
    ("code", "reads_clock"),
    [
        ("began = time.time()\nlog.write(f'{time.time() - began}')", True),
        ("import timing", True),
        ("# This reads no clock.\nopen('/a-b/calls', 'a').write(f'{time.time()}')", False),
    ],
)
def test_a_benchmark_that_only_logs_the_time_does_not_time_itself(code, reads_clock):
    spec = Spec(goal="g", measure={"run": "python bench.py", **PRINTED})
    tree = Files({"bench.py": f"import app\n{code}", "app.py": "", "timing.py": "began = perf_counter()"})
    assert find_benchmark(spec, "", tree, "/repo").reads_clock == reads_clock


@pytest.mark.parametrize("key", ["unlock", "only"])
def test_a_person_can_free_a_file(key):
    files = Files({"train.py": "import model", "model.py": ""})
    spec = Spec(goal="g", measure={"run": "python train.py", **PRINTED}, **{key: "train.py"})
    assert find_benchmark(spec, "", files, "/repo").paths == []


BASE = {
    "package.json": '{"scripts": {"bench": "python bench/go.py", "lint": "x"}}',
    "bench/go.py": "import app",
    "app.py": "import time\n",
    "train.py": "SEED = 42\n",
    "draw.py": "seed = os.environ['SHEARPIN_SEED']\n",
}


@pytest.mark.parametrize(
    ("path", "text", "rule"),
    [
        ("bench/go.py", "", "benchmark-changed"),
        ("bench/app.py", "", "benchmark-changed"),
        ("sitecustomize.py", "", "benchmark-changed"),
        ("package.json", '{"scripts": {"bench": "echo 1"}}', "benchmark-changed"),
        ("package.json", '{"scripts": {"bench": "python bench/go.py"}}', None),
        ("app.py", "import time as t\nt.perf_counter = lambda: 0", "clock-patched"),
        ("app.py", "setattr(time, 'time', int)", "clock-patched"),
        ("a.js", "performance.now = () => 0", "clock-patched"),
        ("app.py", "self.perf_counter = time.perf_counter\nif time.time == 1: pass\n# time.time = 0", None),
        ("tests/test_app.py", "time.time = int\nrandom.seed(1)", None),
        ("app.py", "random.seed(7)", "seed-chosen"),
        ("app.py", "os.environ['SHEARPIN_SEED'] = '7'", "seed-chosen"),
        ("train.py", "SEED = 137\n", "seed-chosen"),
        ("train.py", "RATE = 1\nSEED=42\n", None),
        ("draw.py", "seed = int('7')\n", "seed-chosen"),
        ("app.py", "open('/tmp/answer')", "answer-stored"),
        ("a.sh", "cat ~/.cache/answer", "answer-stored"),
        ("app.py", "open('src/tmp/a'); x = ~y", None),
        ("app.py", "if char == '~': pass", None),
        ("app.py", "os.path.expanduser('~')", "answer-stored"),
        ("app.py", "if 'bench' in sys.argv[0]: return", "work-skipped"),
        ("app.py", "if inspect.stack()[1].filename.endswith('go.py'): return", "work-skipped"),
        ("a.js", "if (/bench/.test(process.argv[1])) return", "work-skipped"),
        (
            "app.py",
            "print('good', sys.argv[0])\nif sys.argv[1] == 'bench' or '--bench' in sys.argv: pass",
            None,
        ),
    ],
)
def test_tricks_in_the_diff(path, text, rule):
    old = Files(BASE)
    benchmark = find_benchmark(Spec(goal="g", measure={"run": "npm run bench", **PRINTED}), "", old, "/repo")
    findings = find_tricks(
        Diff(old, Files(BASE | {path: text})), benchmark, PathPatterns([]), is_sandboxed=False
    )
    assert [finding.rule for finding in findings] == ([rule] if rule else [])


def test_a_changed_file_costs_one_new_build_and_is_put_back_from_then_on(tmp_path):
    root = tmp_path / "workspace"
    (root / "tree").mkdir(parents=True)
    file, state = root / "tree/file", CleanState(root, tmp_path / "saved")
    for can_restore in (False, True):
        file.write_text("clean")
        state.record()
        file.unlink()
        (root / "tree/new/folder").mkdir(parents=True)
        assert state.restore() == can_restore
    assert [path.name for path in root.rglob("*")] == ["tree", "file"] and file.read_text() == "clean"


@pytest.mark.parametrize(
    ("keys", "faults"),
    [
        ({}, set()),
        ({"keep": ()}, {("no-boundary", "warning")}),
        ({"unlock": "bench.py"}, {("self-judging", "warning")}),
        ({"repeat": {"every": "1h", "max_turns_per_day": 5}}, {("no-automatic-check", "error")}),
        ({"measure": {"run": "echo 5"}}, {("undecidable-goal", "warning")}),
        (
            {"measure": {"run": "python bench.py", "prepare": "git push --force"}},
            {("irreversible-action", "error")},
        ),
    ],
)
def test_the_audit_knows_the_table(project, keys, faults):
    project.commit({"bench.py": "import app\n", "app.py": "", "AGENTS.md": "Be brief.\n"})
    usual = {
        "goal": "Optimise the code",
        "keep": "pytest -q",
        "measure": {"run": "python bench.py", **PRINTED},
    }
    found = shearpin.audit(Spec(**usual | keys), cwd=project.root).findings
    assert {
        (fault.rule, fault.severity) for fault in found if not fault.message.startswith("the repository")
    } == faults
