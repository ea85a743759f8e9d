"""No pattern of the user's can hang a run. Without its limit, each search here would take years."""

from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec
from project import wait_for

from shearpin.core.errors import UsageError
from shearpin.judging.boundaries import user_rules
from shearpin.judging.patterns import pattern_search
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.process.keeper import Keeper
from shearpin.toolchains.languages import parse

ENDLESS = f"goal = 'g'\n[[done]]\nrun = 'echo {'a' * 80}; exit 1'\ncount = '(a+)+b'\n"


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(pattern_search, "PROCESSOR_SECONDS", 0.3)
    with closing(Keeper(lambda: None)) as keeper:
        yield pattern_search.PatternSearch(keeper, tmp_path, 600)


def test_a_regular_expression_has_a_limit(search):
    with pytest.raises(pattern_search.SearchFailed, match="did not finish"):
        search.search_text("(a+)+b", "a" * 80)


def test_an_ast_grep_rule_has_a_limit(search):
    rule = {"kind": "string"}
    for _ in range(12):
        rule = {"has": {"stopBy": "end", **rule}}
    source = parse("a.py", "x = " + "[" * 80 + "]" * 80)
    with pytest.raises(pattern_search.SearchFailed, match="did not finish"):
        search.search_code({"rule": {"kind": "list", **rule}}, "python", [source])


def test_an_ast_grep_rule_finds_its_nodes_in_any_script(search):
    sources = [parse("a.py", "é = '日本'\nprint(é)\n"), parse("b.py", "x = 1\n")]
    found = search.search_code({"rule": {"pattern": "print($$$)"}}, "python", sources)
    assert [[node.text() for node in nodes] for nodes in found] == [["print(é)"], []]


def test_a_file_cannot_grow_out_of_the_reach_of_forbid(project):
    project.commit({"a.py": "a = 1\n"}).write({"a.py": "a = 1  # type: ignore\n#" + "x" * 1_000_000})
    judged = project.shearpin("judge", "--json", "--done", "true", "--forbid", "type-ignore")
    assert (judged.code, judged.json["findings"][0]["rule"]) == (1, "forbidden")


def test_a_slow_count_ends_the_run_and_is_named(project):
    run = project.commit({"loop.toml": ENDLESS}).run("true", "--check-timeout", "1s")
    assert (run.code, run.json["turns"]) == (6, [])
    assert "`count` pattern that did not finish within 1s" in run.json["reason"]


def test_stop_works_during_a_slow_count(project):
    process = project.commit({"loop.toml": ENDLESS}).start("run", "--agent-cmd", "true", "--json")
    wait_for(lambda: [path for area in project.areas() for path in area.glob("pattern-*")])
    process.terminate()
    assert project.finish(process).json["outcome"] == "stopped"


@pytest.mark.parametrize(
    "aliases",
    [
        "a0: &a0 {kind: string}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{any: [*a{n}, *a{n}]}}\n" for n in range(40))
        + "rule: *a40",
        "rule: &a {not: *a}",
    ],
    ids=["doubling", "circular"],
)
def test_aliases_cannot_make_a_rule_endless(tmp_path, aliases):
    (tmp_path / "r.yml").write_text(f"language: python\n{aliases}")
    with pytest.raises(UsageError, match="once its aliases are written out"):
        user_rules.load(["r.yml"], {"r.yml": tmp_path / "r.yml"})


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("*a" * 30 + "b", "a" * 200), ("**/a/" * 30 + "b", "a/" * 200 + "a"), ("*" * 60 + "b", "a" * 200)],
    ids=["stars", "double stars", "a run of stars"],
)
def test_wildcards_do_not_multiply(pattern, path):
    assert path not in PathPatterns([pattern], "", "")
    assert path[:-1] + "b" in PathPatterns([pattern], "", "")


_NAMES = st.lists(st.sampled_from(["a", "b", "*", "*", "?", "[ab]", r"\*"]), min_size=1, max_size=4).map(
    "".join
)
_PATTERNS = st.lists(_NAMES | st.just("**"), min_size=1, max_size=5).map("/".join)
_PATHS = st.lists(st.text("ab*", min_size=1, max_size=3), min_size=1, max_size=6).map("/".join)


@settings(max_examples=60)
@given(_PATTERNS, _PATTERNS, st.lists(_PATHS, min_size=10, max_size=10))
def test_path_patterns_mean_what_they_do_in_pathspec(first, second, paths):
    lines = [f"/{first}", f"!/{second}"]
    ours, theirs = PathPatterns([f"./{first}", f"!./{second}"], "", ""), GitIgnoreSpec.from_lines(lines)
    assert [path in ours for path in paths] == [theirs.match_file(path) for path in paths]
