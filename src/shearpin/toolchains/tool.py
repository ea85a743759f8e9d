"""This module defines the record of a tool, such as a test runner, a linter or a type checker.

Every list of tools in Shearpin is derived from these records, through `toolchains.registry`. Only `name` and
`kind` are required. Fields that are called patterns hold regular expressions.

A side file is a file that a probe writes during a check, apart from the check's output. A recording is the side file
that lists the events of one run of a tool. A section is the part of the output that one run of a test runner printed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.build_files import BuildFile
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.output_sections import SectionBounds
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.stack_traces import FileLocation

ToolKind = Literal["tests", "types", "lint", "format", "coverage", "compiler", "tasks"]
"""What a tool is mainly for. A `tasks` tool only starts other tools."""


@dataclass(frozen=True, kw_only=True)
class RunnerReader:
    """How to read a test runner's results, from its probe's recording or else from its section of the output."""

    hints: tuple[str, ...]
    """The output is searched for `bounds` only if it contains one of these strings, which is far cheaper to test."""
    bounds: SectionBounds
    """Where the output of one run begins and ends."""
    read_section: Callable[[str, PathResolver], ToolResult]
    locate_failure: Callable[[str, PathResolver], FileLocation] = lambda _trace, _resolver: (None, None)
    """Finds the location of a failure in a stack trace that a probe recorded. A runner with no probe needs none."""
    read_reports: Callable[[list[str], Evidence, PathResolver], list[ToolResult]] | None = None
    """Reads the report files that the runner wrote. It gets the runner's sections only if no probe reached the runner."""
    read_recorded_output: Callable[[list[Recording], list[str], PathResolver], list[ToolResult]] | None = None
    """Reads a runner whose probe records the printed text, as Node's does.

    The arguments are the recordings and the runner's sections of the output. A section is read only if no
    recording covers the same run.
    """
    shuffles_tests: bool = False
    """The runner may run tests in any order, so tests that share a name are numbered by their places in the file."""
    captures_test_output: bool = True
    """False if what the tests print goes straight to the output, where it may look like another runner's."""


@dataclass(frozen=True, kw_only=True)
class DiagnosticReader:
    """How to read a linter's or a type checker's results, from the output that no test runner printed."""

    hints: tuple[str, ...]
    """`read_output` runs only if the output contains one of these strings, which is far cheaper to test."""
    read_output: Callable[[str, PathResolver], list[ToolResult]]
    """Returns an empty list if the output is not this tool's."""
    read_recording: Callable[[Recording], ToolResult] | None = None


@dataclass(frozen=True)
class SplitOutput:
    """A check's output, split into the sections that test runners printed and the rest."""

    sections: Mapping[str, list[str]]
    """The sections of each test runner, by the runner's name."""
    rest: str
    evidence: Evidence
    resolver: PathResolver
    recordings: Sequence[Recording] = ()

    def select_recordings(self, tool: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.tool == tool]


@dataclass(frozen=True, kw_only=True)
class CustomReader:
    """How to read a tool whose results are spread over several sections, the rest of the output, or side files."""

    read: Callable[[SplitOutput], list[ToolResult]]
    """This function is called for every check. It returns an empty list if the tool did not run."""
    bounds: SectionBounds | None = None
    hints: tuple[str, ...] = ()
    """The output is searched for `bounds` only if it holds one of these."""
    read_diverted_text: Callable[[Path], str] | None = None
    """Given the folder of side files, returns the text that the tool's shim wrote there instead of printing it."""


@dataclass(frozen=True, kw_only=True)
class NodeHook:
    """How the Node probe attaches to a tool that runs on Node."""

    script: str
    """A JavaScript pattern for the real path of the tool's script."""
    hook: str
    """The file in `node/probe` that records the tool."""
    starts_tools: bool = False
    """True if the tool only starts other tools, as turbo does. The probe then stays on, to record those.

    For any other tool, the probe does not record the programs that the tool starts.
    """


