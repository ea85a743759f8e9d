import pytest

from shearpin.judging.matches.output_comparison import compare_output
from shearpin.judging.patterns.path_patterns import PathPatterns


@pytest.mark.parametrize("folder", ["app", "app/[id]", "a b/c*", "#1", "!a"])
def test_a_pattern_starts_at_the_runs_folder_whatever_that_is_called(folder):
    patterns = PathPatterns(["golden/", "src/*.py"], folder, "/project")
    assert f"{folder}/x/golden/a.txt" in patterns and f"{folder}/src/a.py" in patterns
    assert "app/i/golden/a.txt" not in PathPatterns(["/golden/"], folder, "/project")


@pytest.mark.parametrize("number", ["1e9999999", "1e99999999999999999999"])
def test_output_with_a_number_out_of_range_is_a_broken_build(tmp_path, number):
    (tmp_path / "r.json").write_text("[1]")
    (problem,) = compare_output(f"[{number}]".encode(), tmp_path / "r.json", 0).broken
    assert "out of range" in problem.message
