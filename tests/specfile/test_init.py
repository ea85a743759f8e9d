"""`shearpin init`: what it writes, what it asks, and what it refuses."""

import json
import os
import pty
import subprocess
import tomllib

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from project import PYTHON

import shearpin
from shearpin.auditing.audit import audit
from shearpin.cli.init import SKILL, command
from shearpin.cli.interview import LoopNotNeeded, ask_design_questions
from shearpin.cli.root import COMMAND_SECTIONS
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.specfile import templates
from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey
from shearpin.toolchains import stacks

NODE = {
    "package.json": '{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}',
    "a.test.js": "",
}
PROJECTS = {
    "python": PYTHON,
    "uv": PYTHON | {"pyproject.toml": "[project]\nname = 'calc'\n", "uv.lock": ""},
    "npm": NODE | {"package-lock.json": "{}"},
    "mocha": {"package.json": '{"scripts": {"test": "mocha"}}', "test/a.js": "", "yarn.lock": ""},
    "go": {"go.mod": "module calc\n", "calc_test.go": ""},
    "rust": {"Cargo.toml": "[package]\n", "src/lib.rs": "#[test]\nfn adds() {}\n"},
    "make": {"Makefile": "test:\n\t./run-tests\nlint:\n\t./run-lint\ntypecheck:\n\t./run-types\n"},
}


@pytest.fixture
def init(project, monkeypatch):
    """The command, in this process."""
    for name in ("HOME", "PATH", "SHEARPIN_HOME"):
        monkeypatch.setenv(name, project.env[name])
    monkeypatch.chdir(project.root)

    def invoke(*args):
        done = CliRunner().invoke(command, [*args, "--json"], standalone_mode=False, catch_exceptions=False)
        return done.return_value, json.loads(done.stdout)

    return invoke


@pytest.mark.parametrize("kind", PROJECTS)
def test_every_template_passes_the_audit(project, kind):
    project.commit(PROJECTS[kind] | {"README.md": "A calculator.\n"})
    inputs = TemplateInputs(project.root, stacks.detect(project.root), "claude")
    for name, template in templates.TEMPLATES.items():
        if (kind, name) == ("make", "coverage"):
            with pytest.raises(UsageError, match=r"no coverage tool.*--done"):
                template(inputs)
            continue
        sheet = template(inputs)
        project.write({"loop.toml": sheet.text, **sheet.files})
        judgement = audit(shearpin.load(project.root / "loop.toml"), project.root)
        assert judgement.passed, (name, judgement.findings)
        assert len(sheet.text.splitlines()) < 40


def test_aider_is_given_the_check_to_run_so_that_it_may_stand(python, init):
    assert init("keep-green", "--agent", "aider")[0] == 0
    assert shearpin.load("loop.toml").agent[0].args == ("--auto-test", "--test-cmd", "python -m pytest -q")


def test_the_agent_is_found_without_being_started(python, init, monkeypatch):
    python.write({"../bin/codex": f"#!/bin/sh\ntouch {python.out}/started\n"})
    monkeypatch.setenv("PATH", f"{python.base / 'bin'}:{python.env['PATH']}")
    code, made = init()
    spec = shearpin.load("loop.toml")
    assert (code, made["template"], made["files"]) == (0, "fix-tests", ["loop.toml"])
    assert (spec.agent[0].use, spec.done[0].run) == ("codex", "python -m pytest -q")
    assert not (python.out / "started").exists()


def test_nothing_is_overwritten_without_force_and_a_queue_never_is(python, init):
    python.write({"loop.toml": "mine", "TASKS.md": "my tasks"})
    with pytest.raises(UsageError, match=r"loop.toml already exists; --force"):
        init("queue", "--skill")
    assert (python.root / "loop.toml").read_text() == "mine" and not SKILL.exists()
    assert init("queue", "--force")[1]["files"] == ["loop.toml"]
    assert shearpin.load("loop.toml").queue and (python.root / "TASKS.md").read_text() == "my tasks"


def test_an_empty_folder_gets_a_greenfield_spec_and_is_told_what_it_lacks(init):
    code, made = init()
    assert (code, made["template"]) == (0, "greenfield")
    assert "SPEC.md" in made["notes"][0] and "git init" in made["notes"][-1]


