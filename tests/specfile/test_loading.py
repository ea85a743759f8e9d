import pytest

import shearpin
from shearpin.core.errors import UsageError
from shearpin.specfile.load import Flag, load

SPEC = """\
# A comment with done = "x"
goal = '''
Répare tout.
[budget]
'''
protect = [
  "golden/",  # ]
]

[agent]
use = "claude"
model = "sonnet"

[[done]]
run = "pytest -q"

[[done]]
run = "./lint.sh"
count = '(\\d+) problems'

[budget]
max_time = "1h30m"
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "loop.toml").write_text(SPEC)
    return tmp_path / "loop.toml"


def test_a_spec_reads_with_its_defaults(path):
    spec = shearpin.load(path)
    assert [check.run for check in spec.done] == ["pytest -q", "./lint.sh"]
    assert (spec.budget.max_time, spec.budget.max_turns, spec.budget.max_cost) == (5400, 25, 20)
    assert not spec.budget.cost_is_explicit
    assert shearpin.Spec.model_validate(spec.model_dump()) == spec


@pytest.mark.parametrize("done", ['"a"', '["a"]', '{run = "a"}', '[{run = "a"}]'])
def test_short_forms(path, done):
    path.write_text(f'goal = "g"\nagent = "codex"\nprotect = "x"\ndone = {done}')
    spec = shearpin.load(path)
    assert (spec.agent[0].use, spec.protect, spec.done[0].run) == ("codex", ("x",), "a")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_spec_as_editors_save_it_reads_as_a_clean_one(path, encoding, newline):
    clean = shearpin.load(path)
    path.write_bytes(SPEC.replace("\n", newline).encode(encoding))
    assert shearpin.load(path) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_time", "max_tmie", "22: unknown key `max_tmie` in [budget]; did you mean `max_time`?"),
        ("max_time", "max-time", "22: unknown key `max-time` in [budget]; did you mean `max_time`?"),
        ("goal", "gaol", "2: unknown key `gaol`; did you mean `goal`?"),
        ("count", "cuont", "19: unknown key `cuont` in [[done]]; did you mean `count`?"),
        (
            "protect = [",
            "max_turns = 3\nprotect = [",
            "6: unknown key `max_turns`; it belongs under [budget]",
        ),
        ("max_time", "setup", "22: unknown key `setup` in [budget]; it belongs above the first table"),
        ("[budget]\nmax", "[budgets]\nmax", "21: unknown key `budgets`; did you mean `budget`?"),
        ("1h30m", "5mm", "22: budget.max_time: '5mm' is not a duration"),
        ('"1h30m"', "30", "22: budget.max_time: 30 is not a duration"),
        ('"1h30m"', "30m", "22: this is not valid TOML"),
        ('max_time = "1h30m"', "max_turns = true", "22: budget.max_turns must be a whole number"),
        ('max_time = "1h30m"', "max_turns = 0", "22: budget.max_turns: must be greater than 0"),
        ('max_time = "1h30m"', "max_cost = inf", "22: budget.max_cost: must be a finite number"),
        ("(\\d+)", "(\\d+", "19: done.count: is not a regular expression"),
        ('"./lint.sh"', '" "', "18: done.run: may not be empty"),
        ('"sonnet"', "\u201csonnet\u201d", "curly quotes"),
        ('model = "sonnet"', 'command = "x"', "10: agent: a command (--agent-cmd) cannot go with"),
        ("protect = [", 'source = "x"\nprotect = [', "6: unknown key `source`"),
    ],
)
def test_a_mistake_is_named_with_its_line(path, old, new, message):
    path.write_text(SPEC.replace(old, new))
    with pytest.raises(shearpin.UsageError) as caught:
        shearpin.load(path)
    assert str(caught.value).startswith(f"{path}:")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"#" * 300_000, "limit of 256 KB"),
        (b'\ngoal = "\x81"', "is not UTF-8, .* text; save the file as UTF-8"),
        (b"a=" + b"[" * 9000, "deeply"),
    ],
    ids=["large", "undecodable", "deep"],
)
def test_a_file_that_is_no_spec(path, data, message):
    path.write_bytes(data)
    with pytest.raises(shearpin.UsageError, match=message):
        shearpin.load(path)


def test_flags_override_the_file(path):
    spec = load(
        path, {("budget", "max_cost"): Flag("--max-cost", 20.0), ("done",): Flag("--done", ("make",))}
    )
    assert ([check.run for check in spec.done], spec.budget.max_time) == (["make"], 5400)
    assert spec.budget.cost_is_explicit
    assert load(path, {("agent", "use"): Flag("--agent", "claude")}).agent[0].model == "sonnet"
    assert load(path, {("agent", "use"): Flag("--agent", "codex")}).agent[0].model is None
    assert load(path, {("agent", "command"): Flag("--agent-cmd", "x")}).agent[0].use is None


def test_flags_that_name_an_agent_replace_a_list_and_the_others_go_to_its_first(tmp_path):
    path = tmp_path / "loop.toml"
    path.write_text('goal = "g"\ndone = "d"\nagent = ["claude", {use = "codex", model = "big"}]\n')

    def agents(**given):
        flags = {("agent", key): Flag(f"--{key}", value) for key, value in given.items()}
        return [agent.model_dump(exclude_defaults=True) for agent in load(path, flags).agent]

    codex = {"use": "codex", "model": "big"}
    assert agents(model="m", args=("-x",)) == [{"use": "claude", "model": "m", "args": ("-x",)}, codex]
    assert agents(use="codex") == [codex]
    assert agents(use="aider") == [{"use": "aider"}]
    assert agents(command="x") == [{"command": "x"}]
    assert agents(acp="x") == [{"acp": "x"}]


def test_a_fault_in_a_later_agent_has_its_line_and_is_not_blamed_on_a_flag(tmp_path):
    path = tmp_path / "loop.toml"
    path.write_text(
        'goal = "g"\ndone = "d"\n[[agent]]\nuse = "claude"\n[[agent]]\nuse = "codex"\nmodel = 5\n'
    )
    with pytest.raises(UsageError, match=r"loop.toml:7: agent.model must be text"):
        load(path, {("agent", "model"): Flag("--model", "m")})
