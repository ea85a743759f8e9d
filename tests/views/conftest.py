import os
from unittest import mock

import pytest
from click.testing import CliRunner
from views.histories import Page

from shearpin.cli.report import command


@pytest.fixture
def page(tmp_path):
    """Gives the page of a run or a guard. It is made in this process, in a home with no keys."""

    def made(run):
        CliRunner().invoke(command, [run, "--html", str(tmp_path / "page.html")], catch_exceptions=False)
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "SHEARPIN_HOME": str(tmp_path / "state")}
    with mock.patch.dict(os.environ, env, clear=True):
        yield made