def test_a_check_that_the_audit_refuses_is_reported(python, init):
    code, made = init("nightly", "--done", "python -m pytest || true")
    assert code == 2 and "undecidable-goal" in [finding["rule"] for finding in made["findings"]]


def test_the_skill_names_real_commands_and_allows_none_that_decides(python, init):
    assert init("--skill")[1]["files"] == [str(SKILL)] and not (python.root / "loop.toml").exists()
    _, front, text = SKILL.read_text().split("---\n", 2)
    header = yaml.safe_load(front)
    assert header["name"] == SKILL.parent.name and len(header["description"]) <= 1024
    named = {part.split()[0].strip("`.,") for part in text.split("`shearpin ")[1:]}
    assert {"init", "audit", "run", "report"} <= named <= set(set().union(*COMMAND_SECTIONS.values()))
    assert {part.split()[0] for part in header["allowed-tools"].split("shearpin ")[1:]} == {
        "status",
        "report",
        "audit",
    }


@pytest.mark.parametrize(
    ("written", "name"),
    [
        *((name, name) for name in templates.TEMPLATES),
        ("Fix_Tests", "fix-tests"),
        ("types", "strict-types"),
        ("watch a pull request", "watch-pr"),
        ("nightly", "nightly-guardian"),
    ],
)
def test_a_template_by_its_usual_spellings(written, name):
    assert templates.resolve_template_name(written) == name
    assert f"  {name}  " in command.help


def test_an_unknown_template_lists_the_names():
    with pytest.raises(UsageError, match="did you mean coverage") as refusal:
        templates.resolve_template_name("covrage")
    assert all(name in str(refusal.value) for name in templates.TEMPLATES)


@settings(max_examples=60)
@given(st.text("a'\"\\\n\r\t#=\x7f\x1bé😀\u2028 ", min_size=1))
def test_any_text_is_read_back_as_it_was_given(text):
    assert tomllib.loads(
        SpecTemplate("", [TemplateKey("goal", text, "a comment"), TemplateKey("only", [text])]).text
    ) == {
        "goal": text,
        "only": [text],
    }


def answer_interview(project, *answers):
    inputs = TemplateInputs(project.root, stacks.detect(project.write(PYTHON).root), None)
    with CliRunner().isolation("\n".join([*answers, ""])):
        name, inputs = ask_design_questions(inputs)
    return Spec.model_validate(tomllib.loads(templates.TEMPLATES[name](inputs).text))


def test_the_answers_choose_the_kind_of_loop(project):
    one_off = answer_interview(project, "y", "y", "1", "./check.sh", "Count down")
    assert (one_off.repeat, one_off.done[0].run, one_off.goal) == (None, "./check.sh", "Count down")
    assert answer_interview(project, "y", "y", "7", "Build a parser").plan
    assert answer_interview(project, "y", "n", "y", "y", "", "5mm", "5m").repeat.every == 300
    assert answer_interview(project, "y", "n", "n", "y", "", "test -e ready").repeat.until == "test -e ready"
    assert (
        answer_interview(project, "y", "n", "n", "n", "y", "y", "", "never", "0 6 * * 1").repeat.cron
        == "0 6 * * 1"
    )


@pytest.mark.parametrize(
    ("answers", "why"), [("n", "nothing to judge"), ("ynnnn", "when to act"), ("ynyn", "comes up")]
)
def test_some_answers_warrant_no_loop(project, answers, why):
    with pytest.raises(LoopNotNeeded, match=why):
        answer_interview(project, *answers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "said"), [("\n" * 4, "from the template fix-tests"), ("n\n", "No loop is warranted")]
)
def test_on_a_terminal_it_asks(python, typed, said):
    near, far = pty.openpty()
    os.write(near, typed.encode())
    where = {"cwd": python.root, "env": python.env, "stdin": far, "stderr": far}
    done = subprocess.run(["shearpin", "init"], stdout=subprocess.PIPE, text=True, timeout=120, **where)
    os.close(near)
    os.close(far)
    assert done.returncode == 0 and said in done.stdout
    assert (python.root / "loop.toml").exists() == ("template" in said)
