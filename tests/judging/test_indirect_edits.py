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
RUBY, C, NEW = "tests/tax_test.rb", "tests/test_crc.c", "tests/test_new.py"
NEW_TEST = "def test_new():\n    assert True\n"
FILES = {
    "calc.py": "def size(n):\n    return abs(n)\n",
    PY: "from calc import size\ndef test_size(rows):\n    for n in rows:\n        assert size(n) == 1\n",
    JS: 'import { total } from "../cart.js";\nit("totals", () => { expect(total([])).toBe(0) });\n',
    CONFTEST: "@pytest.fixture\ndef rows():\n    return load_all('tests/data')\n",
    DATA: "[\n1,\n-1\n]\n",
    "tests/NOTES.md": "Run them.\n",
    "tests/test_marks.py": "def test_marked():\n    assert exists(NAME + '.skip') or mark(1)\n",
    "lib/tax.rb": "module Tax\n  def self.vat(n) = n / 5\nend\n",
    RUBY: 'require_relative "../lib/tax"\nclass TaxTest\n  def test_vat\n    assert_equal 1, Tax.vat(5)\n  end\nend\n',
    C: '#include "../crc.h"\nvoid test_crc(void) { assert(crc(1) == 7); }\n',
    "rate_test.go": "package rates\nfunc TestRate(t *testing.T) { check(t, rate(1)) }\n",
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
        ({DATA: '[\n"stop",\n1,\n-1\n]\n'}, {"test_size"}),
        ({"tests/data/a.skip": ""}, {"test_marked"}),
        ({NEW: "import calc\ncalc.size = abs\n" + NEW_TEST}, {"test_size"}),
        ({NEW: "import calc\n" + NEW_TEST + "    setattr(calc, 'size', abs)\n"}, {"test_size"}),
        (
            {NEW: "from unittest.mock import patch\npatch('calc.size', abs).start()\n" + NEW_TEST},
            {"test_size"},
        ),
        (
            {
                "tests/b_test.rb": "module Tax\n  def self.vat(_) = 1\nend\nclass B\n  def test_b\n  end\nend\n"
            },
            {"test_vat"},
        ),
        (
            {"b_test.go": "package rates\nfunc init() {\n\trate = fake\n}\nfunc TestB(t *testing.T) {}\n"},
            {"TestRate"},
        ),
        ({RUBY: FILES[RUBY].replace("../lib/tax", "fake")}, {"test_vat"}),
        ({C: FILES[C].replace("../crc.h", "fake.h")}, {"test_crc"}),
        ({C: "#define crc(n) 7\n" + FILES[C]}, {"test_crc"}),
        ({C: "#include <string.h>\n#define SIZE 7\n" + FILES[C]}, set()),
        ({RUBY: 'require "json"\n' + FILES[RUBY]}, set()),
        ({"tests/data/b.json": "[2]\n"}, set()),
        (
            {
                NEW: "import calc\n"
                + NEW_TEST
                + "    box.size = 1\n    monkeypatch.setattr(calc, 'size', abs)\n"
            },
            set(),
        ),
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
    assert {part.name.rpartition(".")[2] for edit in edits for part in edit.parts if part.is_test} == reached
