"""Context and memory files."""

import pytest

SOUND = """# Notes
The code is in `src/app/main.py` (see [the guide](docs/guide.md#setup), app/main.py:12 and `src/`).
Use Node.js/Next.js and/or `origin/main`; see https://example.com/docs/gone.md and github.com/a/b/c.go.
Tests are `tests/test_*.py` or `tests/<name>.py`, e.g. `tests/test_tax.py`. `src/old.py` was removed.
Settings are in `~/.config/app/x.toml`, `/etc/app/x.toml`, `local/secrets.json` and `dist/app.js`.
Say what you did in `notes/CHANGES.md`. The types are `application/json` and `@scope/package`.

```sh
pytest tests/test_one.py
```
"""


def stale(auditor, **keys):
    return [
        (f.severity, f.place, f.message) for f in auditor.audit(**keys).findings if f.rule == "stale-context"
    ]


def commit(auditor, day, files):
    auditor.project.env["GIT_COMMITTER_DATE"] = f"{day}T12:00:00Z"
    auditor.project.commit(files)


def test_what_only_looks_like_a_missing_path_is_left_alone(auditor):
    files = {"CLAUDE.md": SOUND, "src/app/main.py": "", "docs/guide.md": "", ".gitignore": "local/\n"}
    assert stale(auditor, files=files, done=["pytest", {"changed": "notes/CHANGES.md"}], standing=True) == []


@pytest.mark.parametrize(
    "words", ["`src/tax.py`", "src/tax.py.", "[it](src/tax.py)", "@src/tax.py", "**src/tax.py:3**"]
)
def test_a_path_that_is_not_there(auditor, words):
    files = {"docs/billing.md": f"# Billing\n\nThe rates are in {words}\n"}
    message = "docs/billing.md names src/tax.py, which is not there"
    assert stale(auditor, files=files, context="docs/billing.md") == [
        ("warning", "docs/billing.md:3", message)
    ]


def test_a_doubtful_name_counts_once_the_history_shows_that_it_was_a_file(auditor):
    commit(auditor, "2020-01-01", {"AGENTS.md": "Start at `main.py` or `setup.py`.\n", "main.py": "x"})
    (auditor.root / "main.py").unlink()
    assert stale(auditor, standing=True) == [
        ("error", "AGENTS.md:1", "AGENTS.md names main.py, which is not there")
    ]


def test_a_missing_document_is_found_in_the_spec(auditor):
    assert [place for _, place, _ in stale(auditor, context="gone.md")] == ["loop.toml:3"]


def test_a_bloated_file_is_reported_once_whatever_links_to_it(auditor):
    auditor.project.write({"AGENTS.md": "A rule.\n" * 401, "guide.md": "A fact.\n" * 800})
    (auditor.root / "CLAUDE.md").symlink_to("AGENTS.md")
    ((_, _, message),) = stale(auditor, context=["guide.md", "CLAUDE.md"])
    assert "is bloated: it has 401 lines" in message


def test_a_file_goes_stale_when_the_project_moves_on_without_it(auditor):
    commit(auditor, "2020-01-01", {"CLAUDE.md": "See `tax.py`.\n", "tax.py": "1"})
    assert stale(auditor, standing=True) == []
    commit(auditor, "2021-06-01", {"other.py": "1"})
    assert [severity for severity, _, _ in stale(auditor, standing=True)] == ["warning"]
    commit(auditor, "2021-06-02", {"tax.py": "2"})
    ((severity, _, message),) = stale(auditor, standing=True)
    assert (severity, message.endswith("518 days before the latest commit, and tax.py changed since")) == (
        "error",
        True,
    )
    assert stale(auditor, files={"CLAUDE.md": "See `tax.py`, still.\n"}, standing=True) == []
