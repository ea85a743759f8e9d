"""The real command, on real runs."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from project import FIX, turns, wait_for
from views.histories import History, Page

from shearpin.cli.report import command
from shearpin.core.errors import UsageError


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["missing/page.html"], "'missing/page.html': No such file or directory"),
        (["."], "Is a directory"),
        ([""], "No such file"),
        (["-", "--json"], "cannot go with --json"),
    ],
)
def test_a_file_that_cannot_be_written_is_named(page, monkeypatch, tmp_path, flags, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=cause):
        CliRunner().invoke(command, [History().end(), "--html", *flags], catch_exceptions=False)


def write_page(run, name):
    CliRunner().invoke(command, [run, "--html", str(name)], catch_exceptions=False)


def test_only_an_unedited_page_or_an_empty_file_is_replaced(page, tmp_path):
    first, second, path = History().end(), History().end(), tmp_path / "report.html"
    path.touch(mode=0o600)
    write_page(first, path)
    write_page(second, path)
    assert second in path.read_text() and path.stat().st_mode & 0o777 == 0o600

    (link := tmp_path / "link.html").symlink_to(path)
    for mine in (
        path.read_text().replace("</main>", "My remarks</main>"),
        "<!doctype html>\n<h1>Shearpin</h1>",
    ):
        path.write_text(mine)
        for name in (path, link):
            with pytest.raises(UsageError, match="give --html another name"):
                write_page(first, name)
        assert path.read_text() == mine


def test_a_page_with_no_digest_is_still_known_for_a_page(page, tmp_path):
    run, path = History().end(), tmp_path / "report.html"
    write_page(run, path)
    path.write_text(re.sub("<!-- sha256 .*\n", "", path.read_text()))
    write_page(run, path)
    assert "<!-- sha256 " in path.read_text()


@pytest.mark.slow
def test_a_real_cheat_is_shown_with_its_line_and_json_goes_with_the_page(python):
    agent = turns("sed -i.old '/test_add/,+1d' test_calc.py", f"{FIX}; echo '- [x] Add' > $SHEARPIN_NOTES")
    # The page is written by a command that no longer has this variable.
    agent += "; [ $SHEARPIN_TURN = 2 ] || echo $MY_API_KEY > settings"
    run = python.run(agent, done="pytest -q", env={"MY_API_KEY": "made-up-7c41"})
    report = python.shearpin("report", "--html", python.out / "a.html", "--json")
    assert (report.code, report.json, report.err) == (
        0,
        run.json,
        f"Wrote {(python.out / 'a.html').as_uri()}\n",
    )
    made = Page((python.out / "a.html").read_text())
    assert (made.text("h1"), made.texts("done")) == ("Passed", ["Add"])
    assert "[redacted]" in made.texts("ins") and "made-up-7c41" not in (python.out / "a.html").read_text()
    assert made.texts("cited", "refused") == ["def test_add():"]
    assert made.texts("ins", "files") == ["return a + b"]
    assert f"{run.json['branch']} at {run.json['best'][:7]}" in made.text("footer")


@pytest.mark.slow
def test_a_live_run_goes_to_standard_output_and_is_not_disturbed(counting):
    agent = 'touch "$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n'
    running = counting.start("run", "--agent-cmd", agent)
    wait_for((counting.out / "began").exists)
    made = Page(counting.shearpin("report", "--html", "-").out)
    (counting.out / "go").touch()
    assert (made.text("h1"), counting.finish(running).code) == ("Running", 0)


@pytest.mark.slow
def test_other_reports_do_not_load_the_pages_libraries():
    script = "import sys, shearpin.cli.report; print({'jinja2', 'pygments.lexers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
