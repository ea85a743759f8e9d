"""These fixtures give a project in which real shell commands run under the probes."""

import itertools
import subprocess
from dataclasses import dataclass

import pytest
import toolbox

from shearpin.core.text import strip_controls
from shearpin.toolchains import probes, readers


@dataclass
class CheckRun:
    evidence: readers.Evidence
    results: dict

    def __getitem__(self, tool):
        assert tool in self.results, self.evidence.output
        return self.results[tool]

    def counts(self):
        return {tool: result.count for tool, result in self.results.items()}

    def statuses(self, tool):
        return {key: case.status for key, case in self[tool].tests.items()}

    def failures(self, tool):
        return {(finding.subject, finding.place) for finding in self[tool].failures}

    def broken(self, tool):
        return {finding.place for finding in self[tool].broken}

    def message(self, tool, subject):
        return next(finding.message for finding in self[tool].failures if finding.subject == subject)


class Project:
    def __init__(self, folder, installed):
        self.folder, self.probes = folder, installed
        self.root, self.origin = folder / "checkout", folder / "origin"
        self.root.mkdir()
        self.origin.mkdir()
        self.env = toolbox.clean_env(folder / "home")
        self.numbers = itertools.count()
        self.has_shell_hooks = False

    def write(self, files):
        toolbox.write(self.root, files)

    def use(self, *programs):
        self.env.update(toolbox.toolchain_env(*programs))

    def use_node(self):
        self.use("node", "npm")
        toolbox.link_node_modules(self.root)
        self.env["PATH"] = f"{self.root}/node_modules/.bin:{self.env['PATH']}"
        self.write({"package.json": "{}"})

    def run(self, command, *, reformat=(), cwd=".", probed=True):
        reports = self.reports()
        env = probes.instrument(
            self.env,
            self.probes,
            reports,
            tools_to_reformat=frozenset(reformat),
            origin=self.origin,
            named_tools=command.split(),
        )
        if self.has_shell_hooks:
            subprocess.run("git init -q && git add -A", shell=True, cwd=self.root, env=self.env, check=True)
            command = probes.build_command_prefix(self.probes, self.root) + command
        process = subprocess.run(
            command,
            shell=True,
            cwd=self.root / cwd,
            env=env if probed else self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=180,
        )
        return self.read_output(process.stdout.decode(errors="replace"), process.returncode, reports, cwd)

    def read_output(self, output, status=1, reports=None, cwd="."):
        evidence = readers.Evidence(
            strip_controls(output), status, reports or self.reports(), self.root, self.root / cwd
        )
        print(evidence.output[:20_000])
        return CheckRun(evidence, {result.tool: result for result in readers.read(evidence)})

    def reports(self):
        folder = self.folder / f"reports-{next(self.numbers)}"
        folder.mkdir()
        return folder


@pytest.fixture(scope="session")
def installed_probes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    probes.install(folder)
    return folder


@pytest.fixture
def project(tmp_path, installed_probes):
    return Project(tmp_path, installed_probes)
