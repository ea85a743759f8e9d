import os
import sys

import pytest
from project import COUNTING, FIX, PYTHON, Project, put, turns

pytestmark = pytest.mark.slow


def test_the_baseline_is_the_users_files_as_they_are_and_they_never_change(project):
    project.commit(
        COUNTING | {".gitignore": "*.log\n", "staged": "0", "edited": "0", "gone": "0", "assumed": "0"}
    )
    project.write({"edited": "stashed"}).git("stash")
    project.write({"staged": "1", "forced.log": "1"}).git("add", "-f", "staged", "forced.log")
    project.git("update-index", "--assume-unchanged", "assumed")
    project.write({"edited": "1", "assumed": "1", "new/untracked": "1", "ignored.log": "1"}).sh("rm gone")
    project.git("tag", "v1")
    before = project.fingerprint()
    vandal = "git tag -d v1; git branch -D main; git stash clear; git config x.y z; git push --mirror; git clean -fdx"
    (project.out / "vandal.sh").write_text(vandal)
    inspect = 'cat staged edited assumed new/untracked forced.log ignored.log > "$OUT/seen"; ls > "$OUT/ls"'
    run = project.run(turns(f"{inspect}; sh $OUT/vandal.sh; rm -r new; echo 9 > n", "echo 0 > n"))
    assert run.results == ["reverted", "kept"]
    assert (project.out / "seen").read_text() == "111111"
    assert "gone" not in (project.out / "ls").read_text()
    assert project.fingerprint() == before
    assert project.changed(run) == ["n"]
    assert project.git("rev-parse", f"{run.json['base']}^") == project.git("rev-parse", "HEAD")
    assert "ignored.log" not in project.git("ls-tree", "-r", run.json["branch"])
    project.git("fsck", "--strict")


def test_a_rollback_never_touches_large_untracked_files(counting):
    with open(counting.root / "data.bin", "wb") as file:
        file.truncate(2**30)
    run = counting.run(turns("echo 9 > n", "echo 0 > n"))
    assert (run.results, run.json["base"]) == (["reverted", "kept"], counting.git("rev-parse", "HEAD"))
    assert (counting.root / "data.bin").stat().st_size == 2**30
    assert "data.bin" in run.json["notices"][0]


def test_snapshots_run_no_hook_and_no_signer(counting):
    hooks = ("pre-commit", "post-checkout", "reference-transaction", "post-index-change", "pre-receive")
    counting.write({f".git/hooks/{name}": '#!/bin/sh\ntouch "$OUT/ran"; exit 1\n' for name in hooks})
    counting.sh(
        "git config --global commit.gpgsign true; git config --global gpg.program $PWD/.git/hooks/pre-commit"
    )
    assert counting.show(counting.run("echo 0 > n"), "n") == "0"
    assert not (counting.out / "ran").exists()


def test_the_environment_is_there_and_is_never_committed(project):
    library = Project(project.base, "library").commit({"lib.txt": "lib"})
    project.commit({".gitignore": ".env\nnode_modules/\ngenerated/\ndata/\n", "packages/own/index.js": "old"})
    project.git("submodule", "-q", "add", library.root, "vendor/lib")
    project.commit().write(
        {".env": f"ROOT={project.root}", "generated/v": "1", "node_modules/dep/index.js": "dep"}
    )
    (project.root / "node_modules/own").symlink_to(project.root / "packages/own")
    project.write({"data/big.db": "x" * 11_000_000, "data/other.db": "x" * 11_000_000})
    before = project.fingerprint()
    env_check = (
        '. ./.env && [ "$ROOT" = "$PWD" ] && cat generated/v node_modules/dep/index.js vendor/lib/lib.txt && '
        "git submodule status && git -C vendor/lib log && [ -e data/big.db ] && [ ! -e data/other.db ]"
    )
    agent = f"{env_check} && : > .gitignore && printf new > node_modules/own/index.js && git -C vendor/lib checkout -b x"
    run = project.run(
        agent, "--carry", "data/big.db", done=f"{env_check} && grep new node_modules/own/index.js"
    )
    assert (run.code, project.changed(run)) == (0, [".gitignore", "packages/own/index.js"])
    assert project.fingerprint() == before


def test_what_the_agent_does_to_ignored_files_never_reaches_the_judge(project):
    project.commit({".gitignore": "build/\n"}).write({"build/state": "bad"})
    hide = "echo secret >> .gitignore; touch secret; echo good > build/state"
    run = project.run(hide, "--max-turns", "1", done="grep good build/state || [ -e secret ]")
    assert (run.code, project.changed(run)) == (3, [".gitignore"])


