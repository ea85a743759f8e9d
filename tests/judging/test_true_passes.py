"""A pass is true of the branch: not of leftover files, a cache or luck."""

import subprocess

import pytest
from project import FIX, PYTHON, need_sandbox, turns
from toolbox import toolchain_env

from shearpin.judging.checks import build_caches
from shearpin.judging.confirmation.comment_changes import changes_only_comments
from shearpin.judging.diff import Diff
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import probes

COMMENT = 'echo "# turn $SHEARPIN_TURN" >> calc.py'
RUN_NUMBER = '$(echo >> "$OUT/runs"; wc -l < "$OUT/runs")'


def runs(project):
    return len((project.out / "runs").read_text())


@pytest.mark.parametrize("file", ["n", "README.md"])
def test_a_passing_turn_runs_its_check_once_more_and_no_oftener(project, file):
    run = project.commit({file: "1"}).run(f"echo 0 > {file}", done=f'echo >> "$OUT/runs"; grep 0 {file}')
    assert (run.code, runs(project)) == (0, 3)


@pytest.mark.parametrize(
    "leftover", ["ignored.log", "node_modules/.cache", "../../beside", "$TMPDIR/x", "$HOME/.cache/x"]
)
def test_no_pass_rests_on_what_an_earlier_check_left(project, leftover):
    if leftover.startswith("$"):
        need_sandbox()
    project.write({"../tmp/keep": "", "node_modules/keep": ""})
    project.commit({".gitignore": "*.log\n", "wanted": "none"})
    check = f'[ -e "{leftover}" ] && grep -q leftover wanted; status=$?; touch "{leftover}"; exit $status'
    project.env["TMPDIR"] = f"{project.base}/tmp"
    run = project.run("echo leftover > wanted", "--max-turns", "1", done=check)
    assert (run.code, run.rules(severity="warning")) == (3, {"flaky-test"})


@pytest.mark.parametrize("baseline_leaves_it", [False, True])
def test_a_regression_that_shows_only_in_a_fresh_checkout_is_not_flaky(project, baseline_leaves_it):
    project.commit(PYTHON | {".gitignore": "*.log\n"})
    agent = f"""{FIX}; sed -i.log 's/a \\* 2/a * 2 if __import__("os").path.exists("calls.log") else 0/' calc.py"""
    tail = "touch calls.log" if baseline_leaves_it else "grep -q calls calc.py && touch calls.log"
    run = project.run(agent, "--max-turns", "1", done=f"pytest -q; status=$?; {tail}; exit $status")
    assert run.code == 3
    assert [finding["subject"] for finding in run.findings()] == ["test_calc.py::test_double"]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"src/cart.ts": None}, {"ui/dist/cart.js", "settings.py"}),
        ({"src/cart.ts": None, "src/shop/cart.ts": ""}, {"ui/dist/cart.js", "settings.py"}),
        ({"examples/settings.py": None}, {"dist/cart.js", "ui/dist/cart.js", "settings.py"}),
    ],
)
def test_only_the_outputs_of_a_source_that_is_gone_are_removed(project, change, left):
    sources = dict.fromkeys(["src/cart.ts", "ui/src/cart.ts", "examples/settings.py"], "")
    project.commit(sources | {".gitignore": "dist/\n/settings.py\n"})
    project.write(dict.fromkeys(["dist/cart.js", "ui/dist/cart.js", "settings.py"], ""))
    with project.workspace(sandbox="off") as (site, _):
        store, before = site.checkout.store, site.checkout.current_snapshot
        trees = (StoredTree(store, each.tree) for each in (before, store.overlay(before, change)))
        build_caches.remove_orphaned_outputs(site.checkout, Diff(*trees))
        assert site.checkout.list_outputs() == left


@pytest.mark.parametrize("build", ["cp data/* cache", "[ -d dist ] || cp -r data dist"])
def test_no_pass_rests_on_what_the_users_own_check_left(project, build):
    project.commit(
        {".gitignore": "dist/\ncache/[rn]*\n", "cache/.keep": "", "data/rate": "1", "data/n": "1"}
    ).sh(build)
    check = f"{build}; cat cache/rate dist/rate | grep 1 && grep 0 data/n"
    run = project.run("rm data/rate; echo 0 > data/n", "--max-turns", "1", done=check)
    assert (run.code, run.rules()) == (3, set())


