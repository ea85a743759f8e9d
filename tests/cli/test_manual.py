"""The manual's generated pages are current, and its examples and links hold."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import jsonschema
import pytest
from click.shell_completion import ShellComplete

from shearpin.cli.root import shearpin
from shearpin.core.spec import Spec

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *ROOT.glob("benchmarks/README.md"),
    *ROOT.glob("benchmarks/*/README.md"),
    *sorted(ROOT.glob("docs/*.md")),
    *ROOT.glob("examples/*/*.md"),
]
SCHEMA = json.loads((ROOT / "docs/loop.schema.json").read_text())
VALID = jsonschema.Draft202012Validator(SCHEMA)
LEAST = {"goal": "Fix it", "done": "pytest"}


def blocks(language):
    for page in PAGES:
        for text in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page.name, text


def test_the_schema_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/spec_schema.py"])
    assert json.loads(made) == SCHEMA, "run `make docs`"


def test_every_spec_in_the_manual_and_the_examples_loads_and_fits_the_schema():
    # The rule pages show faults, and the guard's has its own file; their own tests run those.
    texts = [text for page, text in blocks("toml") if page != "audit-rules.md" and "\n[chat]" not in text]
    texts += [
        path.read_text() for path in ROOT.glob("examples/**/*.toml") if "\ngoal" in "\n" + path.read_text()
    ]
    assert len(texts) > 10
    for text in texts:
        Spec.model_validate(written := LEAST | tomllib.loads(text))
        VALID.validate(written)


@pytest.mark.parametrize(
    "fault",
    [
        {"gaol": "x"},
        {"budget": {"max_time": 90}},
        {"budget": {"max_time": "5mm"}},
        {"done": [{"rnu": "x"}]},
        {"sandbox": True},
    ],
)
def test_the_schema_refuses_what_the_spec_does(fault):
    assert VALID.is_valid(LEAST) and not VALID.is_valid(LEAST | fault)


def test_every_command_line_in_the_manual_parses():
    lines = [line for _, text in blocks("sh") for line in text.replace("\\\n", " ").splitlines()]
    commands = [
        re.split(r" [<>|] | && ", line[line.index("shearpin ") :])[0]
        for line in lines
        if re.match(r"(.* \| )?shearpin ", line)
    ]
    assert len(commands) > 20
    for name, *arguments in (shlex.split(command, comments=True) for command in commands):
        found = shearpin
        while isinstance(found, click.Group):
            found = found.get_command(click.Context(found), name := arguments.pop(0))
        found.make_context(name, arguments)


def test_the_tutorial_works_as_it_is_written(project):
    identity = "git config --global user.name T; git config --global user.email t@example.com"
    script = "".join(text for page, text in blocks("sh") if page == "tutorial.md")
    output = project.sh(f"{identity}\n{script}")
    shown = "".join(text for page, text in blocks("text") if page == "tutorial.md").splitlines()
    assert len(shown) > 3
    assert [line for line in shown if line not in output.splitlines()] == []
    assert project.git("status", "--short", cwd=project.root / "shop") == "M cart.py"


def test_the_readme_lists_every_page_of_the_manual():
    linked = set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_help_shows_the_commands_of_a_loop_first_and_every_command_once(project):
    groups = project.shearpin("--help").out.split("\n\n")[-5:]
    names = [[line.split()[0] for line in group.splitlines()[1:]] for group in groups]
    assert names[0] == ["run", "status", "stop", "resume", "report", "accept"]
    listed = [name for group in names for name in group]
    assert sorted(listed) == sorted(shearpin.list_commands(click.Context(shearpin)))


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_path_in_the_guides_to_the_code_exists(page):
    paths = re.findall(r"`([a-z_]+/[a-z_/.-]*)`", (ROOT / page).read_text())
    assert len(paths) > 10
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/shearpin" / path).exists()
    ] == []


def test_every_link_leads_somewhere():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path) if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_completion_offers_commands_flags_and_ids(tmp_path, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))
    for name in ("runs/0107-2214-k3f9", "guards/guard-bot"):
        (tmp_path / name).mkdir(parents=True)

    def offered(*words):
        found = ShellComplete(shearpin, {}, "shearpin", "_").get_completions(list(words[:-1]), words[-1])
        return [item.value for item in found]

    assert offered("re") == ["resume", "report", "reject", "release"]
    assert offered("run", "--max-tu") == ["--max-turns"]
    assert offered("stop", "") == ["0107-2214-k3f9", "guard-bot"]
    assert offered("release", "g") == ["guard-bot"]