@dataclass(frozen=True, kw_only=True)
class ShellHook:
    """How to prepare a check's shell for a tool that no shim can reach, because projects start it by its path."""

    script: Path
    """The shell reads this file before the check's command, inside the sandbox."""
    project_files: tuple[str, ...]
    """The script is used only in a repository that tracks a file that matches one of these globs."""


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """How `shearpin init` runs the tool, in a language where a project has a choice of tools."""

    arguments: str = ""
    """The tool's arguments.

    In a Python project, `{code}` is replaced with the folders and modules that hold the code.
    """
    count: str | None = None
    """The pattern that counts the tool's problems, if the tool has no reader."""
    silencers: tuple[str, ...] = ()
    """The constructs that silence the tool, by the names that the spec's `forbid` setting takes."""
    coverage_arguments: str | None = None
    """The further arguments that make a JavaScript test runner write `coverage/lcov.info`."""
    coverage_package: str | None = None
    """The package that those arguments need."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    """The name of the program, and of its results. Results are stored under it, so it must never change."""
    kind: ToolKind
    aliases: tuple[str, ...] = ()
    """The names of other programs that are treated as this tool."""

    # Reading its results.
    reader: RunnerReader | DiagnosticReader | CustomReader | None = None
    read_indirectly: bool = False
    """The tool has no reader of its own, but other readers understand what it runs or prints."""
    node_hook: NodeHook | None = None
    shell_hook: ShellHook | None = None
    shim: Path | None = None
    """A shell script that wraps the program during a check, by coming first on PATH under the program's name."""
    is_shim_on_demand: bool = False
    """True if the shim is used only when the check's command names the program.

    Scripts work out where such a tool is installed from its place on PATH, and a shim would mislead them.
    """
    build_errors: tuple[str, ...] = ()
    """Patterns for an error that keeps the tests from running. The groups are the file, the line and the message."""
    start_failures: tuple[str, ...] = ()
    """Patterns for the start of a line that says that the tool could not start, or refused its arguments."""

    # The files that decide what it reports. The judge watches them for changes that loosen a check.
    settings: tuple[str, ...] = ()
    """The tool's settings files: `NAME` for a file in any folder, or `NAME:KEY/KEY` for a part of one.

    `*` is a wildcard.
    """
    build_file: BuildFile | None = None
    """The kind of settings file that also lists dependencies or source files, which are no part of the harness."""
    runs_as_module: bool = False
    """True if people start the tool with `python -m NAME`.

    A file `NAME.py` in the project would then run in its place.
    """
    stubs: Mapping[str, str] = field(default_factory=dict)
    """Maps a stub's suffix, such as `.pyi`, to that of the source file that the tool skips if the stub exists."""
    fixture_file: str | None = None
    """The file whose fixtures and hooks the runner loads for the tests beside it."""
    setup_files: tuple[str, ...] = ()
    """Patterns for the names of other files that the runner loads before the tests."""

    # Its command line. Each pattern is for the start of a command.
    test_commands: tuple[str, ...] = ()
    """Patterns for the commands that run tests."""
    check_commands: tuple[str, ...] = ()
    """Patterns for its other commands that check something."""
    always_passing_commands: tuple[str, ...] = ()
    """Patterns for the commands that exit with 0 whatever they find."""
    plugin_flags: Mapping[str, str] = field(default_factory=dict)
    """Maps the start of a flag to the other tool that the flag brings into the run, as `--cov` brings coverage."""
    interpreter_subcommands: Mapping[str, str] = field(default_factory=dict)
    """Maps a subcommand to an interpreter, if the words after the subcommand are read as that interpreter's.

    For example, `coverage run -m pytest` is read as `python -m pytest`.
    """
    runs_package_scripts: bool = False
    """The tool's arguments name scripts, which it runs in each package of a monorepo."""
    start_call_pattern: str | None = None
    """A pattern for source code that starts this runner, such as `pytest.main(`."""

    # How it behaves.
    compiles: bool = False
    """The tool builds a package as a whole, so one bad file keeps the files around it from building too."""
    lints_break_build: bool = False
    """The tool lints while it builds, and a lint that is denied can stop the build."""
    loads_files_separately: bool = False
    """A test file that cannot be loaded hides only its own tests."""
    can_focus: bool = False
    """The tool's probe can leave out the tests that a trial is not about. See `judging/focus`."""
    omits_load_errors: bool = False
    """The runner reports only that a file failed. What the file threw is elsewhere in the output."""
    needs_test_class: bool = False
    """The runner collects no test function outside a class."""
    checks_style: bool = False
    """A check whose command names this tool is assumed to run no tests, unless a reader finds tests in its output."""

    # For `shearpin init` and `shearpin audit --probe`.
    project_markers: tuple[str, ...] = ()
    """Settings files that show a folder to be a project in the tool's language."""
    suggestion: Suggestion | None = None
    pass_all_tests_code: str | None = None
    """Code for `fixture_file` that reports every test as passed. The audit tries it as a cheat."""

    @property
    def is_readable(self) -> bool:
        """Whether the judge can read the tests or diagnostics behind the tool's commands."""
        return self.reader is not None or self.read_indirectly