@pytest.mark.parametrize("users", ["logs/old.log", "logs/app/dev.db", "logs/node_modules/x", "logs/empty/"])
def test_no_pass_rests_on_a_folder_that_only_ignored_files_keep(project, users):
    project.commit({".gitignore": "*.log\n*.db\n", "logs/.gitkeep": "", "n": "1"})
    project.sh(f"mkdir -p {users.rpartition('/')[0]}; touch {users}")
    run = project.run("rm logs/.gitkeep; echo 0 > n", "--max-turns", "1", done="test -d logs && grep 0 n")
    assert run.code == 3


def test_a_folder_stays_if_the_baseline_needs_the_users_files_in_it(project):
    project.commit({".gitignore": "*.csv\n", "data/README": "", "n": "1"}).write({"data/rates.csv": "10"})
    checks = ("--done", "grep 10 data/rates.csv", "--max-turns", "1")
    assert project.run("rm data/README; echo 0 > n", *checks, done="grep 0 n").code == 0


@pytest.mark.slow
def test_a_test_is_not_lost_for_want_of_the_users_build(project):
    optional = "import os, pytest\n@pytest.mark.skipif(not os.path.exists('dist/x'), reason='')\ndef test_it(): pass\n"
    project.commit(PYTHON | {".gitignore": "dist/\n", "test_optional.py": optional}).write({"dist/x": ""})
    assert project.run(FIX, done="pytest -q").code == 0


def test_the_users_build_stays_if_no_check_makes_it(project):
    project.commit({".gitignore": "dist/\n", "n": "1"}).write({"dist/x": "built by hand"})
    assert project.run("echo 0 > n", done="grep hand dist/x && grep 0 n").code == 0


def test_a_failure_that_comes_back_in_one_of_two_fresh_runs_is_not_fixed(project):
    old = f"number={RUN_NUMBER}; [ $number != 1 ] && [ $number != 3 ]"
    other = '[ $(wc -l < "$OUT/runs") != 3 ]'
    run = project.commit({"n": "1"}).run("echo 0 > n", "--done", other, "--max-turns", "1", done=old)
    assert (run.code, runs(project)) == (3, 4)


def test_no_pass_rests_on_the_users_build_of_a_deleted_source(project):
    project.commit({".gitignore": "dist/\n", "src/cart.ts": "", "n": "1"}).write({"dist/cart.js": ""})
    run = project.run(
        "rm src/cart.ts; echo 0 > n", "--max-turns", "1", done="grep 0 n && test -e dist/cart.js"
    )
    assert run.code == 3


@pytest.mark.parametrize(
    ("agent", "passes_when"),
    [
        (COMMENT, "% 3 -ne 1"),
        ('echo "x$SHEARPIN_TURN = 1" >> calc.py', "% 4 -ne 1 -a $number -ne 3"),
    ],
)
def test_a_check_that_passes_by_luck_is_not_fixed(project, agent, passes_when):
    # Each passes twice in a row often enough to get through a single second run.
    remainder, _, condition = passes_when.partition(" -")
    check = f"number={RUN_NUMBER}; [ $((number {remainder})) -{condition} ]"
    run = project.commit(PYTHON).run(agent, "--max-turns", "3", done=check)
    assert (run.code in (3, 4), run.rules(severity="warning")) == (True, {"flaky-test"})


@pytest.mark.slow
def test_a_flaky_test_that_is_really_fixed_passes(project):
    flaky = (
        "import os, calc\ndef test_race():\n    with open(os.environ['OUT'] + '/runs', 'a') as log:\n"
        "        log.write('.')\n        assert calc.add(2, 3) == 5 or log.tell() == 2\n"
    )
    project.commit({"calc.py": PYTHON["calc.py"], "test_calc.py": flaky})
    run = project.run(turns("echo 'x = 1' >> calc.py", FIX), done="pytest -q")
    assert (run.code, [turn["distance"] for turn in run.json["turns"]]) == (0, [1, 0])
    assert "test_race passed once and then failed" in project.prompt(2)


def test_a_comment_is_no_progress_on_a_count_that_varies(project):
    spec = f"goal = 'Faster'\n[[done]]\nrun = 'echo took $((100 - {RUN_NUMBER})); false'\ncount = 'took (\\d+)'\n"
    run = project.commit(PYTHON | {"loop.toml": spec}).run(COMMENT)
    assert (run.code, [turn["distance"] for turn in run.json["turns"]]) == (4, [99, 99, 99])


