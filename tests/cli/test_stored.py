"""What earlier versions stored still opens, and still says the same. Never rewrite tests/stored; add to it."""

import json
import shutil
from pathlib import Path

import pytest

from shearpin.core.spec import Spec

STORED = Path(__file__).parents[1] / "stored"


def holds(now, then):
    """Keys may have been added."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("printed", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_record_gives_the_json_that_it_gave(project, printed):
    shutil.copytree(STORED, project.state)
    now, then = project.shearpin("report", printed.stem, "--json").json, json.loads(printed.read_text())
    assert holds(now, then), now


def test_a_spec_that_uses_no_new_key_is_stored_and_accepted_as_it_was():
    """This fails for a new key that is not declared with `omitted_by_default`, and for a changed default."""
    then = json.loads((STORED / "specs/every-table.json").read_text())
    spec = Spec.model_validate(then["journalled"])
    now = {"journalled": spec.model_dump(), "accepted": spec.model_dump(exclude_defaults=True)}
    assert json.loads(json.dumps(now)) == then


def test_a_stored_exam_is_printed_without_its_dropped_tests(project):
    shutil.copytree(STORED, project.state)
    patch = project.shearpin("report", "1231-0633-a5u7", "--exam").out
    assert [line for line in patch.splitlines() if "def " in line] == ["+def test_large():"]
