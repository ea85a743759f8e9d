"""Kotlin's compile errors are a broken build.

The line of `kotlinc` was recorded. The lines of Gradle's and Maven's plugins follow published logs.
"""

import pytest

from shearpin.toolchains import readers

ERROR = "file://{root}/src/Cart.kt:7:9 Unresolved reference 'y'.\n"
OUTPUTS = {
    "gradle": f"e: {ERROR}\n* What went wrong:\nExecution failed for task ':app:compileDebugKotlin'.\n\n",
    "mvn": f"[ERROR] {ERROR}[ERROR] Failed to execute goal org.jetbrains.kotlin:kotlin-maven-plugin:2.0.0:compile\n",
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_behind_a_build_tool(project, tool):
    project.write({"src/Cart.kt": ""})
    reports, output = project.reports(), OUTPUTS[tool].format(root=project.root)
    (reports / "maven-start").touch()
    run = project.read_output(output, reports=reports)
    assert (list(run.results), run.broken(tool)) == ([tool], {"src/Cart.kt:7"})
    # A check that passes has built, whatever its tests printed.
    assert not project.read_output(output, status=0, reports=reports).results


def test_from_the_compiler_itself(project):
    run = project.read_output("src/Cart.kt:7:9: error: unresolved reference 'y'.\nval x = y\n        ^\n")
    assert readers.find_crash(run.evidence).place == "src/Cart.kt:7"