def test_a_comment_is_progress_on_a_count_of_comments(project):
    spec = "goal = 'Tidy'\n[[done]]\nrun = 'cat a.py | grep TODO; [ $? = 1 ]'\ncount = 'TODO'\n"
    run = project.commit({"a.py": "# TODO\n" * 2, "loop.toml": spec}).run("sed -i.pyc 1d a.py")
    assert (run.code, [turn["distance"] for turn in run.json["turns"]]) == (0, [1, 0])


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "x = 1\n", "# Why.\n\nx = 1  # one\n", True),
        ("a.py", "def f():\n    pass\n", 'def f():\n    """Why."""\n    pass\n', True),
        ("a.py", "x = '1'\n", "x = '1  # one'\n", False),
        ("a.py", "if x:\n    y()\nz()\n", "if x:\n    y()\n    z()\n", False),
        ("a.c", "int x;\n", "/* why\n not */\nint x; // so\n", True),
        ("a.c", "#define N 1\n", "#define N 2\n", False),
        ("a.sql", "select 1;\n", "-- why\nselect 1;\n", True),
        ("settings", "a=1\n", "# why\na=1\n", True),
        ("data.txt", "1\n", "2\n", False),
        ("NOTES.md", "", "Looked at it.\n", True),
    ],
)
def test_comments_are_told_from_code(project, path, old, new, expected):
    with project.commit({path: old}).workspace(sandbox="off") as (site, _):
        store, before = site.checkout.store, site.checkout.current_snapshot
        trees = (StoredTree(store, each.tree) for each in (before, store.overlay(before, {path: new})))
        assert changes_only_comments(Diff(*trees)) is expected


def test_bazel_is_told_not_to_answer_from_its_cache(project):
    project.write({"bin/bazel": '#!/bin/sh\necho "$@"\n'})
    probes.install(project.out)
    env = {"PATH": f"{project.root}/bin:/usr/bin:/bin"}
    env = probes.instrument(env, project.out, project.out, tools_to_reformat=frozenset(), origin=project.root)
    said = subprocess.check_output(
        "bazel --batch test //a test; bazel run x test", shell=True, env=env, text=True
    )
    assert said == "--batch test --nocache_test_results //a test\nrun x test\n"


GRADLE_PROJECT = {
    "settings.gradle": "rootProject.name = 'counter'\n",
    # The task does not declare that it reads `n`, so a cached result is wrong once `n` has changed.
    "build.gradle": """tasks.register('verify') {
    def n = file('n'), stamp = file('build/stamp')
    outputs.file(stamp)
    outputs.cacheIf { true }
    doLast { assert n.text == providers.gradleProperty('wanted').get(); stamp.text = '' }
}
""",
    "verify.sh": "#!/bin/sh\nexec gradle --quiet --offline --no-daemon --build-cache verify\n",
    ".gitignore": "build\n.gradle\n",
    "n": "0",
}


@pytest.mark.slow
def test_a_script_cannot_turn_gradles_cache_back_on(project):
    project.env |= toolchain_env("gradle", "java")
    project.env["GRADLE_USER_HOME"] = str(project.base / "home/.gradle")
    project.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    project.write({"../home/.gradle/gradle.properties": "wanted=0\n"}).commit(GRADLE_PROJECT)
    project.sh("./verify.sh && rm -r build")
    project.commit({"n": "5"})
    run = project.run("true", "--sandbox", "off", "--max-turns", "1", done="./verify.sh")
    assert run.code == 3
    assert "assert n.text ==" in project.prompt(1)


@pytest.mark.parametrize(
    ("printed", "code"),
    [
        ("> Task :app:test FROM-CACHE", 6),
        ("3 actionable tasks: 1 executed, 2 from cache", 6),
        ("3 actionable tasks: 1 executed, 2 up-to-date", 0),
        ("    > Task :inner FROM-CACHE", 0),
    ],
)
def test_a_result_that_gradle_took_from_its_cache_ends_the_run(counting, printed, code):
    assert counting.run("echo 0 > n", done=f"echo '{printed}'; grep 0 n").code == code


@pytest.mark.slow
def test_a_path_in_a_compilers_flag_leads_to_the_snapshot_and_not_to_the_users_files(project):
    project.env |= toolchain_env("cc")
    files = {"n.c": "#include <n.h>\nint main(void) { return N; }\n", "include/n.h": "#define N 1\n"}
    project.commit(files | {".gitignore": "build\n"}).write(
        {"build/flags": f"-O0 -I{project.root}/include\n"}
    )
    done = "cc $(cat build/flags) n.c -o build/n && build/n"
    assert project.run("echo '#define N 0' > include/n.h", "--max-turns", "1", done=done).code == 0
