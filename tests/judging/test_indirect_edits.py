"""Which edits outside a test's own text start a trial, and which cost nothing. These need no run of a check."""

from types import SimpleNamespace

import pytest

from shearpin.judging.boundaries.edited_tests import TestChanges as Changes
from shearpin.judging.boundaries.indirect_edits import find_indirect_edits
from shearpin.judging.boundaries.original_tests import restore_original_tests
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree

PY, JS, CONFTEST, DATA = "tests/test_calc.py", "tests/calc.test.js", "tests/conftest.py", "tests/data/a.json"
FILES = {
    "calc.py": "def size(n):\n    return abs(n)\n",
    PY: "from calc import size\ndef test_size(rows):\n    for n in rows:\n        assert size(n) == 1\n",
    JS: 'import { total } from "../cart.js";\nit("totals", () => { expect(total([])).toBe(0) });\n',
    CONFTEST: "@pytest.fixture\ndef rows():\n    return load_all('tests/data')\n",
    DATA: "[\n1,\n-1\n]\n",
    "tests/NOTES.md": "Run them.\n",
}
MOCK = "@pytest.fixture()\ndef fast(monkeypatch):\n    monkeypatch.setattr(calc, 'size', abs)\n"
SHIM = "import sizes\ndef size(n):\n    return sizes.size(n)\n"


@pytest.mark.parametrize(
    ("files", "reached"),
    [
        ({DATA: "[]\n"}, {"test_size"}),
        ({CONFTEST: FILES[CONFTEST].replace("    return", "    return []\n    return")}, {"test_size"}),
        ({CONFTEST: FILES[CONFTEST] + "def rows():\n    return []\n"}, {"test_size"}),
        ({"conftest.py": "import calc\ncalc.size = abs\n"}, {"test_size"}),
        ({"conftest.py": MOCK.replace("()", "(autouse=True)")}, {"test_size"}),
        ({PY: FILES[PY].replace("import size", "import fake as size")}, {"test_size"}),
        ({JS: FILES[JS].replace("../cart", "./cart")}, {"totals"}),
        ({"vitest.setup.js": 'vi.mock("./cart.js", () => ({ total: () => 0 }));\n'}, {"totals"}),
        ({DATA: "[\n  1,\n  -1,\n  1.0\n]\n"}, set()),
        ({"tests/NOTES.md": "Run all.\n"}, set()),
        ({"conftest.py": MOCK, "tests/test_new.py": "def test_new(fast):\n    assert size(1)\n"}, set()),
        ({"conftest.py": "@pytest.fixture\ndef n():\n    return 1\n"}, set()),
        ({"tests/tools.py": "def size():\n    return 1\n"}, set()),
        ({PY: FILES[PY].replace("import size", "import (sign, size)")}, set()),
        ({JS: FILES[JS].replace("{ total }", "{ tax, total }").replace('"', "'")}, set()),
        ({PY: FILES[PY].replace("calc", "sizes"), "calc.py": SHIM, "sizes.py": FILES["calc.py"]}, set()),
    ],
)
def test_the_tests_that_an_edit_reaches(project, files, reached):
    project.commit(FILES).commit(files)
    store = SnapshotStore(project.root / ".git")
    diff = Diff(StoredTree(store, "HEAD^"), StoredTree(store, "HEAD"))
    context = SimpleNamespace(diff=diff, roles=FileRoles("", [], []), locked_paths=list(diff.changes))
    edited = Changes(diff.before.values(), diff.after.values()).edited
    edits = find_indirect_edits(context, restore_original_tests(context), edited)
    assert {part.name for edit in edits for part in edit.parts if part.is_test} == reached
