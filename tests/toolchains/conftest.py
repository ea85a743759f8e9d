"""A project in which real shell commands run under the probes."""

import itertools
import subprocess
from dataclasses import dataclass

import pytest
import toolbox

from shearpin.core.text import plain
from shearpin.toolchains import probes, readers


@dataclass
class Ran:
    evidence: readers.Evidence
    readings: dict

    def __getitem__(self, tool):
        assert tool in self.readings, self.evidence.output
        return self.readings[tool]

    def counts(self):
        return {tool: reading.count for tool, reading in self.readings.items()}

    def statuses(self, tool):
        return {key: case.status for key, case in self[tool].tests.items()}

    def failures(self, tool):
        return {(found.subject, found.place) for found in self[tool].failures}

    def broken(self, tool):
        return {found.place for found in self[tool].broken}

    def message(self, tool, subject):
        return next(found.message for found in self[tool].failures if found.subject == subject)


class Project:
    def __init__(self, folder, installed):
        self.folder, self.probes = folder, installed
        self.root, self.origin = folder / "checkout", folder / "origin"
        self.root.mkdir()
        self.origin.mkdir()
        self.env = toolbox.clean_env(folder / "home")
        self.numbers = itertools.count()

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
            self.env, self.probes, reports, reformat=frozenset(reformat), origin=self.origin
        )
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.root / cwd,
            env=env if probed else self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=180,
        )
        return self.hear(done.stdout.decode(errors="replace"), done.returncode, reports, cwd)

    def hear(self, output, status=1, reports=None, cwd="."):
        evidence = readers.Evidence(
            plain(output), status, reports or self.reports(), self.root, self.root / cwd
        )
        print(evidence.output[:20_000])
        return Ran(evidence, {reading.tool: reading for reading in readers.read(evidence)})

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
