"""What `fleet submit` refuses before it reaches for a server, and how it reads a list of repositories."""

import importlib.util

import pytest
from click.testing import CliRunner

from shearpin.cli.root import shearpin
from shearpin.core.errors import ShearpinError, UsageError
from shearpin.fleet.addresses import MAX_REPOS, collect_addresses

A, B = "https://git.test/acme/a.git", "git@git.test:acme/b.git"
SPEC = 'goal = "Make the tests pass"\nagent = "claude"\ndone = "pytest -q"\n'


@pytest.mark.parametrize(
    "saved",
    [
        f"{A}\n{B}".encode(),
        f"\ufeff# ours\r\n\r\n  {A}  # the shop\r\n{B}\u00a0\r\n".encode(),
        f'Repository,\r\n"{A}",\r\n"{B}",\r\n,\r\n'.encode("utf-16"),
        f"- `{A}`\n- {B}\n".encode(),
        f"# caf\xe9\r{A}\r{B}\r".encode("cp1252"),
        f"{A}\n{B}\nhttps://GIT.test/acme/a/\nssh://git@git.test/acme/b\n".encode(),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "repos.txt").write_bytes(saved)
    assert collect_addresses([], [tmp_path / "repos.txt"]) == [A, B]


def test_a_folder_is_found_from_its_list(tmp_path):
    (tmp_path / "my shop").mkdir()
    (tmp_path / "repos.txt").write_text("my shop\n/srv/git/only-on-workers.git\n")
    assert collect_addresses([], [tmp_path / "repos.txt"]) == [
        str(tmp_path / "my shop"),
        "/srv/git/only-on-workers.git",
    ]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([A, "acme/b"], r"repos.txt:2: 'acme/b' is not a repository's address"),
        ([f"{A} {B}"], "is not a repository's address"),
        ([f"{A},{B}"], "is not a repository's address"),
        (["--upload-pack=x:y"], "is not a repository's address"),
        (["ext::sh"], "is not a repository's address"),
        (["https://me:t0ken@git.test/a"], r"^(?!.*t0ken).*has a user or a password"),
        (["# none"], "there is no repository"),
        ([f"{A}{number}" for number in range(MAX_REPOS + 1)], "split the list"),
    ],
)
def test_a_list_with_a_fault_is_refused_by_its_line(tmp_path, lines, said):
    (tmp_path / "repos.txt").write_text("\n".join(lines))
    with pytest.raises(UsageError, match=said):
        collect_addresses([], [tmp_path / "repos.txt"])


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("MY_API_KEY", "dummy-0123456789")

    def submit(spec, *flags):
        (tmp_path / "loop.toml").write_text(spec)
        error = (
            CliRunner().invoke(shearpin, ["fleet", "submit", "--address", "127.0.0.1:1", A, *flags]).exception
        )
        assert isinstance(error, ShearpinError), error
        return error.exit_code, str(error)

    return submit


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (SPEC.replace("pytest -q", "true"), "the audit refuses"),
        (SPEC + "[queue]\nfile = 'TASKS.md'", "[queue] works with a person's own checkout"),
        (SPEC + "[plan]", "[plan] works with a person's own checkout"),
        (SPEC + "[review]\nnotify = 'json://127.0.0.1/hook'", '"env:NAME"'),
        (SPEC + "setup = 'login dummy-0123456789'", "looks like a key"),
        (SPEC + "[repeat]\nevery = '1d'\nmax_turns_per_day = 5", "only after you have accepted"),
    ],
)
def test_what_must_not_be_submitted_is_refused_with_no_server(submit, spec, said):
    code, message = submit(spec)
    assert code == 2 and said in message and "dummy-0123456789" not in message


def test_without_the_extra_it_says_how_to_install_it(submit, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "shearpin[fleet]" in submit(SPEC)[1]
