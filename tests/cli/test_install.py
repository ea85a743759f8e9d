"""The package as a new user gets it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toolbox import tool

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_when_installed_outside_the_checkout(project, source):
    shutil.copytree(ROOT / "src", project.root / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project.root)
    package = f"git+file://{project.commit().root}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--installer", "uv", "-o", project.out, project.root], check=True
        )
        (package,) = project.out.glob("*.whl")
    venv = project.base / "installed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["pip", "install", "-q", "--python", venv / "bin/python", "-c", ROOT / "constraints.txt"]
    subprocess.run([sys.executable, "-m", "uv", *install, package], check=True)
    shutil.rmtree(project.root)
    run = project.shearpin(
        "demo",
        "--json",
        cwd=project.out,
        env={"PATH": f"{venv}/bin:/usr/bin:/bin", "TMPDIR": str(project.out)},
    )
    assert (run.code, run.results) == (0, ["kept", "reverted", "reverted", "kept"])


@pytest.mark.parametrize(
    ("sabotage", "cause"),
    [
        ("sys.version_info = (3, 9, 2)", "needs Python 3.11 or later"),
        ("sys.modules['ensurepip'] = None", "python3-venv"),
    ],
)
def test_make_names_what_is_wrong_with_python(project, sabotage, cause):
    script = (
        f'#!/bin/sh\nexec {sys.executable} -c "import sys; {sabotage}; exec(open(sys.argv[1]).read())" "$@"\n'
    )
    project.write({"python": script})
    settings = [f"PYTHON={project.root}/python", f"VENV={project.base}/venv"]
    made = subprocess.run([tool("make"), "demo", *settings], cwd=ROOT, capture_output=True, text=True)
    assert made.returncode
    assert cause in made.stderr


def test_the_reference_of_the_commands_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/command_reference.py"], text=True)
    assert made == (ROOT / "docs/commands.md").read_text(), "run `make docs`"


def test_no_pattern_has_a_possessive_repeat_of_a_group():
    """Debian 12's Python, 3.11.2, gets those wrong. An atomic group around the repeat means the same."""
    form = re.compile(r"(?<!\\)\)([*+?]|\{[\d,]+\})\+")
    assert form.search("(?:ab)*+") and not form.search("(?>(?:ab)*)")
    assert [path.name for path in ROOT.glob("src/**/*.py") if form.search(path.read_text())] == []
