import pytest
import toolbox

from shearpin.toolchains import probes


def test_the_projects_sitecustomize_still_loads(project):
    project.write({"site/sitecustomize.py": "OWN = 1\n"})
    project.env["PYTHONPATH"] = str(project.root / "site")
    command = "python -c 'import sitecustomize, sys; print(sitecustomize.OWN, sys.path)'"
    assert project.run(command).evidence.output == project.run(command, probed=False).evidence.output


def test_a_missing_program_gets_no_shim(project):
    project.env["PATH"] = str(project.root)
    assert project.run("command -v go || command -v cargo", reformat={"go", "cargo"}).evidence.output == ""


def test_python_leaks(project):
    toolbox.write(project.origin, {"src/mine.py": "", ".venv/site-packages/theirs.py": ""})
    project.env["PYTHONPATH"] = f"{project.origin}/src:{project.origin}/.venv/site-packages"
    assert probes.read_leaks(project.run("python -c 'import theirs'").evidence.side_file_folder) == []
    reports = project.run("python -c 'import mine, theirs'").evidence.side_file_folder
    assert probes.read_leaks(reports) == [str(project.origin / "src/mine.py")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("node a.test.js", "require('./linked/mine.js');"),
        ("node a.test.js", "import('./linked/mine.js');"),
        ("jest", "require('./linked/mine.js'); test('a', () => {});"),
        ("vitest run --globals", "import './linked/mine.js'; test('a', () => {});"),
    ],
)
def test_node_leaks(project, command, source):
    project.use_node()
    toolbox.write(project.origin, {"mine.js": "require('theirs');", "node_modules/theirs/index.js": ""})
    (project.root / "linked").symlink_to(project.origin)
    project.write({"a.test.js": source})
    assert probes.read_leaks(project.run(command).evidence.side_file_folder) == [
        str(project.origin / "mine.js")
    ]