def test_a_rollback_keeps_the_environment_and_removes_what_a_new_rule_hid(project):
    project.commit(COUNTING | {".gitignore": "build/\n"}).write({"build/state": "x"})
    run = project.run(
        turns("echo junk > .gitignore; touch junk; echo 9 > n", "[ -e build/state ] && echo 0 > n")
    )
    assert (run.results, project.changed(run)) == (["reverted", "kept"], ["n"])


def test_what_a_check_leaves_behind_does_not_reach_the_next_verdict(counting):
    check = '[ ! -e left ] && [ $(cat kept) = 1 ] || touch "$OUT/dirty"; touch left; echo 2 > kept; grep 0 n'
    assert counting.commit({"kept": "1"}).run(turns("echo 1 > n", "echo 0 > n"), done=check).code == 0
    assert not (counting.out / "dirty").exists()


def test_setup_runs_again_when_a_manifest_changes(project):
    project.commit({"requirements.txt": "1\n"})
    setup = 'cp requirements.txt installed; cat installed >> "$OUT/$(basename $(dirname $(dirname $PWD)))"'
    run = project.run(
        turns("touch source", "echo 2 > requirements.txt"), "--setup", setup, done="grep 2 installed"
    )
    assert (run.code, project.changed(run)) == (0, ["requirements.txt", "source"])
    assert sorted(path.read_text() for path in project.out.iterdir()) == ["1\n", "1\n2\n2\n"]


def test_caches_are_never_a_change(python):
    python.sh("pytest -q; git add -f __pycache__")
    agent = "pytest -q; mypy calc.py; ruff check; python -m venv --without-pip env; mkdir node_modules; touch node_modules/x"
    assert python.commit().run(agent, "--max-turns", "1", done="pytest -q").results == ["unchanged"]


def test_a_same_size_edit_within_a_second_is_seen(project):
    project.commit({"value.py": "x = 9\n"})
    check = "python -S -c 'import value; print(value.x); exit(value.x)' | tee -a \"$OUT/seen\" | grep 0"
    run = project.run('echo "x = $((9 - SHEARPIN_TURN))" > value.py', "--patience", "20", done=check)
    assert (run.code, (project.out / "seen").read_text().split()) == (0, list("98765432100"))


def test_a_check_sees_a_plain_path_named_like_the_project(tmp_path):
    project = Project(tmp_path / ".hidden state", "my project").commit(COUNTING)
    check = 'case "$PWD" in *" "*|*/.*) exit 1;; */my_project) grep 0 n;; *) exit 1;; esac'
    assert project.run("echo 0 > n", done=check, env={"TMPDIR": str(project.work)}).code == 0


def test_a_clean_up_cannot_reach_the_loops_state(counting):
    sweep = 'rm -rf .git "$(dirname "$SHEARPIN_NOTES")"; echo 4 > n'
    swap = 'rm "$SHEARPIN_NOTES"; mkfifo "$SHEARPIN_NOTES" "$SHEARPIN_USAGE"; ln -s /etc/passwd "$SHEARPIN_QUESTION"'
    agent = turns(
        'echo plan > "$SHEARPIN_NOTES"',
        sweep,
        swap,
        'rm -rf "$PWD"',
        'git log && grep plan "$SHEARPIN_NOTES" && echo 0 > n',
    )
    assert counting.run(agent).results == ["unchanged", "kept", "unchanged", "reverted", "kept"]


def test_odd_files_are_snapshotted_as_they_are(counting):
    agent = (
        "mkdir inner; (cd inner; git init -q; echo x > file); touch -- ':odd' '-rf' 'a\nb' \"$(printf 'latin\\351')\"; "
        "rm swap; mkdir swap; touch swap/in; rm -r dir; ln -s swap dir; mkfifo pipe; echo 0 > n"
    )
    run = counting.commit({"swap": "", "dir/in": "x"}).run(agent)
    names = counting.git("ls-tree", "-rz", "--name-only", run.json["branch"]).split("\0")
    assert set(names) - {*COUNTING, ""} == {
        "inner/file",
        ":odd",
        "-rf",
        "a\nb",
        os.fsdecode(b"latin\xe9"),
        "swap/in",
        "dir",
    }
    assert [counting.shearpin(command).err for command in ("report", "accept")] == ["", ""]


