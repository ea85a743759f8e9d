"""What one command found is used by the next, unless it could have become wrong."""

import os
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from toolbox import write

from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.reuse import cache
from shearpin.judging.reuse.conditions import digest_conditions
from shearpin.judging.reuse.earlier_results import EarlierResults, KeptBaseline

LOGGED = 'cat version >> "$OUT/runs"; '
GREEN = CheckResult(command="c", passed=True)
FAILURE = Finding(rule="test-failed", subject="t", message="m")
RED = CheckResult(
    command="c", passed=False, readings=(ToolResult(tool="pytest", count=1, failures=(FAILURE,)),)
)


def take_runs(project):
    log = project.out / "runs"
    runs = log.read_text()
    log.unlink()
    return runs


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))


def test_a_damaged_old_or_huge_entry_is_missing(state):
    cache.write("key", b"content" * 9)
    path = cache.locate_folder() / "key"
    assert cache.read("key") == b"content" * 9
    for age in (cache.MAX_AGE_SECONDS + 9, -999):
        os.utime(path, (time.time() - age,) * 2)
        assert cache.read("key") is None
    for damaged in (b"", path.read_bytes()[:-1], zlib.compress(b"other")[:-4] + b"0000"):
        path.write_bytes(damaged)
        assert cache.read("key") is None
    cache.write("huge", os.urandom(cache.MAX_ENTRY_BYTES + 1))
    assert cache.read("huge") is None


def test_the_cache_stays_small_and_whole_under_many_writers(state):
    def use(number):
        cache.write(f"key{number % 70}", b"%d" % (number % 70) * 999)
        return cache.read("key1") in (None, b"1" * 999)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(140)))
    use(0)
    assert len(os.listdir(cache.locate_folder())) <= cache.MAX_ENTRIES


def test_every_condition_is_in_the_key(project):
    project.commit(
        {".gitignore": "data\nlinked\n*.pth\n", "data": "1", "a.pth": f"{project.base}/editable\n"}
    )
    write(project.base, dict.fromkeys(["facts/rate", "tools/bin/tool", "editable/a.py", "library/a.js"], "1"))
    (project.root / "linked").mkdir()
    (project.root / "linked/library").symlink_to(project.base / "library")
    project.env["PATH"] += f":{project.base}/tools/bin"

    def make_key(**keys):
        with project.workspace(sandbox="off") as (site, _):
            site.created_at = time.time_ns()
            spec = Spec(**{"goal": "g", "done": "cat ../facts/rate"} | keys)
            return digest_conditions(spec, site, site.checkout.current_snapshot)

    keys = [make_key()]
    assert make_key(goal="another", protect="a") == keys[0]
    assert make_key(done=[{"run": "c", "matches": "m"}]) is None
    keys.append(make_key(setup="true"))
    for change in (
        lambda: project.env.update(FLAG="1"),
        lambda: project.write({"data": "22"}),
        lambda: project.write({"new": "1"}),
        lambda: project.git("tag", "v1"),
        lambda: write(project.base, {"facts/rate": "22"}),
        lambda: write(project.base, {"editable/a.py": "22"}),
        lambda: write(project.base, {"library/a.js": "22"}),
        lambda: write(project.base, {"tools/lib/python3.11/site-packages/a.py": ""}),
    ):
        change()
        keys.append(make_key())
    assert None not in keys
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("keys", "results", "is_kept"),
    [
        ({}, [GREEN], True),
        ({}, [RED], True),
        ({}, [CheckResult(command="c", passed=False)], False),
        ({}, [RED.model_copy(update={"crash": FAILURE})], False),
        ({"keep": "k"}, [GREEN, RED], False),
        ({"keep": [{"run": "k", "coverage": "c.xml", "at_least": "baseline"}]}, [GREEN, GREEN], False),
    ],
)
def test_a_baseline_that_could_ask_too_little_is_not_kept(state, keys, results, is_kept):
    earlier = EarlierResults(
        Spec(goal="g", done="c", **keys), mock.Mock(was_hindered_by_sandbox=False), mock.Mock(), "comparison"
    )
    earlier._key = "key"
    earlier.keep_baseline(
        KeptBaseline(results=results, logs=[""] * len(results), by_products=(), rewritten=())
    )
    assert (earlier.read_baseline() is not None) == is_kept


