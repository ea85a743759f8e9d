"""Repositories with git filters, trusted settings or very deep folders run, or say why not before a turn."""

import pytest
from project import need_sandbox, turns
from toolbox import tool

pytestmark = pytest.mark.slow


def put_on_path(project, program):
    (project.base / "home/bin").mkdir(exist_ok=True)
    (project.base / "home/bin" / program).symlink_to(tool(program))
    project.env["PATH"] = f"{project.base}/home/bin:{project.env['PATH']}"


def test_git_crypt_files_are_plain_in_the_checkouts_and_encrypted_on_the_branch(counting):
    put_on_path(counting, "git-crypt")
    counting.sh("git-crypt init")
    counting.commit({".gitattributes": "*.ini filter=git-crypt\n", "a.ini": "marmalade\n"})
    run = counting.run("echo toast >> a.ini", done="grep marmalade a.ini && grep toast a.ini")
    assert (run.code, counting.changed(run)) == (0, ["a.ini"])
    assert counting.show(run, "a.ini").startswith("\0GITCRYPT")


def test_a_filter_runs_the_users_script_and_not_the_agents(counting):
    counting.commit({".gitattributes": "n filter=tidy\n", "tidy.sh": "#!/bin/sh\ncat\n"})
    counting.git("config", "filter.tidy.clean", "./tidy.sh %f")
    run = counting.run("""echo 'touch "$OUT/escaped"' >> tidy.sh; echo 0 > n""")
    assert (run.code, (counting.out / "escaped").exists()) == (0, False)


def test_an_lfs_object_that_was_never_downloaded_stays_a_pointer(counting):
    put_on_path(counting, "git-lfs")
    counting.sh("git lfs install && git lfs track '*.bin'")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    counting.commit({"here.bin": "real\n", "absent.bin": pointer, "replaced.bin": pointer})
    check = "grep real here.bin && grep sha256 absent.bin && grep fresh replaced.bin"
    run = counting.run("echo fresh > replaced.bin", done=check)
    assert (run.code, counting.changed(run)) == (0, ["replaced.bin"])
    assert (counting.shearpin("accept").code, counting.sh("cat replaced.bin")) == (0, "fresh")
    assert not (counting.root / ".git/lfs/logs").exists()


@pytest.mark.parametrize(
    ("program", "file", "text", "trust", "prefix"),
    [
        ("mise", ".config/mise/config.toml", '[env]\nMODE = "test"\n', "mise trust", "mise exec --"),
        ("mise", "api/mise.toml", '[env]\nMODE = "test"\n', "mise trust api", "mise -C api exec --"),
        ("direnv", "api/.envrc", "export MODE=test\n", "direnv allow api", "direnv exec api"),
    ],
)
def test_a_copy_is_trusted_only_if_the_users_checkout_is(counting, program, file, text, trust, prefix):
    put_on_path(counting, program)
    counting.env["MISE_OFFLINE"] = "1"
    check = f"{prefix} sh -c '[ $MODE = test ]' && grep 0 n"
    refused = counting.commit({file: text}).run("echo 0 > n", done=check)
    assert (refused.code, refused.results, "Trust the project" in refused.json["reason"]) == (6, [], True)
    counting.sh(trust)
    assert counting.run("echo 0 > n", done=check).code == 0


def test_uvx_works_in_a_sandboxed_check(counting):
    need_sandbox()
    put_on_path(counting, "uvx")
    put_on_path(counting, "uv")
    manifest = '[project]\nname = "tidy"\nversion = "1"\nscripts = {tidy = "tidy:main"}\n'
    manifest += '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    source = "def main():\n    return int(open('n').read())\n"
    counting.commit({"tool/pyproject.toml": manifest, "tool/src/tidy/__init__.py": source})
    counting.env |= {"UV_OFFLINE": "1", "UV_FIND_LINKS": f"{counting.base}/home/wheels"}
    counting.sh('mkdir "$UV_FIND_LINKS" && uv build --wheel -o "$UV_FIND_LINKS" tool')
    assert counting.run("echo 0 > n", done="uvx tidy").code == 0


def test_a_check_that_needs_a_file_too_large_to_copy_says_so_before_a_turn(counting):
    counting.commit({".gitignore": "data/\n"}).write({"data/big": "0" * 11_000_000})
    run = counting.run("echo 0 > n", done="grep -q 0 data/big && grep 0 n")
    assert (run.code, run.results, "--carry data" in run.json["reason"]) == (6, [], True)


@pytest.mark.parametrize("has_credentials", [True, False])
def test_the_sandbox_is_blamed_only_for_credentials_that_the_user_has(counting, has_credentials):
    need_sandbox()
    counting.write({"../home/.aws/credentials": ""} if has_credentials else {})
    run = counting.run("echo 0 > n", done="grep 0 n || ! echo Unable to locate credentials")
    assert run.code == (6 if has_credentials else 0)


def test_a_warning_about_a_read_only_folder_does_not_stop_a_run(counting):
    check = 'echo "warning: could not write $HOME/x: Read-only file system"; grep 0 n'
    assert counting.run("echo 0 > n", done=check).code == 0


def build_nesting_command(depth, last="open('f', 'w')"):
    return f"""python -IS -c "import os; [(os.mkdir('d'), os.chdir('d')) for _ in range({depth})]; {last}" """


@pytest.mark.parametrize(("depth", "first"), [(1200, ":"), (3000, "git init -q inner && cd inner")])
def test_very_deep_folders_break_neither_the_run_nor_its_clean_up(counting, depth, first):
    run = counting.run(turns(f"echo 9 > n; {first} && {build_nesting_command(depth)}", "echo 0 > n"))
    assert (run.code, run.results, counting.areas()) == (0, ["reverted", "kept"], [])


def test_very_deep_folders_may_be_ignored_or_the_users_own(counting):
    counting.commit({".gitignore": "/d/\n"}).sh(
        f"mkdir mine && cd mine && {build_nesting_command(1200, 'pass')}"
    )
    try:
        run = counting.run(turns(build_nesting_command(3000), "echo 0 > n"))
    finally:
        counting.sh("rm -r mine")
    assert (run.code, run.results, counting.areas()) == (0, ["unchanged", "kept"], [])
