"""What earlier versions stored still opens, and still says the same. Never rewrite tests/stored; add to it."""

import json
import shutil
from pathlib import Path

import pytest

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
