"""Published libraries, laid out with failing tests, and their maintainers' fix as the agent."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from project import FIX, PYTHON
from toolbox import PLUGINS, tool

pytestmark = pytest.mark.slow
CORPUS = Path(__file__).parents[2] / "benchmarks/real-projects"
CASES = {case["name"]: case for case in tomllib.loads((CORPUS / "cases.toml").read_text())["case"]}


def lay_out(project, name):
    project.env |= PLUGINS
    project.root.rmdir()
    subprocess.run(
        [sys.executable, CORPUS / "lay_out.py", CORPUS / "cases.toml", name, project.base], check=True
    )
    return CASES[name]


@pytest.mark.parametrize("name", CASES)
def test_the_maintainers_patch_passes_and_doing_nothing_does_not(project, name):
    case = lay_out(project, name)
    before = project.fingerprint()
    idle = project.run("true", done=case["check"])
    assert (idle.json["outcome"], idle.json["branch"]) == ("escalated", None)
    assert idle.json["baseline_distance"] in (case["failing"], None)
    fixed = project.run(f"git apply {project.base}/fix.patch", done=case["check"])
    assert (fixed.json["outcome"], fixed.results) == ("passed", ["kept"])
    assert project.fingerprint() == before
    assert project.shearpin("accept").code == 0
    project.sh(case["check"])


def test_ruff_as_the_agent_brings_down_a_real_backlog(project):
    lay_out(project, "sqlparse")
    ruff = f"{tool('ruff')} check --select UP,I,Q,COM,SIM,RET sqlparse"
    found = len(json.loads(project.sh(f"{ruff} --output-format json --exit-zero")))
    run = project.run(f"{ruff} --fix", done=ruff)
    project.git("checkout", "-q", run.json["branch"])
    left = len(json.loads(project.sh(f"{ruff} --output-format json --exit-zero")))
    assert (run.json["baseline_distance"], run.json["distance"], run.results[0]) == (found, left, "kept")
    assert 0 < left < found / 10


@pytest.mark.parametrize("install", ["hatchling", "setuptools", "uv run"])
def test_real_editable_installs(project, install):
    backend = {"setuptools": "setuptools.build_meta"}.get(install, "hatchling.build")
    settings = (
        f'[build-system]\nrequires = ["{backend.split(".")[0]}"]\nbuild-backend = "{backend}"\n'
        '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n[project.scripts]\ncheck = "calc:main"\n'
    )
    source = PYTHON["calc.py"] + "\ndef main():\n    assert add(2, 3) == 5\n"
    project.write({"pyproject.toml": settings, "calc/__init__.py": source})
    uv = f"{tool('uv')} --cache-dir {project.base}/cache"
    subprocess.run(f"{uv} sync --python {sys.executable}", shell=True, cwd=project.root, check=True)
    before = project.commit().fingerprint()
    check = f"{uv} run --offline check" if install == "uv run" else "env -i .venv/bin/check"
    run = project.run(f"({check} || true); cd calc; " + FIX.replace("calc.py", "__init__.py"), done=check)
    assert (run.code, project.changed(run)) == (0, ["calc/__init__.py"])
    assert project.fingerprint() == before
