"""These tests check that the queue's file is written safely while a person may be saving it."""

import os
import subprocess
import sys

import pytest
from toolbox import need

from shearpin.core.errors import UsageError
from shearpin.queue import safe_edit

# Each save adds a line to the buffer, which is never read again, and then sees that the line is on the disk.
EDITOR = """
import os, sys, time
path, how = sys.argv[1:]
buffer = "state: open\\n"
for number in range(150):
    buffer += f"line {number}\\n"
    with open(path + ".new" if how == "rename" else path, "w") as file:
        file.write(buffer[:20])
        file.flush()
        time.sleep(0.001)
        file.write(buffer[20:])
    if how == "rename":
        os.replace(path + ".new", path)
    time.sleep(0.001 * (number % 4))
    seen = open(path).read()
    assert seen.replace("taken by the loop", "open") == buffer, seen
"""


def take(path, seen=None):
    def change(text):
        if seen is not None and "open" in text:
            seen.append(text)
        return text.replace("open", "taken by the loop")

    safe_edit.edit(path, change, path.with_name("backup"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_the_encoding_the_mode_and_the_links_stay(tmp_path, encoding):
    real, link = tmp_path / "real.md", tmp_path / "link.md"
    real.write_bytes(before := "café €\r\nopen\rend".encode(encoding))
    real.chmod(0o640)
    link.symlink_to(real)
    os.link(real, tmp_path / "hard.md")
    assert "café €" in safe_edit.read(link)
    take(link)
    assert (tmp_path / "hard.md").read_bytes() == "café €\r\ntaken by the loop\rend".encode(encoding)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "backup").read_bytes() == before
    safe_edit.edit(link, lambda text: text.replace("taken by the loop", "open"), tmp_path / "backup")
    assert real.read_bytes() == before


@pytest.mark.parametrize("how", ["in place", "rename"])
def test_a_person_who_saves_at_the_same_moment_loses_nothing(tmp_path, how):
    need(sys.platform == "linux", "Linux, for its file leases")
    (path := tmp_path / "T.md").write_text("")
    seen = []
    with subprocess.Popen([sys.executable, "-S", "-c", EDITOR, path, how]) as editor:
        while editor.poll() is None:
            take(path, seen)
    take(path, seen)
    assert editor.returncode == 0
    assert seen
    assert path.read_text() == "state: taken by the loop\n" + "".join(f"line {n}\n" for n in range(150))


def test_without_a_lease_a_save_during_the_change_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(safe_edit, "_take_lease", lambda _: 0.01)
    (path := tmp_path / "T.md").write_text("open")

    def change(text):
        path.write_text("open, and more")
        return text.replace("open", "taken")

    safe_edit.edit(path, change, tmp_path / "backup")
    assert path.read_text() == "taken, and more"


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda path: None, "cannot be read: No such file"),
        (os.mkfifo, "is not a file"),
        (lambda path: path.write_bytes(b"x" * 1_000_001), "larger than the limit"),
        (lambda path: path.write_bytes(b"\xff\xfex"), "not UTF-16-LE text"),
    ],
)
def test_what_is_no_document_is_refused(tmp_path, make, expected):
    make(tmp_path / "T.md")
    with pytest.raises(UsageError, match=expected):
        take(tmp_path / "T.md")