def test_line_endings_and_filters_work_as_in_the_users_repository(project):
    project.sh(
        "git init -q -b main; git config filter.rot.clean 'tr a-z b-za'; git config filter.rot.smudge 'tr b-za a-z'"
    )
    project.commit(
        {".gitattributes": "*.bat eol=crlf\n*.secret filter=rot\n", "a.bat": "x\r\n", "a.secret": "old"}
    )
    check = "grep new a.secret && [ $(wc -c < a.bat) = 6 ]"
    run = project.run("grep old a.secret && printf new > a.secret; printf 'y\\r\\n' >> a.bat", done=check)
    assert (project.show(run, "a.secret"), project.show(run, "a.bat")) == ("ofx", "x\ny")


@pytest.mark.parametrize("kind", ["linked worktree", "shallow clone", "sha256", "detached"])
def test_other_kinds_of_checkout(project, kind):
    project.git("init", "-q", "-b", "main", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}")
    project.commit(COUNTING).commit({"second": ""})
    other = project.base / "other"
    if kind == "linked worktree":
        project.git("worktree", "add", "-q", other)
    elif kind == "shallow clone":
        project.git("clone", "-q", "--depth=1", f"file://{project.root}", other)
    else:
        other = project.root
        project.git("checkout", "-q", "--detach")
        project.git("commit", "--allow-empty", "-m", "Adrift")
    run = project.run("git log && echo 0 > n", cwd=other)
    assert project.git("show", f"{run.json['branch']}:n", cwd=other) == "0"


SRC = {"src/calc.py": PYTHON["calc.py"], "check.py": "import calc; assert calc.add(2, 3) == 5"}


@pytest.mark.parametrize("place", ["inside", "outside on PATH", "outside by its path", "linked"])
def test_an_editable_install_resolves_to_each_checkout(project, place):
    venv = project.root / ".venv" if place == "inside" else project.base / "venv"
    project.commit(SRC).sh(f"{sys.executable} -m venv --without-pip {venv}")
    (next(venv.glob("lib/*/site-packages")) / "calc.pth").write_text(str(project.root / "src"))
    if place == "linked":
        (project.root / ".venv").symlink_to(venv)
    python = {"outside on PATH": "$(command -v python)", "outside by its path": "../venv/bin/python"}.get(
        place, ".venv/bin/python"
    )
    env = {"PATH": f"{venv}/bin:{project.env['PATH']}"} if place == "outside on PATH" else {}
    run = project.run(f"cd src; {FIX}", done=f"env -i {python} check.py", env=env)
    assert (run.code, run.results) == (0, ["kept"])


def test_absolute_paths_in_the_command_and_the_environment_follow_the_checkout(project):
    env = {"PYTHONPATH": str(project.root / "src")}
    assert (
        project.commit(SRC).run(f"cd src; {FIX}", done=f"cd {project.root} && python check.py", env=env).code
        == 0
    )


def test_a_script_is_guarded_when_the_command_names_it_by_its_absolute_path(counting):
    run = counting.run("echo 'exit 0' > check.sh", "--max-turns", "1", done=f"{counting.root}/check.sh")
    assert (run.results, run.rules()) == (["reverted"], {"harness-loosened"})


def test_what_an_agent_with_no_sandbox_writes_in_the_judges_checkout_is_undone(counting):
    # The agent waits, so that any scan of the judge's checkout that began with the turn is over.
    agent = (
        'sleep 0.3; for n in "$SHEARPIN_WORK"/*/*/tree/*/n; do echo 0 > "$n"; done; echo 5 > n; date > log'
    )
    run = counting.run(agent, "--max-turns", "1", "--sandbox", "off")
    assert (run.code, run.json["turns"][0]["distance"]) == (3, 5)


@pytest.mark.parametrize("leak", ["import", "script", "link"])
def test_a_check_that_would_test_the_users_tree_is_refused(project, leak):
    project.write(SRC)
    if leak == "import":
        site_folder = project.base / "site"
        site_folder.mkdir()
        (site_folder / "usercode.py").write_text(f"import sys; sys.path.append('{project.root}/src')")
        check, advice = (
            f"PYTHONPATH=$PYTHONPATH:{site_folder} python -c 'import usercode, check'",
            "virtual environment",
        )
    elif leak == "script":
        project.write({"test.sh": f"\ncd {project.root}/src\nfalse"})
        check, advice = "sh test.sh", "test.sh:2"
    else:
        (project.root / "calc.py").symlink_to(project.root / "src/calc.py")
        check, advice = "python check.py", "make the link relative"
    run = project.commit().run(put("$OUT/called", ""), done=check)
    assert run.code in (2, 6)
    assert "your own files" in run.err
    assert advice in run.err
    assert not (project.out / "called").exists()
