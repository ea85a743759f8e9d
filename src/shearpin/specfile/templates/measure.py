"""This module holds the template of a spec that improves a figure."""

import shlex
from pathlib import Path

from shearpin.specfile.templates.inputs import TemplateInputs
from shearpin.specfile.templates.spec_template import SpecTemplate, TemplateKey, TemplateTable
from shearpin.system.user_files import read_text_or_empty

# Each row has a pattern for a project's benchmark files, the words that such a file has, and the command.
_USUAL_BENCHMARKS = (
    ("benches/*.rs", "criterion", "cargo bench"),
    ("*_test.go", "func Benchmark", "go test -run '^$' -bench . ./..."),
    ("*/*_test.go", "func Benchmark", "go test -run '^$' -bench . ./..."),
    ("package.json", '"bench":', "npm run --silent bench"),
    ("bench*.py", "", "python3 {path}"),
    ("bench*.js", "", "node {path}"),
    ("bench*.sh", "", "sh {path}"),
    ("*/test_*.py", "(benchmark", "pytest {path} --benchmark-only"),
)


def build_measure(inputs: TemplateInputs) -> SpecTemplate:
    command, notes = _find_benchmark_command(inputs.folder), []
    if command is None:
        notes.append("No benchmark was found. Put its command in `run` under [measure].")
    keeps = [TemplateTable("[[keep]]", [TemplateKey("run", check)]) for check in inputs.done]
    keys = [
        TemplateKey("run", command or "./bench.sh", "draw its inputs from $SHEARPIN_SEED"),
        TemplateKey("figure", r"took ([\d.]+) ms", "default: a known tool's time, or the wall time", True),
        TemplateKey("better", "lower"),
        TemplateKey("target", 100, "without one, it goes on until patience or a budget is spent", True),
        TemplateKey("min_gain", "1%"),
        TemplateKey("exact", True, "for sizes and counts, which need no repeats", True),
        TemplateKey("second", "peak memory", "this may not get worse", True),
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


def _find_benchmark_command(folder: Path) -> str | None:
    for pattern, words, command in _USUAL_BENCHMARKS:
        for path in sorted(folder.glob(pattern)):
            if path.is_file() and words in read_text_or_empty(path):
                return command.format(path=shlex.quote(str(path.relative_to(folder))))
    return None
