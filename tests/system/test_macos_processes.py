"""These tests find processes through psutil, with the answers that psutil gives on macOS."""

import os
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from shearpin.system.process import process_tree


@pytest.fixture(autouse=True)
def on_macos(monkeypatch):
    monkeypatch.setattr(process_tree, "sys", SimpleNamespace(platform="darwin"))


@pytest.fixture
def child():
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env={**os.environ, "MARKED_BY_THIS_TEST": "1"}
    ) as process:
        yield process


def test_a_process_whose_environment_cannot_be_read_does_not_end_the_search(child, monkeypatch):
    def environ(process):
        if process.pid != child.pid:
            raise SystemError("<built-in function proc_environ> returned a result with an exception set")
        return {"MARKED_BY_THIS_TEST": "1"}

    monkeypatch.setattr(psutil.Process, "environ", environ)
    assert process_tree.find_family([], "MARKED_BY_THIS_TEST") == {process_tree.identify(child.pid)}


def test_a_process_is_still_known_after_the_clock_is_set(child, monkeypatch):
    shift = 0

    def create_time(process, monotonic=False):
        return 1000.0 + (0 if monotonic else shift)

    monkeypatch.setattr(psutil._psplatform.Process, "create_time", create_time)
    identity = process_tree.identify(child.pid)
    shift = 90
    assert psutil.Process(child.pid).create_time() == 1090
    assert process_tree.is_alive(identity)
    assert not process_tree.is_alive(identity._replace(start_time="999.000"))