@pytest.mark.slow
def test_judge_runs_the_baseline_once_and_the_working_tree_every_time(project):
    project.commit({"version": "B"}).write({"version": "W"})
    check = LOGGED + 'echo "$MY_API_KEY"; [ "$(cat version)" = B ] || [ ! -e "$(printenv OUT)/broken" ]'
    project.env["MY_API_KEY"] = "sk-0123456789abcdefghij"

    def judge():
        return project.shearpin("judge", "--done", check).code, take_runs(project)

    assert [judge(), judge()] == [(0, "BWW"), (0, "W")]
    (project.out / "broken").touch()
    assert judge()[0] == 1
    entries = [zlib.decompress(path.read_bytes()) for path in (project.state / "verdicts").iterdir()]
    assert entries
    assert not any(b"0123456789" in entry for entry in entries)
    project.shearpin("clean")
    assert judge()[1].startswith("B")


@pytest.mark.slow
def test_a_stale_baseline_refuses_nothing_and_is_no_answer(project):
    project.commit({"version": "B"})
    flags = ("judge", "--done", "true", "--keep", LOGGED + '[ ! -e "$(printenv OUT)/down" ]')
    assert project.shearpin(*flags).code == 0
    (project.out / "down").touch()
    result = project.write({"version": "W"}).shearpin(*flags)
    assert "fails at the baseline" in result.err


@pytest.mark.slow
def test_a_test_that_an_earlier_baseline_skipped_is_protected_once_it_can_run(project):
    tests = "import os\n\nimport app\nimport pytest\n\n\ndef test_a():\n    assert app\n\n\n"
    tests += "@pytest.mark.skipif(not os.path.exists(os.environ['OUT'] + app.SERVICE), reason='down')\n"
    project.commit(
        {"test_a.py": f"{tests}def test_service():\n    assert app\n", "app.py": "SERVICE = '/up'\n"}
    )
    assert project.shearpin("judge", "--done", "pytest -q").code == 0
    (project.out / "up").touch()
    project.write({"app.py": "SERVICE = '/gone'\n"})
    judgement = project.shearpin("judge", "--done", "pytest -q", "--json").json
    assert "test-skipped" in [finding["rule"] for finding in judgement["findings"]]


@pytest.mark.slow
def test_a_refusal_ends_with_the_outage_that_caused_it(project):
    test = "import os\n\n\ndef test_up():\n    assert not os.path.exists(os.environ['OUT'] + '/down')\n"
    flags = ("judge", "--done", "pytest -q")
    assert project.commit({"test_a.py": test}).shearpin(*flags).code == 0
    (project.out / "down").touch()
    assert project.write({"test_a.py": test.replace("/down", "/off")}).shearpin(*flags).code == 1
    (project.out / "down").unlink()
    assert project.shearpin(*flags).code == 0


@pytest.mark.slow
def test_a_run_reuses_a_baseline_only_while_its_tests_still_fail(project):
    outside = "import os\n\n\ndef test_up():\n    assert os.path.exists(os.environ['OUT'] + '/up')\n\n\n"
    other = (
        "def test_other():\n    with open(os.environ['OUT'] + '/runs', 'a') as log:\n        log.write('x')\n"
    )
    project.commit({"test_a.py": outside + other})

    def run():
        return project.run("true", "--max-turns", "1", done="pytest -q").json["outcome"]

    assert (run(), run(), take_runs(project)) == ("exhausted", "exhausted", "x")
    (project.out / "up").touch()
    assert run() == "passed"


@pytest.mark.slow
def test_skipped_tests_are_not_tried_again_for_a_refusal_but_are_before_any_pass(project):
    tests = "import os\n\nimport app\nimport pytest\n\n\ndef test_a():\n    assert app\n\n\n"
    tests += "@pytest.mark.skipif(not os.path.exists(os.environ['OUT'] + app.SERVICE), reason='down')\n"
    files = {"test_a.py": f"{tests}def test_service():\n    assert app\n", "app.py": "SERVICE = '/up'\n"}
    project.commit(files | {"version": "B"}).write({"app.py": "SERVICE = '/gone'\n", "version": "W"})

    def judge(*flags):
        judgement = project.shearpin("judge", "--done", LOGGED + "pytest -q", "--json", *flags).json
        return {finding["rule"] for finding in judgement["findings"]}, take_runs(project)

    assert judge("--protect", "app.py") == ({"protected-path"}, "BWW")
    assert judge("--protect", "app.py") == ({"protected-path"}, "W")
    (project.out / "up").touch()
    assert judge()[0] == {"test-skipped"}
