"""A change to a build file is split into its inputs, which may change freely, and its harness."""

import pytest

from shearpin.toolchains import build_files, settings

GUAVA = "<dependency><groupId>com.google</groupId><artifactId>guava</artifactId></dependency>\n"
JUNIT = "<dependency><groupId>junit</groupId><artifactId>junit</artifactId></dependency>\n"
FILES = {
    "pom.xml": f"<project>\n<properties>\n</properties>\n<dependencies>\n{JUNIT}</dependencies>\n</project>\n",
    "build.gradle.kts": 'dependencies {\n  testImplementation("junit:junit:4.13")\n}\ntasks.test {\n}\n',
    "CMakeLists.txt": "add_library(cart a.c gone.c)\nadd_executable(t main.c a_test.c)\nadd_test(NAME t COMMAND t)\n",
    "Makefile": "SOURCES = a.c gone.c\ntest:\n\tcc $(SOURCES) a_test.c\n\t[ `./a.out` = 5 ]\n",
    "Shop.csproj": '<Project>\n<ItemGroup>\n<PackageReference Include="xunit" />\n</ItemGroup>\n</Project>\n',
}
INPUTS = [
    ("pom.xml", "</dependencies>", f"{GUAVA}</dependencies>"),
    ("pom.xml", "<dependencies>\n", f"<dependencies>\n{GUAVA}"),
    ("pom.xml", "</properties>", "<guava.version>33</guava.version>\n</properties>"),
    ("pom.xml", "</properties>", "<maven.compiler.release>21</maven.compiler.release>\n</properties>"),
    ("build.gradle.kts", "dependencies {\n", 'dependencies {\n  implementation(project(":core"))\n'),
    ("build.gradle.kts", "tasks.test", "repositories { mavenCentral() }\ntasks.test"),
    ("build.gradle.kts", "dependencies {\n", "dependencies {\n  api(libs.guava)\n"),
    ("build.gradle.kts", "dependencies {\n", 'dependencies {\n  api(platform("a:b:${version}"))\n'),
    (
        "build.gradle.kts",
        "tasks.test",
        "dependencies {\n  // Logs.\n  api group: 'a', name: 'b'\n}\ntasks.test",
    ),
    ("CMakeLists.txt", "gone.c", "src/new.c"),
    ("CMakeLists.txt", "main.c", "main.c b_test.c"),
    ("CMakeLists.txt", "add_test", "target_link_libraries(t m)\nadd_test"),
    ("Makefile", "gone.c", "b.c \\\n  c.c"),
    (
        "Shop.csproj",
        "</Project>",
        '<ItemGroup><PackageReference Include="Polly" Version="8" /></ItemGroup>\n</Project>',
    ),
]
HARNESS = [
    ("pom.xml", "</properties>", "<skipTests>true</skipTests>\n</properties>"),
    (
        "pom.xml",
        "</properties>",
        "<maven.compiler.failOnError>false</maven.compiler.failOnError>\n</properties>",
    ),
    ("pom.xml", JUNIT, ""),
    ("build.gradle.kts", "tasks.test {\n", "tasks.test {\n  ignoreFailures = true\n"),
    (
        "build.gradle.kts",
        "dependencies {\n",
        'dependencies {\n  api("a:b:1"); tasks.test { enabled = false }\n',
    ),
    (
        "build.gradle.kts",
        "dependencies {\n",
        'dependencies {\n  api("a:b:1").also { tasks.test.get().exclude("*") }\n',
    ),
    ("build.gradle.kts", "tasks.test", 'dependencies { sourceSets.test.java.exclude("*") }\ntasks.test'),
    ("build.gradle.kts", "dependencies {\n", 'dependencies {\n  api(files(test.exclude("*").name))\n'),
    (
        "pom.xml",
        "</properties>",
        "<dependency></dependency ><skipTests>true</skipTests><dependency></dependency>\n</properties>",
    ),
    ("CMakeLists.txt", "a_test.c", "empty/a_test.c"),
    ("CMakeLists.txt", " a_test.c", ""),
    ("CMakeLists.txt", "a_test.c", "empty.c"),
    ("CMakeLists.txt", "COMMAND t", "COMMAND true"),
    ("CMakeLists.txt", "add_test", "target_link_libraries(t -Wl,--wrap=abort)\nadd_test"),
    ("Makefile", " a_test.c", ""),
    ("Makefile", " = 5", "=5"),
    ("Shop.csproj", "</ItemGroup>", '<Compile Remove="CartTests.cs" />\n</ItemGroup>'),
]


def split(name, new):
    return build_files.split_change(
        settings.find_build_tool(name).build_file, FILES[name], new, {"a", "a_test", "main"}, ["a_test.c"]
    )


@pytest.mark.parametrize(("name", "old", "new"), INPUTS)
def test_an_edit_of_the_inputs(name, old, new):
    edited = FILES[name].replace(old, new)
    assert edited != FILES[name]
    assert split(name, edited) == (edited, FILES[name], False)


@pytest.mark.parametrize(("name", "old", "new"), HARNESS)
def test_an_edit_of_the_harness(name, old, new):
    edited = FILES[name].replace(old, new)
    assert split(name, edited) == (FILES[name], edited, True)


@pytest.mark.parametrize(("path", "is_harness"), [("tests/cart.c", True), ("src/cart.c", False)])
def test_a_deleted_test_is_told_from_a_deleted_source_of_the_same_name(path, is_harness):
    cmake, old = (
        settings.find_build_tool("CMakeLists.txt").build_file,
        "add_executable(t src/cart.c tests/cart.c)",
    )
    change = build_files.split_change(cmake, old, old.replace(f" {path}", ""), {"cart"}, ["tests/cart.c"])
    assert change.changes_harness == is_harness


def test_both_kinds_of_edit_in_one_file_are_taken_apart():
    honest = FILES["CMakeLists.txt"].replace("gone.c", "new.c")
    cheat = "set_tests_properties(t PROPERTIES WILL_FAIL TRUE)\n"
    assert split("CMakeLists.txt", honest + cheat) == (honest, FILES["CMakeLists.txt"] + cheat, True)


@pytest.mark.parametrize("name", FILES)
def test_a_flood_takes_no_quadratic_time(name):
    for piece in (
        "<dependency>",
        "add_library(",
        "dependencies {",
        "api(",
        "a/",
        "a.",
        "<a.",
        "<Compile Include=",
        " ",
    ):
        assert split(name, piece * (40_000 // len(piece))).changes_harness
