"""`dotnet test` is read from reports and output that the .NET 8 SDK wrote, since CI has no NuGet feed.

The recordings come from the SDK's own test platform and logger, with a minimal adapter in place of xUnit.
"""

import shutil
from pathlib import Path

from shearpin.toolchains import readers

RECORDED = Path(__file__).with_name("recorded")
FILES = {
    "Shop.Tests/Cart.cs": "",
    "Shop.Tests/All.cs": "namespace Shop.Tests;\nclass CartTests {\n  void Divides(int b) {}\n}\n",
}


def read_report(project, name):
    project.write(FILES)
    folder = project.reports() / "1000.dotnet"
    folder.mkdir()
    (folder / "cwd").write_text(str(project.root))
    shutil.copy(RECORDED / name, folder)
    return project.read_output("", reports=folder.parent)


def test_every_test_is_named(project):
    run, prefix = read_report(project, "dotnet-tests.trx"), "Shop.Tests/All.cs::CartTests::"
    assert run.statuses("dotnet") == {
        f"{prefix}Divides[b: 0]": "failed",
        f"{prefix}Divides[b: 1]": "passed",
        f"{prefix}Later": "skipped",
    }
    assert run.failures("dotnet") == {(f"{prefix}Divides[b: 0]", "Shop.Tests/Cart.cs:3")}
    assert run["dotnet"].tests[f"{prefix}Divides[b: 1]"].line == 3


def test_a_test_host_that_exits_is_a_broken_build(project):
    result = read_report(project, "dotnet-aborted.trx")["dotnet"]
    assert result.broken and not result.complete


def test_a_compile_error_is_a_broken_build(project):
    project.write(FILES)
    error = "/app/Shop.Tests/Cart.cs(3,71): error CS0103: The name 'c' does not exist [/app/Shop.Tests/Shop.Tests.csproj]\n"
    assert [finding.place for finding in project.read_output(error * 2)["dotnet"].broken] == [
        "Shop.Tests/Cart.cs:3"
    ]


def test_a_missing_project_is_a_start_failure(project):
    run = project.read_output("MSBUILD : error MSB1003: Specify a project or solution file.\n")
    assert not run.results
    assert "MSB1003" in readers.find_start_failure(run.evidence)
