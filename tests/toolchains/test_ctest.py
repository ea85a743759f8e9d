"""CTest is read on the real tool, through its shim and from its printed output."""

import pytest

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": "build\n",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(cart NONE)
enable_testing()
add_test(NAME zero COMMAND true)
add_test(NAME adds COMMAND ${CMAKE_SOURCE_DIR}/bin/test_adds)
add_test(NAME "Cart.Is empty" COMMAND sh -c "kill -ABRT $$")
add_test(NAME off COMMAND false)
add_test(NAME later COMMAND sh -c "exit 77")
set_tests_properties(off PROPERTIES DISABLED TRUE)
set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)
""",
    "tests/test_adds.c": "",
    "bin/test_adds": """#!/bin/sh
echo 'tests/test_adds.c:7: wrong total'
echo '2/5 Test #2: adds .............   Passed    0.00 sec'
echo 'Total Test time (real) =   0.01 sec'
exit 1
""",
}
STATUSES = {
    "zero": "passed",
    "adds": "failed",
    "Cart.Is empty": "failed",
    "off": "skipped",
    "later": "skipped",
}


@pytest.fixture(autouse=True)
def _cmake(project):
    project.use("cmake", "ctest", "make")
    project.write(FILES)
    (project.root / "bin/test_adds").chmod(0o755)


@pytest.mark.parametrize(
    "command", ["ctest --test-dir build", "CTEST_OUTPUT_ON_FAILURE=1 make -C build test"]
)
def test_every_test_is_named_whatever_it_prints(project, command):
    run = project.run(f"cmake -B build && {command}")
    assert run.statuses("ctest") == STATUSES
    assert ("adds", "tests/test_adds.c:7") in run.failures("ctest")
    assert (run["ctest"].tests["adds"].path, run["ctest"].complete) == ("tests/test_adds.c", True)


def test_a_run_that_stops_early_is_incomplete(project):
    assert not project.run("cmake -B build && ctest --test-dir build --stop-on-failure")["ctest"].complete


def test_a_program_that_was_not_built_is_a_broken_build(project):
    (project.root / "bin/test_adds").unlink()
    assert [
        finding.subject for finding in project.run("cmake -B build && cd build && ctest")["ctest"].broken
    ] == ["adds"]


def test_cmakes_own_errors(project):
    project.write({"CMakeLists.txt": FILES["CMakeLists.txt"] + "add_tset()\n"})
    assert readers.find_crash(project.run("cmake -B build").evidence).place == "CMakeLists.txt:11"
    for command in ("cmake -S missing", "cmake --build missing", "ctest --test-dir missing"):
        assert readers.find_start_failure(project.run(command).evidence), command
