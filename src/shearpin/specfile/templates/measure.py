"""This module holds the template of a spec that improves a figure."""

import re
import shlex

from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.system.user_files import read_text_or_empty

_BEFORE_TEST_RUNNER = re.compile(r"(?P<python>.*python[\d.]*) -m |(?P<wrapper>\w+ run) ")
"""Matches the start of `.venv/bin/python -m pytest` or of `uv run pytest`."""
# Each row is a glob for a project's benchmark files, a text that such a file must contain, and the command
# that runs it.
_USUAL_BENCHMARKS = (
    ("benches/*.rs", "criterion", "cargo bench"),
    ("*_test.go", "func Benchmark", "go test -run '^$' -bench . ./..."),
    ("*/*_test.go", "func Benchmark", "go test -run '^$' -bench . ./..."),
    ("package.json", '"bench":', "npm run --silent bench"),
    ("bench*.py", "", "{python} {path}"),
    ("bench*.js", "", "node {path}"),
    ("bench*.sh", "", "sh {path}"),
    ("*/test_*.py", "(benchmark", "{python} -m pytest {path} --benchmark-only"),
)


def build_measure(inputs: TemplateInputs) -> SpecTemplate:
    command = _find_benchmark_command(inputs)
    notes = []
    if command is None:
        notes.append("No benchmark was found. Put its command in `run` under [measure].")
    keeps = [TemplateTable("[[keep]]", [TemplateKey("run", check)]) for check in inputs.done]
    keys = [
        TemplateKey("run", command or "./bench.sh", "draw its inputs from $SHEARPIN_SEED"),
        TemplateKey(
            "figure",
            r"took ([\d.]+) ms",
            "default: a known tool's time, or the wall time",
            is_commented_out=True,
        ),
        TemplateKey("better", "lower"),
        TemplateKey(
            "target",
            100,
            "without one, it goes on until patience or a budget is spent",
            is_commented_out=True,
        ),
        TemplateKey("min_gain", "1%"),
        TemplateKey("exact", True, "for sizes and counts, which need no repeats", is_commented_out=True),
        TemplateKey("second", "peak memory", "this may not get worse", is_commented_out=True),
    ]
    return SpecTemplate(
        header="A number as the goal: a turn is kept only if the checks hold, and paired runs prove its gain.",
        keys=inputs.make_opening_keys("Make the benchmark faster, without changing what the code computes."),
        tables=[
            *(keeps or inputs.make_keep_tables()),
            TemplateTable("[measure]", keys),
            TemplateTable("[budget]", [TemplateKey("max_turns", 25)]),
        ],
        notes=notes,
    )


def _find_benchmark_command(inputs: TemplateInputs) -> str | None:
    for pattern, words, command in _USUAL_BENCHMARKS:
        for path in sorted(inputs.folder.glob(pattern)):
            if path.is_file() and words in read_text_or_empty(path):
                name = shlex.quote(str(path.relative_to(inputs.folder)))
                return command.format(path=name, python=_find_python(inputs))
    return None


def _find_python(inputs: TemplateInputs) -> str:
    """Return the command for the Python that runs the project's tests, such as `uv run python`."""
    start = _BEFORE_TEST_RUNNER.match(inputs.stack.tests.run if inputs.stack else "")
    if start is None:
        return "python3"
    return start["python"] or f"{start['wrapper']} python"
